#ifndef TFPROF_ANALYSIS_FINDINGS_LONG_STEPS_H_
#define TFPROF_ANALYSIS_FINDINGS_LONG_STEPS_H_

#include <cstddef>
#include <cstdint>
#include <set>
#include <utility>
#include <vector>

#include "analysis/job/profile.h"

namespace tfprof::analysis {

// Fewer steps give no measure of what is usual.
inline constexpr std::size_t kFewestStepsForOutliers = 5;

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
// uneven ranks either leaves it out or claims it, and the rest are outliers.
class LongSteps {
 public:
  explicit LongSteps(const Profile& profile);

  const std::vector<LongStep>& all() const { return steps_; }
  // Null if that step has no pause.
  const LongStep* PauseIn(std::uint64_t number) const;

  // A replay may cover only a part of the window. So a claim holds for all of
  // that rank's pauses in that phase.
  void Claim(const LongStep& step);
  void ClaimPausesOf(const std::set<std::uint32_t>& ranks);
  bool IsClaimed(const LongStep& step) const;
  // True if there are pauses, and none of them is claimed.
  bool ArePausesLeftOut() const;

 private:
  std::vector<LongStep> steps_;  // In order.
  std::set<std::pair<std::uint32_t, Phase>> claimed_;
};

}  // namespace tfprof::analysis

#endif  // TFPROF_ANALYSIS_FINDINGS_LONG_STEPS_H_
