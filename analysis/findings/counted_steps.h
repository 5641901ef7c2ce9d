#ifndef TFPROF_ANALYSIS_FINDINGS_COUNTED_STEPS_H_
#define TFPROF_ANALYSIS_FINDINGS_COUNTED_STEPS_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "analysis/findings/long_steps.h"
#include "analysis/replay/peers.h"

namespace tfprof::analysis {

// A change to a replay's durations.
using Fix = std::function<void(Durations&)>;

// The replayed steps on which a finding rests.
class CountedSteps {
 public:
  // Counts all of them. Both arguments must outlast this.
  CountedSteps(const Replay& replay, const LongSteps& long_steps);

  // Neither of these leaves out anything if no step would be left.
  CountedSteps WithoutPauses() const;
  CountedSteps WithoutLongSteps() const;

  // Counts those pauses again that have the finding's own cause, which is that
  // kind of work in these `steps` of a lane. They must come from that many
  // ranks. Returns whether there are any.
  bool AddPausesIn(Work work, std::span<const StepWork> steps,
                   std::size_t fewest_ranks);
  // Claims the counted pauses that lie in these `steps` of a lane.
  void ClaimPausesIn(std::span<const StepWork> steps,
                     LongSteps& long_steps) const;

  bool Has(std::uint32_t step) const { return mask_[step]; }
  // Those of a lane's `steps` that are counted.
  std::vector<StepWork> Of(std::span<const StepWork> steps) const;
  // The same fix, made in the counted steps only. It refers to this object.
  Fix Restrict(Fix fix) const;
  // Takes the gain of such a fix, and gives that of a fix in all steps.
  double InAllSteps(double gain) const;

 private:
  struct Long {
    std::uint32_t step;  // From the first one that is replayed.
    const LongStep* found;
  };

  CountedSteps Without(bool only_pauses) const;

  const Replay* replay_;
  std::vector<bool> mask_;
  std::vector<Long> long_;
};

}  // namespace tfprof::analysis

#endif  // TFPROF_ANALYSIS_FINDINGS_COUNTED_STEPS_H_
