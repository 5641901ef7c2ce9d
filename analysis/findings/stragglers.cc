// In synchronous training all ranks have the same step time. A slow one shows
// by doing more than its peers, and by what a replay gains when it does not.

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/findings/core_waits.h"
#include "analysis/findings/findings.h"
#include "analysis/findings/lane_excess.h"
#include "analysis/findings/throttling.h"
#include "analysis/wording/wording.h"
#include "base/text/text.h"

namespace tfprof::analysis {
namespace {

// Shares of the median step.
constexpr double kSteadyExcess = 0.05;
constexpr double kStallExcess = 0.2;
constexpr double kNeededGain = 0.03;
// A rank that stalls has this share of all stalls' time.
constexpr double kStallsShare = 0.75;
// Each try is a replay, so among many stragglers all count as needed.
constexpr std::size_t kMostTried = 8;
constexpr std::size_t kMostDescribed = 3;

using Suspects = std::vector<LaneExcess>;

Suspects Steady(const WhatIf& what_if, const Suspects& all) {
  Suspects found;
  for (const LaneExcess& each : all) {
    if (each.IsSteady(kSteadyExcess * what_if.profile().median_step_seconds))
      found.push_back(each.WithoutPauses(what_if.profile()));
  }
  std::ranges::stable_sort(found, std::greater<>(), &LaneExcess::mean_seconds);
  return found;
}

// A loader with N workers that is too slow stalls in every Nth step only.
Suspects Stalling(const WhatIf& what_if, const Suspects& all) {
  const double least = kStallExcess * what_if.profile().median_step_seconds;
  const auto stalled_seconds = [&](const LaneExcess& lane) {
    double seconds = 0;
    for (const StepWork& step : lane.steps)
      seconds += step.total_excess >= least ? step.total_excess : 0;
    return seconds;
  };
  double all_seconds = 0;
  for (const LaneExcess& each : all) all_seconds += stalled_seconds(each);
  const LaneExcess& worst = *std::ranges::max_element(all, {}, stalled_seconds);
  const double longest =
      std::ranges::max(worst.steps, {}, &StepWork::total_excess).total_excess;
  // Noise on the cores seldom looks like input. Pauses have their own findings.
  if (stalled_seconds(worst) < kStallsShare * all_seconds ||
      longest > (1 - kShareBesideLongest) * stalled_seconds(worst) ||
      worst.StepsAbove(least) < (worst.work == kInputWork ? 2U : 3U) ||
      worst.work == kCollectionWork || worst.work == kCompilationWork)
    return {};
  return {worst};
}

WhatIf::Fix MakeUsual(const WhatIf& what_if, const Suspects& suspects) {
  std::vector<bool> chosen(what_if.replay().lanes().size());
  std::map<std::size_t, UsualExcess> usual;
  for (const LaneExcess& each : suspects) {
    chosen[each.index] = true;
    if (each.usual) usual.emplace(each.index, *each.usual);
  }
  const Peers& peers = what_if.peers();
  const Peers::OnlyWork keep_pauses = [&peers, usual](std::size_t lane,
                                                      std::uint32_t step) {
    const auto found = usual.find(lane);
    return found != usual.end() &&
                   found->second.HasPause(peers.WorkOf(lane)[step])
               ? std::optional(found->second.work())
               : std::nullopt;
  };
  return [&peers, chosen, keep_pauses](Durations& durations) {
    peers.Level(chosen, Peers::MedianNorm, durations, keep_pauses);
  };
}

// Extra work can be hidden, as a host's is behind its GPU.
void DropTheHarmless(const WhatIf& what_if, double gain, Suspects& suspects) {
  if (suspects.size() > kMostTried) return;
  for (std::size_t i = suspects.size(); i-- > 0 && suspects.size() > 1;) {
    Suspects others = suspects;
    others.erase(others.begin() + static_cast<std::ptrdiff_t>(i));
    if (gain - what_if.Gain(MakeUsual(what_if, others)) <
        kNeededGain * what_if.replay().step_seconds())
      suspects = std::move(others);
  }
}

MachineVerdict MachineVerdictOn(const Profile& profile,
                                const LaneExcess& suspect) {
  if (!suspect.lane->lane->gpu || suspect.phase != kCompute)
    return JudgeCoreWait(profile, *suspect.lane->rank, suspect.mean_seconds);
  double seconds = 0;
  for (const StepWork& step : suspect.steps)
    seconds += step.seconds[kComputeWork];
  return JudgeClock(profile,
                    {*suspect.lane->rank, suspect.lane->lane->gpu,
                     seconds / static_cast<double>(suspect.steps.size()),
                     suspect.work_seconds});
}

// Who it is, and the reason that follows "because".
std::pair<std::string, std::string> NameAndReason(
    const Profile& profile, const LaneExcess& suspect,
    const MachineVerdict& verdict) {
  if (!verdict.cause.empty()) {
    return {NamesRanks(profile) ? RankText(profile, *suspect.lane->rank)
                                : "one GPU",
            verdict.cause};
  }
  return {suspect.Name(profile),
          absl::StrCat("its ", WordsFor(suspect.phase).text,
                       suspect.phase == kIdle ? " is longer" : " is slow")};
}

// There is a verdict for each suspect that is described.
std::string TextOf(const Profile& profile, const Suspects& suspects,
                   const std::vector<MachineVerdict>& verdicts,
                   bool is_steady) {
  if (suspects.size() == 1) {
    const auto [name, reason] =
        NameAndReason(profile, suspects.front(), verdicts.front());
    return absl::StrCat(
        is_steady ? "Steady straggler: " : "Straggler in some steps: ", name,
        " keeps the others waiting, because ", reason, ".");
  }
  std::vector<std::string> parts;
  std::set<std::uint32_t> others;
  for (const LaneExcess& each : suspects) {
    if (parts.size() == verdicts.size()) {
      others.insert(each.lane->rank->number);
    } else {
      const auto [name, reason] =
          NameAndReason(profile, each, verdicts[parts.size()]);
      parts.push_back(absl::StrCat(name, " because ", reason));
    }
  }
  if (!others.empty()) parts.push_back(RanksText(others));
  parts.back().insert(0, "and ");
  return absl::StrCat("Steady stragglers keep the others waiting: ",
                      absl::StrJoin(parts, ", "), ".");
}

summary::Finding Describe(const WhatIf& what_if, const Suspects& suspects,
                          bool is_steady, double gain) {
  const Profile& profile = what_if.profile();
  const LaneExcess& worst = suspects.front();
  const PhaseWords& words = WordsFor(worst.phase);
  summary::Finding finding =
      NewFinding("straggler", worst.lane->rank->MeanOf([](const Step& step) {
        return step.late_seconds;
      }));
  what_if.SetCost(gain, finding);
  std::set<std::uint32_t> ranks;
  for (const LaneExcess& each : suspects) ranks.insert(each.lane->rank->number);
  NameRanks(*worst.lane->rank, ranks, finding);
  finding.set_phase(words.key);
  std::vector<MachineVerdict> verdicts(
      std::min(suspects.size(), kMostDescribed));
  for (std::size_t i = 0; i < verdicts.size(); ++i)
    verdicts[i] = MachineVerdictOn(profile, suspects[i]);
  finding.set_text(TextOf(profile, suspects, verdicts, is_steady));
  finding.set_evidence(absl::StrCat(
      Capitalised(worst.Name(profile)), " was slower than the others",
      profile.stages > 1 ? " of its stage" : "", " in ",
      worst.StepsAbove(worst.mean_seconds / 2), " of ",
      Count(worst.steps.size(), "step"), ". It spends ",
      DurationText(worst.work_seconds), " more per step on ", words.text,
      " than they typically do."));
  finding.set_advice(OnlyRank(profile) != nullptr
                         ? "Check whether that GPU gets more work than the "
                           "others, or is slower hardware."
                         : words.advice);
  verdicts.front().AddTo(finding);
  if (suspects.size() > 1 && finding.predicted()) {
    absl::StrAppend(
        finding.mutable_evidence(), " Fixing only this one would save ",
        DurationText(std::max(what_if.Gain(MakeUsual(what_if, {worst})), 0.0)),
        " per step.");
  }
  if (profile.communication.lacks_members)
    finding.mutable_evidence()->append(
        " Ranks that were not recorded may be just as slow, which would limit "
        "the saving.");
  return finding;
}

}  // namespace

void FindStragglers(WhatIf& what_if, Findings& findings) {
  const Profile& profile = what_if.profile();
  if (what_if.replay().steps() < kFewestStepsToCompare) return;
  const Suspects all = MeasureExcess(what_if.replay(), what_if.peers());
  for (const bool is_steady : {true, false}) {
    Suspects suspects =
        is_steady ? Steady(what_if, all) : Stalling(what_if, all);
    if (suspects.empty()) continue;
    double gain = what_if.Gain(MakeUsual(what_if, suspects));
    // A pause elsewhere in the window must not hide a steady straggler.
    const bool is_worth_fixing =
        what_if.IsWorthFixing(gain) ||
        (is_steady && gain >= kWorthFixing * profile.median_step_seconds);
    if (!is_worth_fixing || WaitForUnrecordedRanks(profile) > gain / 2)
      continue;
    const std::size_t count = suspects.size();
    DropTheHarmless(what_if, gain, suspects);
    if (suspects.size() < count)
      gain = what_if.Gain(MakeUsual(what_if, suspects));
    findings.push_back(Describe(what_if, suspects, is_steady, gain));
    return what_if.Claim(MakeUsual(what_if, suspects));
  }
  if (WaitForUnrecordedRanks(profile) == 0 ||
      !what_if.IsWorthFixing(2 * WaitForUnrecordedRanks(profile)))
    FindUnevenWork(all, what_if, findings);
}

}  // namespace tfprof::analysis
