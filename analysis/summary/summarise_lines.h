#ifndef TFPROF_ANALYSIS_SUMMARY_SUMMARISE_LINES_H_
#define TFPROF_ANALYSIS_SUMMARY_SUMMARISE_LINES_H_

#include "analysis/job/profile.h"
#include "proto/summary.pb.h"

namespace tfprof::analysis {

// Adds the table of lines.
void SummariseLines(const Profile& profile, summary::Analysis& analysis);

}  // namespace tfprof::analysis

#endif  // TFPROF_ANALYSIS_SUMMARY_SUMMARISE_LINES_H_
