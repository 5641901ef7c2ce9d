#ifndef TFPROF_ANALYSIS_WORDING_WORDING_H_
#define TFPROF_ANALYSIS_WORDING_WORDING_H_

// The words that findings and tables share.

#include <array>
#include <string>
#include <vector>

#include "analysis/job/profile.h"
#include "proto/summary.pb.h"

namespace tfprof::analysis {

struct PhaseWords {
  const char* key;
  const char* text;
  const char* advice;  // For a rank that spends too long in it.
};

const PhaseWords& WordsFor(Phase phase);

// The phases in which a rank can hold others up.
inline constexpr std::array kOwnPhases = {kInput,      kCompute,     kIdle,
                                          kCollection, kCompilation, kPython};

// "0.045 ms", "12.3 ms", "1,200 ms". All times have this one unit, so that any
// two can be compared at a glance.
std::string DurationText(double seconds);
// "4.5%", "45%".
std::string ShareText(double part, double whole);
// "a", "a and b", "a, b, and c". There must be an item.
std::string ListText(std::vector<std::string> items);
// With a capital first letter.
std::string Capitalised(std::string text);

// "rank 2 on node1", "rank 2" if the job has one host, or "the job" if it has
// one rank.
std::string RankText(const Profile& profile, const Rank& rank);
// " on rank 2", or empty if the job has one rank.
std::string OnRankText(const Profile& profile, const Rank& rank);
// False if there is only rank 0, which then needs no name.
bool NamesRanks(const Profile& profile);

// To the nanosecond, which keeps JSON short.
double Rounded(double seconds);

summary::Finding NewFinding(const char* kind, double seconds_lost_per_step,
                            const Rank* rank = nullptr);

}  // namespace tfprof::analysis

#endif  // TFPROF_ANALYSIS_WORDING_WORDING_H_
