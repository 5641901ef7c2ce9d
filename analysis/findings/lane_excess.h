#ifndef TFPROF_ANALYSIS_FINDINGS_LANE_EXCESS_H_
#define TFPROF_ANALYSIS_FINDINGS_LANE_EXCESS_H_

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "analysis/findings/counted_steps.h"
#include "analysis/replay/peers.h"

namespace tfprof::analysis {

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
  // All of the lane's compute, and not only its excess.
  double compute_seconds = 0;

  // Sets the figures above to those of the counted steps.
  void Measure(const CountedSteps& counted);
  // A peer's stall hides the lane's total excess, but not that in its own kind
  // of work. So a step is above `seconds` if either is.
  std::size_t StepsAbove(double seconds) const;
  // Whether the median counted step is that far off, and most are half as far.
  bool IsSteady(double seconds, const CountedSteps& counted) const;
  // The same, for the excess in `work` alone.
  bool IsSteadyInWork(double seconds, const CountedSteps& counted) const;
  // "rank 2 on node1", or "GPU 3 of rank 0 on node1".
  std::string Name(const Profile& profile) const;
};

// One for each lane of the replay.
std::vector<LaneExcess> MeasureExcess(const Replay& replay, const Peers& peers,
                                      const CountedSteps& counted);

// The kind of work that has most of these steps' excess, or of their lack.
Work MainWorkOf(std::span<const StepWork> steps);

// The phase of a step that a rank's work of that kind mostly is.
Phase PhaseOf(Work work, const Rank& rank);

}  // namespace tfprof::analysis

#endif  // TFPROF_ANALYSIS_FINDINGS_LANE_EXCESS_H_
