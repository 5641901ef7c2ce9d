// Ranks wait for each other, but no few of them are at fault.

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "analysis/findings/findings.h"
#include "analysis/findings/lane_excess.h"
#include "analysis/job/statistics.h"
#include "analysis/wording/wording.h"
#include "base/text/text.h"

namespace tfprof::analysis {
namespace {

// Shares of the median step.
constexpr double kMovingExcess = 0.15;
constexpr double kImbalance = 0.2;
constexpr std::size_t kFewestMovingSteps = 5;

// Some lanes, by their ranks. In a job of one rank, its GPUs are each other's
// peers and are named instead.
class Members {
 public:
  explicit Members(const Profile& profile)
      : are_gpus_(OnlyRank(profile) != nullptr) {}

  void Add(const ReplayedLane& lane) {
    numbers_.insert(are_gpus_ ? lane.lane->gpu.value_or(0) : lane.rank->number);
  }
  const char* noun() const { return are_gpus_ ? "GPU" : "rank"; }
  std::string Text() const {
    return absl::StrReplaceAll(RanksText(numbers_), {{"rank", noun()}});
  }

 private:
  bool are_gpus_;
  std::set<std::uint32_t> numbers_;
};

// The lane with the most excess in each step, and its work there.
struct Slowest {
  std::vector<const LaneExcess*> lanes;
  std::vector<StepWork> steps;
};

Slowest SlowestOf(const std::vector<LaneExcess>& all) {
  Slowest slowest;
  for (std::size_t step = 0; step < all.front().steps.size(); ++step) {
    const LaneExcess& last = *std::ranges::max_element(
        all, {},
        [&](const LaneExcess& lane) { return lane.steps[step].total_excess; });
    slowest.lanes.push_back(&last);
    slowest.steps.push_back(last.steps[step]);
  }
  return slowest;
}

// The fix must be worth it without any pauses. If it is, the pauses in that
// kind of work may join the counted steps.
std::optional<double> GainIfWorthFixing(const WhatIf& what_if, const Fix& fix,
                                        Work work, const Slowest& slowest,
                                        CountedSteps& counted) {
  const double gain = what_if.FurtherGain(fix, counted);
  if (!what_if.IsWorthFixing(gain)) return std::nullopt;
  // These findings blame no rank, so one rank's pauses are no part of them.
  if (!counted.AddPausesIn(work, slowest.steps, /*fewest_ranks=*/2))
    return gain;
  return what_if.FurtherGain(fix, counted);
}

// If most ranks are slow, none is slow by comparison.
bool FindImbalance(const std::vector<LaneExcess>& all, const Slowest& slowest,
                   CountedSteps counted, WhatIf& what_if, LongSteps& long_steps,
                   Findings& findings) {
  const LaneExcess* quickest = nullptr;
  Members quick(what_if.profile());
  for (const LaneExcess& each : all) {
    if (!each.IsSteady(-kImbalance * what_if.profile().median_step_seconds,
                       counted))
      continue;
    quick.Add(*each.lane);
    if (quickest == nullptr || each.mean_seconds < quickest->mean_seconds)
      quickest = &each;
  }
  if (quickest == nullptr) return false;
  const std::vector<std::size_t>& set = what_if.peers().sets().at(
      {quickest->lane->rank->stage, quickest->lane->is_device});
  const std::size_t place =
      std::ranges::find(set, quickest->index) - set.begin();
  const Fix fix = [&](Durations& durations) {
    what_if.peers().Level(
        set, std::vector<bool>(all.size(), true),
        [&](std::span<const double> seconds) { return seconds[place]; },
        durations);
  };
  const std::optional<double> gain =
      GainIfWorthFixing(what_if, fix, quickest->work, slowest, counted);
  if (!gain) return false;
  const PhaseWords& words = WordsFor(quickest->phase);
  summary::Finding& finding =
      findings.emplace_back(NewFinding("imbalance", -quickest->mean_seconds));
  what_if.SetCost(*gain, finding);
  finding.set_phase(words.key);
  finding.set_text(absl::StrCat("Imbalance: ", words.text,
                                " takes longer on most ", quick.noun(),
                                "s than on ", quick.Text(), "."));
  finding.set_evidence(absl::StrCat(
      "The quickest one needs ", DurationText(-quickest->mean_seconds),
      " less per step than a typical one, and spends that time waiting."));
  finding.set_advice(
      "See what sets the quick ones apart, such as their hardware or their "
      "batches.");
  what_if.Claim(counted.Restrict(fix));
  counted.ClaimPausesIn(slowest.steps, long_steps);
  return true;
}

const char* AdviceFor(Phase phase, const Profile& profile) {
  if (phase == kCollection || phase == kCompilation)
    return WordsFor(phase).advice;
  if (phase == kInput)
    return "No single rank is at fault. Prefetch more, so that a slow batch is "
           "loaded in time, and give each rank cores of its own.";
  if (phase != kCompute)
    return "No single rank is at fault. Look for Python code that the ranks "
           "take turns to run, and give each rank cores of its own.";
  const bool has_experts = std::ranges::any_of(
      profile.communication.rows, [](const CollectiveRow& row) {
        return row.op == trace::ExchangeOp::kAllToAll;
      });
  return has_experts ? "If experts get uneven shares of the tokens, balance "
                       "the router or limit their capacity. Otherwise, make "
                       "the batches similar in length."
                     : "Even out the cost of the batches, for example by "
                       "grouping or packing sequences by their length.";
}

void FindMoving(const Slowest& slowest, CountedSteps counted, WhatIf& what_if,
                LongSteps& long_steps, Findings& findings) {
  const Profile& profile = what_if.profile();
  const std::uint32_t steps = what_if.replay().steps();
  if (steps < kFewestMovingSteps) return;
  const double least = kMovingExcess * profile.median_step_seconds;
  std::set<std::size_t> lanes;
  Members late(profile);
  const Rank* example = nullptr;
  for (std::uint32_t step = 0; step < steps; ++step) {
    if (!counted.Has(step) || slowest.steps[step].total_excess < least)
      continue;
    const LaneExcess& last = *slowest.lanes[step];
    lanes.insert(last.index);
    late.Add(*last.lane);
    example = last.lane->rank;
  }
  const double seconds =
      MedianOf(counted.Of(slowest.steps),
               [](const StepWork& step) { return step.total_excess; });
  if (lanes.size() < 2 || seconds < least) return;
  const Work work = MainWorkOf(counted.Of(slowest.steps));
  // Compute can only be shared out anew. Anything else can be avoided.
  const Fix fix = [&](Durations& durations) {
    what_if.peers().Level(
        std::vector<bool>(what_if.replay().lanes().size(), true),

        work == kComputeWork ? Peers::MeanNorm : Peers::MedianNorm, durations);
  };
  const std::optional<double> gain =
      GainIfWorthFixing(what_if, fix, work, slowest, counted);
  if (!gain) return;
  const Phase phase = PhaseOf(work, *example);
  summary::Finding& finding =
      findings.emplace_back(NewFinding("moving_straggler", seconds));
  what_if.SetCost(*gain, finding);
  finding.set_phase(WordsFor(phase).key);
  finding.set_text(absl::StrCat("Uneven ", WordsFor(phase).text,
                                ": the others wait for a different ",
                                late.noun(), " from step to step."));
  finding.set_evidence(
      absl::StrCat("In ", Count(steps, "step"), ", the slowest was one of ",
                   late.Text(), ". It typically took ", DurationText(seconds),
                   " longer than the others."));
  finding.set_advice(AdviceFor(phase, profile));
  what_if.Claim(counted.Restrict(fix));
  counted.ClaimPausesIn(slowest.steps, long_steps);
}

}  // namespace

void FindUnevenWork(const std::vector<LaneExcess>& all,
                    const CountedSteps& usual_steps, WhatIf& what_if,
                    LongSteps& long_steps, Findings& findings) {
  const Slowest slowest = SlowestOf(all);
  if (!FindImbalance(all, slowest, usual_steps, what_if, long_steps, findings))
    FindMoving(slowest, usual_steps, what_if, long_steps, findings);
}

}  // namespace tfprof::analysis
