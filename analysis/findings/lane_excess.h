#ifndef TFPROF_ANALYSIS_FINDINGS_LANE_EXCESS_H_
#define TFPROF_ANALYSIS_FINDINGS_LANE_EXCESS_H_

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/replay/peers.h"

namespace tfprof::analysis {

// Tells the excess that most steps have from pauses, which are large and in
// another kind of work. Those have findings of their own.
class UsualExcess {
 public:
  // The median of the steps' excess must be positive.
  UsualExcess(std::span<const StepWork> steps, const Profile& profile);

  Work work() const { return work_; }
  bool HasPause(const StepWork& step) const {
    return step.total_excess - step.excess[work_] > least_pause_seconds_;
  }

 private:
  Work work_ = kComputeWork;
  double least_pause_seconds_ = 0;
};

// What a lane does beyond its median peer. All is negative for a quick lane.
struct LaneExcess {
  std::size_t index;
  const ReplayedLane* lane;
  std::span<const StepWork> steps;
  double mean_seconds = 0;
  // The kind of work that has most of that, and how much.
  Work work = kComputeWork;
  double work_seconds = 0;
  Phase phase = kCompute;
  // If set, the figures above leave pauses out.
  std::optional<UsualExcess> usual;

  // For a lane that is steadily slow.
  LaneExcess WithoutPauses(const Profile& profile) const;
  std::size_t StepsAbove(double seconds) const;
  // Whether the median step is that far off, and most are half as far.
  bool IsSteady(double seconds) const;
  // "rank 2 on node1", or "GPU 3 of rank 0 on node1".
  std::string Name(const Profile& profile) const;
};

// One for each lane of the replay.
std::vector<LaneExcess> MeasureExcess(const Replay& replay, const Peers& peers);

// The phase of a step that a rank's work of that kind mostly is.
Phase PhaseOf(Work work, const Rank& rank);

}  // namespace tfprof::analysis

#endif  // TFPROF_ANALYSIS_FINDINGS_LANE_EXCESS_H_
