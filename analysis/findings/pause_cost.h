#ifndef TFPROF_ANALYSIS_FINDINGS_PAUSE_COST_H_
#define TFPROF_ANALYSIS_FINDINGS_PAUSE_COST_H_

#include <cstdint>

#include "analysis/job/profile.h"
#include "proto/summary.pb.h"

namespace tfprof::analysis {

// What a window's pauses cost the job. A window of 10 steps that catches a
// pause which comes once in 1,000 would overstate it a hundred times.
class PauseCost {
 public:
  explicit PauseCost(const Profile& profile);

  // `seconds` is the whole pause, however many steps the execution has. Steps
  // come in order.
  void Add(const Step& step, Phase phase, double seconds);

  // If the longest pause is rarer than the window suggests, this lowers the
  // finding's cost and adds the reason to its evidence.
  void SpreadIfRare(summary::Finding& finding) const;

 private:
  double window_steps_ = 0;
  double seconds_per_step_ = 0;
  double longest_seconds_ = 0;
  double next_longest_seconds_ = 0;
  std::uint32_t longest_once_in_steps_ = 0;  // 0 unless it is rare.
  // These two are of the latest rare pause.
  std::uint64_t step_after_rare_ = 0;
  std::uint32_t rare_spacing_ = 0;
};

}  // namespace tfprof::analysis

#endif  // TFPROF_ANALYSIS_FINDINGS_PAUSE_COST_H_
