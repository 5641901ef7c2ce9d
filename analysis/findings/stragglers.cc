// In synchronous training all ranks have the same step time. A slow one shows
// by doing more than its peers, and by what a replay gains when it does not.

#include <algorithm>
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
#include "analysis/job/statistics.h"
#include "analysis/wording/wording.h"
#include "base/text/text.h"

namespace tfprof::analysis {
namespace {

// Shares of the median step.
constexpr double kSteadyExcess = 0.05;
constexpr double kSteadyExcessInWork = 0.15;
constexpr double kStallExcess = 0.2;
constexpr double kNeededGain = 0.03;
// A rank that stalls has this share of all stalls' time.
constexpr double kStallsShare = 0.75;
// Each try is a replay, so among many stragglers all count as needed.
constexpr std::size_t kMostTried = 8;
constexpr std::size_t kMostDescribed = 3;

using Suspects = std::vector<LaneExcess>;

void SortByExcess(Suspects& suspects) {
  std::ranges::stable_sort(suspects, std::greater<>(),
                           &LaneExcess::mean_seconds);
}

Suspects Steady(const WhatIf& what_if, const Suspects& all,
                const CountedSteps& counted) {
  const double step_seconds = what_if.profile().median_step_seconds;
  Suspects found;
  for (const LaneExcess& each : all) {
    // Among few ranks, one that often stalls raises the median peer's total.
    if (each.IsSteady(kSteadyExcess * step_seconds, counted) ||
        (each.mean_seconds >= kSteadyExcess * step_seconds &&
         each.IsSteadyInWork(kSteadyExcessInWork * step_seconds, counted)))
      found.push_back(each);
  }
  SortByExcess(found);
  return found;
}

// A loader with N workers that is too slow stalls in every Nth step only.
Suspects Stalling(const WhatIf& what_if, const Suspects& all,
                  const CountedSteps& all_steps) {
  if (all.empty()) return {};
  const double least = kStallExcess * what_if.profile().median_step_seconds;
  const auto stalled_seconds = [&](const LaneExcess& lane) {
    double seconds = 0;
    for (const StepWork& step : lane.steps)
      seconds += step.total_excess >= least ? step.total_excess : 0;
    return seconds;
  };
  double all_seconds = 0;
  for (const LaneExcess& each : all) all_seconds += stalled_seconds(each);
  LaneExcess worst = *std::ranges::max_element(all, {}, stalled_seconds);
  worst.Measure(all_steps);
  const double longest =
      std::ranges::max(worst.steps, {}, &StepWork::total_excess).total_excess;
  const auto stalls = std::ranges::count_if(
      worst.steps,
      [&](const StepWork& step) { return step.total_excess >= least; });
  // Noise on the cores seldom looks like input. Pauses have their own findings.
  if (stalled_seconds(worst) < kStallsShare * all_seconds ||
      !Recurs(stalled_seconds(worst), longest) ||
      stalls < (worst.work == kInputWork ? 2 : 3) ||
      worst.work == kCollectionWork || worst.work == kCompilationWork)
    return {};
  return {worst};
}

Fix MakeUsual(const WhatIf& what_if, const Suspects& suspects) {
  std::vector<bool> chosen(what_if.replay().lanes().size());
  for (const LaneExcess& each : suspects) chosen[each.index] = true;
  return [&what_if, chosen](Durations& durations) {
    what_if.peers().Level(chosen, Peers::MedianNorm, durations);
  };
}

double GainOf(const WhatIf& what_if, const Suspects& suspects,
              const CountedSteps& counted) {
  return what_if.FurtherGain(MakeUsual(what_if, suspects), counted);
}

// Extra work can be hidden, as a host's is behind its GPU. Returns whether a
// suspect was dropped.
bool DropTheHarmless(const WhatIf& what_if, const CountedSteps& counted,
                     double gain, Suspects& suspects) {
  const std::size_t count = suspects.size();
  if (count > kMostTried) return false;
  for (std::size_t i = count; i-- > 0 && suspects.size() > 1;) {
    Suspects others = suspects;
    others.erase(others.begin() + static_cast<std::ptrdiff_t>(i));
    if (gain - GainOf(what_if, others, counted) <
        kNeededGain * UsualStepSeconds(what_if.profile()))
      suspects = std::move(others);
  }
  return suspects.size() < count;
}

// Returns whether the suspects have such pauses.
bool AddOwnPauses(CountedSteps& counted, Suspects& suspects) {
  bool has_added = false;
  for (const LaneExcess& each : suspects)
    has_added |= counted.AddPausesIn(each.work, each.steps, /*fewest_ranks=*/1);
  for (LaneExcess& each : suspects) each.Measure(counted);
  SortByExcess(suspects);
  return has_added;
}

MachineVerdict MachineVerdictOn(const Profile& profile,
                                const LaneExcess& suspect) {
  if (!suspect.lane->lane->gpu || suspect.phase != kCompute)
    return JudgeCoreWait(profile, *suspect.lane->rank, suspect.mean_seconds);
  return JudgeClock(profile, {*suspect.lane->rank, suspect.lane->lane->gpu,
                              suspect.compute_seconds, suspect.work_seconds});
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
                          const CountedSteps& counted, bool is_steady,
                          double gain) {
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
  // A steady straggler's own pauses lift its mean far above its usual excess.
  const double usual_excess =
      is_steady ? std::min(worst.mean_seconds,
                           MedianOf(worst.steps,
                                    [&](const StepWork& step) {
                                      return std::max(step.total_excess,
                                                      step.excess[worst.work]);
                                    }))
                : worst.mean_seconds;
  finding.set_evidence(absl::StrCat(
      Capitalised(worst.Name(profile)), " was slower than the others",
      profile.stages > 1 ? " of its stage" : "", " in ",
      worst.StepsAbove(usual_excess / 2), " of ",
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
        DurationText(std::max(GainOf(what_if, {worst}, counted), 0.0)),
        " per step.");
  }
  if (profile.communication.lacks_members)
    finding.mutable_evidence()->append(
        " Ranks that were not recorded may be just as slow, which would limit "
        "the saving.");
  return finding;
}

// Adds a finding if the suspects are worth it, and returns the lanes it blames.
std::set<std::size_t> Blame(Suspects suspects, CountedSteps counted,
                            bool is_steady, WhatIf& what_if,
                            LongSteps& long_steps, Findings& findings) {
  if (suspects.empty()) return {};
  double gain = GainOf(what_if, suspects, counted);
  if (!what_if.IsWorthFixing(gain) ||
      WaitForUnrecordedRanks(what_if.profile()) > gain / 2)
    return {};
  const bool has_dropped = DropTheHarmless(what_if, counted, gain, suspects);
  const bool has_added = AddOwnPauses(counted, suspects);
  if (has_dropped || has_added) gain = GainOf(what_if, suspects, counted);
  findings.push_back(Describe(what_if, suspects, counted, is_steady, gain));
  what_if.Claim(counted.Restrict(MakeUsual(what_if, suspects)));
  std::set<std::size_t> lanes;
  for (const LaneExcess& each : suspects) {
    counted.ClaimPausesIn(each.steps, long_steps);
    lanes.insert(each.index);
  }
  return lanes;
}

}  // namespace

void FindStragglers(WhatIf& what_if, LongSteps& long_steps,
                    Findings& findings) {
  if (what_if.replay().steps() < kFewestStepsToCompare) return;
  const CountedSteps all_steps(what_if.replay(), long_steps);
  const CountedSteps usual_steps = all_steps.WithoutPauses();
  Suspects lanes =
      MeasureExcess(what_if.replay(), what_if.peers(), usual_steps);
  const std::set<std::size_t> steady =
      Blame(Steady(what_if, lanes, usual_steps), usual_steps,
            /*is_steady=*/true, what_if, long_steps, findings);
  std::erase_if(lanes, [&](const LaneExcess& each) {
    return steady.contains(each.index);
  });
  Blame(Stalling(what_if, lanes, all_steps), all_steps, /*is_steady=*/false,
        what_if, long_steps, findings);
  const double unrecorded = WaitForUnrecordedRanks(what_if.profile());
  if (steady.empty() &&
      (unrecorded == 0 || !what_if.IsWorthFixing(2 * unrecorded)))
    FindUnevenWork(lanes, usual_steps, what_if, long_steps, findings);
}

}  // namespace tfprof::analysis
