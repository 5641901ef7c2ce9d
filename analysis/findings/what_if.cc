#include "analysis/findings/what_if.h"

#include <algorithm>
#include <cmath>

#include "analysis/wording/wording.h"

namespace tfprof::analysis {

double WhatIf::Gain(const Fix& fix) const {
  Durations durations = replay_.measured();
  fix(durations);
  return replay_.Gain(durations);
}

double WhatIf::StepSecondsWithAllFixed(const Fix& fix) const {
  Durations durations = claimed_.value_or(replay_.measured());
  fix(durations);
  return replay_.StepSeconds(durations);
}

double WhatIf::FurtherGain(const Fix& fix) const {
  const double alone = Gain(fix);
  return claimed_
             ? std::min(alone, step_seconds_ - StepSecondsWithAllFixed(fix))
             : alone;
}

void WhatIf::Claim(const Fix& fix) {
  if (!claimed_) claimed_ = replay_.measured();
  fix(*claimed_);
  step_seconds_ = replay_.StepSeconds(*claimed_);
}

void WhatIf::SetCost(double gain, summary::Finding& finding) const {
  if (!replay_.can_predict()) return;
  finding.set_predicted(true);
  // Single durations have seven digits, so a microsecond is all that is sure.
  finding.set_seconds_lost_per_step(Rounded(
      std::clamp(std::round(gain * 1e6) / 1e6, 0.0, profile().step_seconds)));
}

void WhatIf::SetCostOfWork(std::initializer_list<Work> works,
                           const LongSteps* left_out,
                           summary::Finding& finding) const {
  // A pause may lie in a step that is not replayed, and would gain nothing.
  if (!replay_.can_predict() || profile().replayed_steps) return;
  const Fix fix = [&](Durations& durations) {
    for (const ReplayedLane& lane : replay_.lanes()) {
      for (const Work work : works) {
        if (!lane.is_device || work == kInputWork)
          Scale(replay_, lane, work, 0, durations);
      }
    }
  };
  SetCost(left_out == nullptr
              ? FurtherGain(fix)
              : FurtherGain(
                    fix, CountedSteps(replay_, *left_out).WithoutLongSteps()),
          finding);
}

void NameRanks(const Rank& worst, const std::set<std::uint32_t>& ranks,
               summary::Finding& finding) {
  finding.set_rank(worst.number);
  finding.set_host(worst.host);
  finding.mutable_ranks()->Assign(ranks.begin(), ranks.end());
}

}  // namespace tfprof::analysis
