// Time that the job spends beside its steps.

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "analysis/findings/findings.h"
#include "analysis/findings/pause_cost.h"
#include "analysis/job/statistics.h"
#include "analysis/wording/wording.h"
#include "base/text/text.h"

namespace tfprof::analysis {
namespace {

// Shares of a step.
constexpr double kBetweenSteps = 0.1;
constexpr double kCostlyAside = 0.1;

double AsideSecondsBefore(const Step& step) {
  return step.phases[kEvaluation] + step.phases[kCheckpoint] -
         step.aside_seconds;
}

void FindAside(const Profile& profile, Phase phase, Findings& findings) {
  double seconds = 0;
  double steps = 0;
  std::size_t times = 0;
  PauseCost cost(profile);
  for (const auto& [number, step] : profile.steps) {
    const Step& paused = *step.LongestIn(phase).step;
    const double longest = paused.phases[phase] * paused.count;
    cost.Add(paused, phase, longest);
    seconds += longest;
    steps += step.members.front().step->count;
    times += longest > 0 ? 1 : 0;
  }
  if (seconds / steps < kCostlyAside * profile.step_seconds) return;
  const PhaseWords& words = WordsFor(phase);
  summary::Finding& finding = findings.emplace_back(
      NewFinding(words.key, seconds / steps, OnlyRank(profile)));
  finding.set_phase(words.key);
  finding.set_text(
      phase == kEvaluation
          ? "Evaluation: training waits while the model is evaluated."
          : "Checkpoints: training waits while the model is saved.");
  finding.set_evidence(absl::StrCat(
      "It happened ", times == 1 ? "once" : Count(times, "time"), " in ",
      Count(static_cast<std::uint64_t>(steps), "step"), " and took ",
      DurationText(seconds), times == 1 ? "" : " in all",
      ". That time is not counted as part of any step."));
  cost.SpreadIfRare(finding);
  if (times == 1)
    finding.mutable_evidence()->append(
        " If it happens less often in the rest of the job, it costs less.");
  finding.set_advice(words.advice);
  // Both run the model without gradients, and in only some of the steps.
  if (phase == kEvaluation)
    absl::StrAppend(
        finding.mutable_advice(),
        " The rollouts of reinforcement learning look the same to tfprof. If "
        "this time is rollouts, call `tfprof.step()` once for each round of "
        "rollouts and updates, and they count as part of the step.");
}

}  // namespace

// A script's own marks can leave out its loading.
void FindTimeBetweenSteps(const Profile& profile, Findings& findings) {
  const double seconds = MedianOf(profile.ranks, [](const Rank& rank) {
    std::vector<double> gaps;
    for (std::size_t i = 1; i < rank.steps.size(); ++i) {
      gaps.push_back(trace::Span{rank.steps[i - 1].time.end_ns,
                                 rank.steps[i].time.start_ns}
                             .seconds() /
                         rank.steps[i].count -
                     AsideSecondsBefore(rank.steps[i]));
    }
    return gaps.size() < 2 ? 0 : Median(std::move(gaps));
  });
  if (seconds < kBetweenSteps * profile.median_step_seconds) return;
  summary::Finding& finding = findings.emplace_back(
      NewFinding("between_steps", seconds, OnlyRank(profile)));
  finding.set_text(
      "Time between steps: part of the training loop lies outside the steps "
      "that the script marks.");
  finding.set_evidence(
      absl::StrCat("Typically, ", DurationText(seconds),
                   " pass between the end of one step and the start of the "
                   "next. No other figure here includes that time."));
  finding.set_advice(
      "This is often the loading of data. Move it inside the marked step, so "
      "that tfprof can break it down.");
}

void FindAsides(const Profile& profile, Findings& findings) {
  for (const Phase phase : kAsidePhases) FindAside(profile, phase, findings);
}

}  // namespace tfprof::analysis
