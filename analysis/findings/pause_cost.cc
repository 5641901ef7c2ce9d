#include "analysis/findings/pause_cost.h"

#include "absl/strings/str_cat.h"
#include "analysis/wording/wording.h"
#include "base/text/text.h"

namespace tfprof::analysis {

PauseCost::PauseCost(const Profile& profile) {
  for (const auto& [number, step] : profile.steps)
    window_steps_ += step.members.front().step->count;
}

void PauseCost::Add(const Step& step, double seconds) {
  // A pause that is a small part of a rare step can itself be common.
  const bool is_rare = step.steps_since_as_long > window_steps_ &&
                       seconds >= step.time.seconds() / 3;
  seconds_per_step_ +=
      seconds / (is_rare ? step.steps_since_as_long : window_steps_);
  if (seconds <= longest_seconds_) return;
  longest_seconds_ = seconds;
  longest_once_in_steps_ = is_rare ? step.steps_since_as_long : 0;
}

void PauseCost::SpreadIfRare(summary::Finding& finding) const {
  if (longest_once_in_steps_ == 0) return;
  finding.set_once_in_steps(longest_once_in_steps_);
  finding.set_seconds_lost_per_step(Rounded(seconds_per_step_));
  finding.clear_predicted();
  absl::StrAppend(finding.mutable_evidence(),
                  " It is the only pause of about that length in the last ",
                  Count(longest_once_in_steps_, "step"),
                  ", so its cost is spread over that many.");
}

}  // namespace tfprof::analysis
