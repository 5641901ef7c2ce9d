#ifndef TFPROF_ANALYSIS_FINDINGS_COUNTED_STEPS_H_
#define TFPROF_ANALYSIS_FINDINGS_COUNTED_STEPS_H_

#include <cstdint>
#include <span>
#include <vector>

#include "analysis/findings/long_steps.h"
#include "analysis/replay/peers.h"

namespace tfprof::analysis {

// The replayed steps on which a finding about uneven lanes rests.
class CountedSteps {
 public:
  // Counts all of them. `long_steps` must outlast this.
  CountedSteps(const Replay& replay, LongSteps& long_steps);

  // Stops counting the steps that have a pause, unless all have one.
  void LeaveOutPauses();
  // Counts those pauses again that have the finding's own cause, which is that
  // kind of work in these `steps` of a lane. Returns whether there are any.
  bool AddPausesIn(Work work, std::span<const StepWork> steps);
  // Claims the counted pauses that lie in these `steps` of a lane.
  void ClaimPausesIn(std::span<const StepWork> steps);

  // It has an entry for each replayed step.
  const std::vector<bool>& mask() const { return mask_; }
  // The mean of a lane's `steps` that are counted.
  StepWork Mean(std::span<const StepWork> steps) const;
  // Takes the gain of a fix that was made in the counted steps only, and gives
  // that of a fix in all steps.
  double InAllSteps(double gain) const;

 private:
  struct Pause {
    std::uint32_t step;  // From the first one that is replayed.
    const LongStep* long_step;
  };

  LongSteps& long_steps_;
  std::vector<bool> mask_;
  std::vector<Pause> pauses_;
};

}  // namespace tfprof::analysis

#endif  // TFPROF_ANALYSIS_FINDINGS_COUNTED_STEPS_H_
