// Garbage collection, compilation, and steps that stand out for other reasons.

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "analysis/findings/findings.h"
#include "analysis/findings/pause_cost.h"
#include "analysis/job/statistics.h"
#include "analysis/wording/wording.h"
#include "base/text/text.h"

namespace tfprof::analysis {
namespace {

// Shares of the mean step.
constexpr double kPauseCost = 0.02;
constexpr double kOutlierCost = 0.05;
// An outlier lies this far outside the other steps' spread.
constexpr double kOutlierDeviations = 8;
// The scheduler alone can delay a step by less than this.
constexpr double kLeastExcessSeconds = 0.02;

bool IsExplained(const Findings& findings, Phase phase, const Rank* rank) {
  return std::any_of(
      findings.begin(), findings.end(), [&](const summary::Finding& each) {
        return each.phase() == WordsFor(phase).key &&
               (!each.has_rank() ||
                (rank != nullptr &&
                 std::ranges::count(each.ranks(), rank->number) > 0));
      });
}

bool IsStraggler(const Findings& findings, Phase phase, const Rank* rank) {
  return rank != nullptr && !findings.empty() &&
         findings.front().kind() == "straggler" &&
         IsExplained({findings.front()}, phase, rank);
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
  if (IsExplained(findings, phase, rank)) return;
  const PhaseWords& words = WordsFor(phase);
  summary::Finding& finding =
      findings.emplace_back(NewFinding(words.key, total / count, rank));
  if (what_if != nullptr) what_if->SetCostOfWork({work}, finding);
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

struct Outlier {
  std::uint64_t number;
  double excess_seconds;
  Phase phase = kCommunication;
  const Rank* rank = nullptr;  // Unless most ranks share the cause.
};

using UsualPhases = std::map<const Rank*, PhaseSeconds>;

UsualPhases UsualPhasesOf(const Profile& profile) {
  UsualPhases usual;
  for (const Rank& rank : profile.ranks) {
    for (const Phase phase : kOwnPhases) {
      usual[&rank][phase] = MedianOf(
          rank.steps, [&](const Step& step) { return step.phases[phase]; });
    }
  }
  return usual;
}

void FindCause(const JobStep& step, const UsualPhases& usual,
               Outlier& outlier) {
  double most = outlier.excess_seconds / 3;
  for (const JobStep::Member& member : step.members) {
    for (const Phase phase : kOwnPhases) {
      const double excess =
          member.step->phases[phase] - usual.at(member.rank)[phase];
      if (excess <= most) continue;
      most = excess;
      outlier.phase = phase;
      const bool is_alone =
          step.members.size() == 1 ||
          member.step->phases[phase] - step.typical[phase] >= excess / 2;
      outlier.rank = is_alone ? member.rank : nullptr;
    }
  }
}

std::vector<Outlier> Outliers(const Profile& profile,
                              const std::set<std::uint32_t>& stalling,
                              const Findings& findings) {
  const std::set<std::uint64_t> long_steps = LongSteps(profile);
  const UsualPhases usual = UsualPhasesOf(profile);
  std::vector<Outlier> outliers;
  bool follows_a_pause = false;
  for (const auto& [number, step] : profile.steps) {
    Outlier outlier{number, step.seconds - profile.median_step_seconds};
    const bool stands_out = long_steps.contains(number);
    if (stands_out) FindCause(step, usual, outlier);
    // A pause after a step's last collective is waited out in the next step.
    const bool is_echo = outlier.phase == kCommunication && follows_a_pause;
    follows_a_pause = stands_out && outlier.phase != kCommunication;
    const bool has_own_finding =
        outlier.phase == kCollection || outlier.phase == kCompilation ||
        (outlier.phase == kInput &&
         IsExplained(findings, kInput, outlier.rank)) ||
        IsStraggler(findings, outlier.phase, outlier.rank) ||
        stalling.contains(
            std::ranges::max(step.members, {},
                             [](const JobStep::Member& member) {
                               return member.step->seconds() -
                                      member.step->phases[kCommunication];
                             })
                .rank->number);
    if (stands_out && !is_echo && !has_own_finding) outliers.push_back(outlier);
  }
  return outliers;
}

std::string OthersText(const std::vector<Outlier>& outliers,
                       const Outlier& worst) {
  constexpr std::size_t kMostNamed = 4;
  std::vector<std::string> others;
  for (const Outlier& each : outliers) {
    if (&each != &worst && others.size() < kMostNamed)
      others.push_back(absl::StrCat(DurationText(each.excess_seconds),
                                    " more than usual in step ", each.number));
  }
  return others.empty() ? ""
                        : absl::StrCat(" The cost also includes ",
                                       ListText(std::move(others)), ".");
}

void FindOutliers(const Profile& profile,
                  const std::set<std::uint32_t>& stalling, Findings& findings) {
  const std::vector<Outlier> outliers = Outliers(profile, stalling, findings);
  if (outliers.empty()) return;
  double seconds = 0;
  PauseCost cost(profile);
  for (const Outlier& each : outliers) {
    seconds += each.excess_seconds / static_cast<double>(profile.steps.size());
    const Step& step =
        *profile.steps.at(each.number).LongestIn(each.phase).step;
    cost.Add(step, each.phase, each.excess_seconds * step.count);
  }
  if (seconds < kOutlierCost * profile.step_seconds) return;
  const Outlier& worst = *std::max_element(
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

}  // namespace

std::set<std::uint64_t> LongSteps(const Profile& profile) {
  if (profile.steps.size() < kFewestStepsForOutliers) return {};
  const double median = profile.median_step_seconds;
  const double deviation = MedianOf(profile.steps, [&](const auto& entry) {
    return std::abs(entry.second.seconds - median);
  });
  std::set<std::uint64_t> numbers;
  for (const auto& [number, step] : profile.steps) {
    if (step.seconds - median >=
        std::max({kOutlierExcess * median, kOutlierDeviations * deviation,
                  kLeastExcessSeconds / step.members.front().step->count}))
      numbers.insert(number);
  }
  return numbers;
}

void FindPauses(const Profile& profile, const WhatIf* what_if,
                const std::set<std::uint32_t>& stalling, Findings& findings) {
  FindPause(profile, what_if, kCollection, kCollectionWork, findings);
  FindPause(profile, what_if, kCompilation, kCompilationWork, findings);
  FindOutliers(profile, stalling, findings);
}

}  // namespace tfprof::analysis
