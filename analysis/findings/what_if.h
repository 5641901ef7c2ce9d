#ifndef TFPROF_ANALYSIS_FINDINGS_WHAT_IF_H_
#define TFPROF_ANALYSIS_FINDINGS_WHAT_IF_H_

#include <initializer_list>
#include <optional>
#include <set>

#include "analysis/findings/counted_steps.h"
#include "analysis/replay/peers.h"
#include "analysis/replay/replay.h"
#include "analysis/replay/scaling.h"
#include "proto/summary.pb.h"

namespace tfprof::analysis {

// The share of a step that a fix must gain for anything to be blamed.
inline constexpr double kWorthFixing = 0.1;

// Tries fixes on a replay, and remembers those that findings have named.
class WhatIf {
 public:
  WhatIf(const Replay& replay, const Peers& peers)
      : replay_(replay), peers_(peers), step_seconds_(replay.step_seconds()) {}

  const Replay& replay() const { return replay_; }
  const Peers& peers() const { return peers_; }
  const Profile& profile() const { return replay_.profile(); }

  // What the fix gains if nothing else is fixed.
  double Gain(const Fix& fix) const;
  // No more than that, and without what the findings so far have claimed.
  double FurtherGain(const Fix& fix) const;
  // That gain, as the counted steps show it.
  double FurtherGain(const Fix& fix, const CountedSteps& counted) const {
    return counted.InAllSteps(FurtherGain(counted.Restrict(fix)));
  }
  double StepSecondsWithAllFixed(const Fix& fix) const;
  bool IsWorthFixing(double gain) const {
    return gain >= kWorthFixing * UsualStepSeconds(profile());
  }
  void Claim(const Fix& fix);

  // A replay that is too far off predicts nothing, so the cost stays the time
  // that was measured.
  void SetCost(double gain, summary::Finding& finding) const;

  // Sets the cost to the further gain from taking this work off every host, and
  // input off every device too. `left_out` is null if all steps count.
  void SetCostOfWork(std::initializer_list<Work> works,
                     const LongSteps* left_out,
                     summary::Finding& finding) const;

 private:
  const Replay& replay_;
  const Peers& peers_;
  std::optional<Durations> claimed_;
  double step_seconds_;  // With all that is claimed.
};

// `worst` is one of the ranks.
void NameRanks(const Rank& worst, const std::set<std::uint32_t>& ranks,
               summary::Finding& finding);

}  // namespace tfprof::analysis

#endif  // TFPROF_ANALYSIS_FINDINGS_WHAT_IF_H_
