#include "analysis/findings/pause_cost.h"

#include "absl/strings/str_cat.h"
#include "analysis/wording/wording.h"
#include "base/text/text.h"

namespace tfprof::analysis {
namespace {

// The steps since a pause like this one, or 0 if that is not known.
std::uint32_t SpacingOf(const Step& step, Phase phase, double seconds) {
  if (phase == kCheckpoint) return step.spacing.checkpoint;
  if (phase == kEvaluation) return step.spacing.evaluation;
  // A pause that is a small part of a rare step can itself be common.
  return seconds >= step.seconds() * step.count / 3 ? step.spacing.slow_step
                                                    : 0;
}

}  // namespace

PauseCost::PauseCost(const Profile& profile) {
  for (const auto& [number, step] : profile.steps)
    window_steps_ += step.members.front().step->count;
}

void PauseCost::Add(const Step& step, Phase phase, double seconds) {
  std::uint32_t spacing = SpacingOf(step, phase, seconds);
  if (spacing > window_steps_) {
    step_after_rare_ = step.number + step.count;
    rare_spacing_ = spacing;
  } else if (step.number == step_after_rare_ && spacing == step.count) {
    // A pause can run into the next step, as from an epoch's end to its start.
    spacing = rare_spacing_;
  }
  const bool is_rare = spacing > window_steps_;
  seconds_per_step_ += seconds / (is_rare ? spacing : window_steps_);
  next_longest_seconds_ =
      std::max(next_longest_seconds_, std::min(seconds, longest_seconds_));
  if (seconds <= longest_seconds_) return;
  longest_seconds_ = seconds;
  longest_once_in_steps_ = is_rare ? spacing : 0;
}

void PauseCost::SpreadIfRare(summary::Finding& finding) const {
  if (longest_once_in_steps_ == 0) return;
  finding.set_once_in_steps(longest_once_in_steps_);
  finding.set_seconds_lost_per_step(Rounded(seconds_per_step_));
  finding.clear_predicted();
  absl::StrAppend(finding.mutable_evidence(),
                  next_longest_seconds_ < longest_seconds_ / 2
                      ? " It is the only such pause in the last "
                      : " It was the first such pause in ",
                  Count(longest_once_in_steps_, "step"),
                  ", so its cost is spread over that many.");
}

}  // namespace tfprof::analysis
