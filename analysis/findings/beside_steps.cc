// Time that the job spends beside its steps.

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "analysis/findings/findings.h"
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
  for (const auto& [number, step] : profile.steps) {
    double longest = 0;
    for (const JobStep::Member& member : step.members)
      longest =
          std::max(longest, member.step->phases[phase] * member.step->count);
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
          ? "Evaluation: training waits while the model is run without "
            "learning."
          : "Checkpoints: training waits while the model is saved.");
  finding.set_evidence(absl::StrCat(
      "It took ", DurationText(seconds), ", ",
      times == 1 ? "once" : absl::StrCat("on ", times, " occasions"), " in ",
      Count(static_cast<std::uint64_t>(steps), "step"),
      ", and is in no step's time.",
      times == 1 ? " If it is rarer than that, it costs less." : ""));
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
      "Time between steps: the step marks leave out part of the loop.");
  finding.set_evidence(
      absl::StrCat("A median of ", DurationText(seconds),
                   " passes from one step's end to the next one's start. No "
                   "other figure includes it."));
  finding.set_advice(
      "That is often the loading of data. Move it inside the step's mark to "
      "see.");
}

void FindAsides(const Profile& profile, Findings& findings) {
  for (const Phase phase : kAsidePhases) FindAside(profile, phase, findings);
}

}  // namespace tfprof::analysis
