// Garbage collection, compilation, and steps that stand out for other reasons.

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "analysis/findings/findings.h"
#include "analysis/findings/pause_cost.h"
#include "analysis/wording/wording.h"
#include "base/text/text.h"

namespace tfprof::analysis {
namespace {

// Shares of the mean step.
constexpr double kPauseCost = 0.02;
constexpr double kOutlierCost = 0.05;

bool Explains(const summary::Finding& finding, Phase phase, const Rank* rank) {
  return finding.phase() == WordsFor(phase).key &&
         (!finding.has_rank() ||
          (rank != nullptr &&
           std::ranges::count(finding.ranks(), rank->number) > 0));
}

void FindPause(const Profile& profile, const WhatIf* what_if, Phase phase,
               Work work, Findings& findings) {
  std::map<const Rank*, double> by_rank;
  double total = 0;
  double count = 0;
  std::size_t steps = 0;
  std::optional<JobStep::Member> worst;
  PauseCost cost(profile);
  // Ranks that pause in the same step hold the job up only once.
  for (const auto& [number, step] : profile.steps) {
    const JobStep::Member& longest = step.LongestIn(phase);
    const double seconds = longest.step->phases[phase] * longest.step->count;
    count += longest.step->count;
    total += seconds;
    cost.Add(*longest.step, phase, seconds);
    by_rank[longest.rank] +=
        seconds - (step.members.size() > 1
                       ? step.typical[phase] * longest.step->count
                       : 0);
    steps +=
        longest.step->phases[phase] >= kPauseCost * profile.median_step_seconds
            ? 1
            : 0;
    if (!worst || worst->step->phases[phase] < longest.step->phases[phase])
      worst = longest;
  }
  if (!worst || total / count < kPauseCost * profile.step_seconds) return;
  const Rank* rank = by_rank[worst->rank] >= total / 2 ? worst->rank : nullptr;
  if (std::ranges::any_of(findings, [&](const summary::Finding& finding) {
        return Explains(finding, phase, rank);
      }))
    return;
  const PhaseWords& words = WordsFor(phase);
  summary::Finding& finding =
      findings.emplace_back(NewFinding(words.key, total / count, rank));
  if (what_if != nullptr)
    what_if->SetCostOfWork({work}, /*left_out=*/nullptr, finding);
  finding.set_phase(words.key);
  finding.set_text(absl::StrCat(
      steps == 1 ? absl::StrCat("Outlier step ", worst->step->number)
                 : "Pauses",
      ": ", words.text, " holds up ",
      rank != nullptr ? RankText(profile, *rank) : "several ranks", "."));
  finding.set_evidence(absl::StrCat(
      "It took ", DurationText(total), " in all, and slowed ", steps, " of ",
      Count(profile.steps.size(), "step"), ". The longest pause was ",
      DurationText(worst->step->phases[phase] * worst->step->count),
      ", in step ", worst->step->number, OnRankText(profile, *worst->rank),
      "."));
  cost.SpreadIfRare(finding);
  finding.set_advice(words.advice);
}

std::vector<LongStep> Outliers(const Profile& profile,
                               const LongSteps& long_steps) {
  std::vector<LongStep> outliers;
  auto after_pause = profile.steps.end();
  for (const LongStep& step : long_steps.all()) {
    const auto place = profile.steps.find(step.number);
    // A pause after a step's last collective is waited out in the next step.
    const bool is_echo = step.phase == kCommunication && place == after_pause;
    if (step.phase != kCommunication) after_pause = std::next(place);
    const bool has_own_finding = step.phase == kCollection ||
                                 step.phase == kCompilation ||
                                 long_steps.IsClaimed(step);
    if (!is_echo && !has_own_finding) outliers.push_back(step);
  }
  return outliers;
}

std::string OthersText(const std::vector<LongStep>& outliers,
                       const LongStep& worst) {
  constexpr std::size_t kMostNamed = 4;
  std::vector<std::string> others;
  for (const LongStep& each : outliers) {
    if (&each != &worst && others.size() < kMostNamed)
      others.push_back(absl::StrCat(DurationText(each.excess_seconds),
                                    " more than usual in step ", each.number));
  }
  return others.empty() ? ""
                        : absl::StrCat(" The cost also includes ",
                                       ListText(std::move(others)), ".");
}

double ExcessOf(const std::vector<LongStep>& steps) {
  double seconds = 0;
  for (const LongStep& step : steps) seconds += step.excess_seconds;
  return seconds;
}

void AddOutliers(const Profile& profile, const std::vector<LongStep>& outliers,
                 Findings& findings) {
  const double seconds =
      ExcessOf(outliers) / static_cast<double>(profile.steps.size());
  PauseCost cost(profile);
  for (const LongStep& each : outliers) {
    const Step& step =
        *profile.steps.at(each.number).LongestIn(each.phase).step;
    cost.Add(step, each.phase, each.excess_seconds * step.count);
  }
  const LongStep& worst = *std::max_element(
      outliers.begin(), outliers.end(), [](const auto& a, const auto& b) {
        return a.excess_seconds < b.excess_seconds;
      });
  const PhaseWords& words = WordsFor(worst.phase);
  summary::Finding& finding =
      findings.emplace_back(NewFinding("outlier_steps", seconds, worst.rank));
  if (profile.has_split) finding.set_phase(words.key);
  std::string cause = "what took longer than usual was not recorded";
  if (profile.has_split) {
    cause = absl::StrCat(words.text, " took longer than usual");
    if (NamesRanks(profile))
      absl::StrAppend(&cause, " on ",
                      worst.rank != nullptr ? RankText(profile, *worst.rank)
                                            : "most ranks");
  }
  finding.set_text(absl::StrCat(
      "Outlier step ", worst.number,
      outliers.size() > 1 ? absl::StrCat(" and ", outliers.size() - 1, " more")
                          : "",
      ": ", cause, "."));
  finding.set_evidence(
      absl::StrCat("Step ", worst.number, " took ",
                   DurationText(profile.steps.at(worst.number).seconds),
                   ", while a typical step takes ",
                   DurationText(profile.median_step_seconds), "."));
  cost.SpreadIfRare(finding);
  absl::StrAppend(finding.mutable_evidence(), OthersText(outliers, worst));
  finding.set_advice(absl::StrCat(
      profile.has_split && worst.phase == kInput
          ? "Unless an epoch starts at that step, the loader's workers are "
            "falling behind, so add more of them."
          : "See what that step does besides training, such as logging.",
      " Profile more steps to learn how often it happens."));
}

void FindOutliers(const Profile& profile, const LongSteps& long_steps,
                  Findings& findings) {
  const std::vector<LongStep> outliers = Outliers(profile, long_steps);
  const double all_seconds = ExcessOf(outliers);
  const double least = kOutlierCost * profile.step_seconds *
                       static_cast<double>(profile.steps.size());
  if (outliers.empty() || all_seconds < least) return;
  // A thread that sleeps or runs outside the ops is one cause to the user.
  const auto cause_of = [](const LongStep& step) {
    return step.phase == kIdle ? kPython : step.phase;
  };
  std::map<Phase, std::vector<LongStep>> by_cause;
  for (const LongStep& step : outliers)
    by_cause[cause_of(step)].push_back(step);
  const Phase worst =
      cause_of(std::ranges::max(outliers, {}, &LongStep::excess_seconds));
  // Pauses in another phase have another line, so large ones stand apart.
  std::erase_if(by_cause, [&](const auto& entry) {
    return entry.first == worst ||
           ExcessOf(entry.second) < std::max(least, all_seconds / 4);
  });
  std::vector<LongStep> rest = outliers;
  std::erase_if(rest, [&](const LongStep& step) {
    return by_cause.contains(cause_of(step));
  });
  AddOutliers(profile, rest, findings);
  for (const auto& [cause, steps] : by_cause)
    AddOutliers(profile, steps, findings);
}

}  // namespace

void FindPauses(const Profile& profile, const WhatIf* what_if,
                const LongSteps& long_steps, Findings& findings) {
  FindPause(profile, what_if, kCollection, kCollectionWork, findings);
  FindPause(profile, what_if, kCompilation, kCompilationWork, findings);
  FindOutliers(profile, long_steps, findings);
}

}  // namespace tfprof::analysis
