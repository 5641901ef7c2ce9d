#ifndef TFPROF_ANALYSIS_SUMMARY_SUMMARISE_FLOPS_H_
#define TFPROF_ANALYSIS_SUMMARY_SUMMARISE_FLOPS_H_

#include <cstddef>
#include <optional>
#include <vector>

#include "analysis/job/profile.h"
#include "proto/summary.pb.h"

namespace tfprof::analysis {

// A rare product can have less than one FLOP for each step.
double RoundedFlops(double flops);

// Empty for a row without products, and where the time may not be theirs, as
// with a GPU that was not seen.
std::optional<double> FlopRateOf(const Row& row, const Profile& profile);

// The `most` longest rows.
std::vector<summary::Product> ProductRows(const Profile& profile,
                                          std::size_t most);

// These set the FLOPs and the utilisation of one rank, and of the job.
void AddFlopsToRank(const Rank& rank, summary::Rank& entry);
void SummariseFlops(const Profile& profile, summary::Analysis& analysis);

}  // namespace tfprof::analysis

#endif  // TFPROF_ANALYSIS_SUMMARY_SUMMARISE_FLOPS_H_
