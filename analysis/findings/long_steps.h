#ifndef TFPROF_ANALYSIS_FINDINGS_LONG_STEPS_H_
#define TFPROF_ANALYSIS_FINDINGS_LONG_STEPS_H_

#include <algorithm>
#include <cstdint>
#include <set>
#include <utility>
#include <vector>

#include "analysis/job/profile.h"
#include "analysis/job/statistics.h"

namespace tfprof::analysis {

// Costs are held against this step, so that a pause does not hide their cause.
inline double UsualStepSeconds(const Profile& profile) {
  return std::min(profile.step_seconds, profile.median_step_seconds);
}

// Whether extra time came again and again, given its sum and the most that one
// step had of it. A single long step says little about its rank.
inline bool Recurs(double all_seconds, double longest_seconds) {
  constexpr double kShareBesideLongest = 0.25;
  return longest_seconds <= (1 - kShareBesideLongest) * all_seconds;
}

// A step that took far longer than the others.
struct LongStep {
  std::uint64_t number = 0;
  double excess_seconds = 0;
  // What took longer than usual.
  Phase phase = kCommunication;
  const Rank* rank = nullptr;  // Unless most ranks share the cause.
  // The step has a pause if work made it long, and not a transfer or a wait.
  // This is how much longer than usual its busiest rank worked, or else 0.
  double pause_seconds = 0;
  std::uint32_t busiest_rank = 0;
};

// A pause must be part of the cost of exactly one finding. So a finding about
// a lasting cause either leaves it out or claims it, and the rest are outliers.
class LongSteps {
 public:
  explicit LongSteps(const Profile& profile);

  const std::vector<LongStep>& all() const { return steps_; }
  // Null if that step is not long.
  const LongStep* Find(std::uint64_t number) const;

  // A replay may cover only a part of the window. So a claim holds for all of
  // that rank's pauses in that phase.
  void Claim(const LongStep& step);
  void ClaimPausesOf(const std::set<std::uint32_t>& ranks);
  bool IsClaimed(const LongStep& step) const;

 private:
  std::vector<LongStep> steps_;  // In order.
  std::set<std::pair<std::uint32_t, Phase>> claimed_;
};

// The mean over the rank's steps that `left_out` does not have, or over all of
// them if that is null. It is zero if no step is left.
template <typename Get>
double MeanWithout(const LongSteps* left_out, const Rank& rank,
                   const Get& get) {
  double total = 0;
  double count = 0;
  for (const Step& step : rank.steps) {
    if (left_out != nullptr && left_out->Find(step.number) != nullptr) continue;
    total += get(step) * step.count;
    count += step.count;
  }
  return count > 0 ? total / count : 0;
}

}  // namespace tfprof::analysis

#endif  // TFPROF_ANALYSIS_FINDINGS_LONG_STEPS_H_
