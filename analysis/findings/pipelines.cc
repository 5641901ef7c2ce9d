// A pipeline's stages differ by design, so they are not judged as stragglers.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/findings/findings.h"
#include "analysis/findings/lane_excess.h"
#include "analysis/job/statistics.h"
#include "analysis/wording/wording.h"
#include "base/text/text.h"

namespace tfprof::analysis {
namespace {

// Whole layers cannot be shared out much more evenly than this.
constexpr double kSlowStage = 1.15;
constexpr double kLeastStageGain = 0.05;

// One kind of work in each stage: that of its median lane, in the median step.
struct StageWork {
  Work work;
  bool is_on_device;
  std::vector<double> seconds;
  double fair_seconds;
};

StageWork Measure(const WhatIf& what_if, Work work) {
  const Peers& peers = what_if.peers();
  StageWork stages{work,
                   work == kComputeWork && peers.sets().contains({0, true})};
  stages.seconds.resize(what_if.profile().stages);
  std::vector<double> present;
  for (const auto& [key, set] : peers.sets()) {
    if (key.second != stages.is_on_device) continue;
    stages.seconds[key.first] =
        present.emplace_back(MedianOf(set, [&](std::size_t lane) {
          return MedianOf(peers.WorkOf(lane), [&](const StepWork& step) {
            return step.seconds[work];
          });
        }));
  }
  // Layers move to other stages, and anything else goes away.
  stages.fair_seconds =
      work == kComputeWork ? Peers::MeanNorm(present) : Median(present);
  return stages;
}

Fix EvenOut(const Replay& replay, const StageWork& stages) {
  return [&replay, stages](Durations& durations) {
    for (const ReplayedLane& lane : replay.lanes()) {
      const double own = stages.seconds[lane.rank->stage];
      if (lane.is_device == stages.is_on_device && own > 0 &&
          (stages.work == kComputeWork || own > stages.fair_seconds))
        Scale(replay, lane, stages.work, stages.fair_seconds / own, durations);
    }
  };
}

void FindSlowStage(Work work, const CountedSteps& counted, WhatIf& what_if,
                   Findings& findings) {
  const Profile& profile = what_if.profile();
  const StageWork stages = Measure(what_if, work);
  const auto slowest = std::ranges::max_element(stages.seconds);
  const double excess = *slowest - stages.fair_seconds;
  if (*slowest < kSlowStage * stages.fair_seconds) return;
  const Fix fix = EvenOut(what_if.replay(), stages);
  const double gain = what_if.FurtherGain(fix, counted);
  if (gain < (work == kComputeWork ? kLeastStageGain : kWorthFixing) *
                 UsualStepSeconds(what_if.profile()))
    return;
  std::set<std::uint32_t> slow;
  std::set<std::uint32_t> ranks;
  const Rank* worst = nullptr;
  for (const Rank& rank : profile.ranks) {
    if (stages.seconds[rank.stage] - stages.fair_seconds < excess / 2) continue;
    slow.insert(rank.stage);
    ranks.insert(rank.number);
    if (worst == nullptr && stages.seconds[rank.stage] == *slowest)
      worst = &rank;
  }
  const PhaseWords& words = WordsFor(PhaseOf(work, *worst));
  summary::Finding& finding =
      findings.emplace_back(NewFinding("slow_stage", excess));
  what_if.SetCost(counted.InAllSteps(what_if.Gain(counted.Restrict(fix))),
                  finding);
  NameRanks(*worst, ranks, finding);
  finding.set_phase(words.key);
  finding.set_text(absl::StrCat(
      "Slow stage: the pipeline waits for ",
      slow.size() > 1 ? "stages " : "stage ", absl::StrJoin(slow, " and "),
      " (of stages 0 to ", profile.stages - 1, "), on ",
      ranks.size() == 1 ? RankText(profile, *worst) : RanksText(ranks), "."));
  finding.set_evidence(
      absl::StrCat("Stage ", worst->stage, " spends ", DurationText(*slowest),
                   " per step on ", words.text, ", while ",
                   work == kComputeWork ? "the average" : "a typical",
                   " stage spends ", DurationText(stages.fair_seconds), "."));
  finding.set_advice(
      work != kComputeWork
          ? words.advice
          : absl::StrCat(
                "Move layers from that stage to the others. Remember that the "
                "first stage also computes the embedding, and the last one the "
                "loss.",
                ranks.size() == 1
                    ? " If the layers are already shared fairly, check whether "
                      "that stage runs on slower hardware."
                    : ""));
  what_if.Claim(fix);
}

double MicroBatches(const Profile& profile) {
  const Rank& first =
      *std::ranges::min_element(profile.ranks, {}, &Rank::stage);
  const Dependencies& own = first.dependencies;
  return static_cast<double>(std::ranges::count_if(
             own.exchanges,
             [&](const Exchange& exchange) {
               return own.TypeOf(exchange).op == trace::ExchangeOp::kSend;
             })) /
         first.ReplayedStepCount();
}

// The bubble is the idle time that is left with even stages and free transfers.
void FindBubble(WhatIf& what_if, Findings& findings) {
  const Profile& profile = what_if.profile();
  const Replay& replay = what_if.replay();
  double busy_seconds = 0;
  const double step_seconds =
      what_if.StepSecondsWithAllFixed([&](Durations& durations) {
        RemoveTransfers(replay, durations);
        for (const ReplayedLane& lane : replay.lanes()) {
          Scale(replay, lane, kInputWork, 0, durations);
          const auto first = durations.seconds.begin() + lane.first_node;
          busy_seconds =
              std::max(busy_seconds,
                       std::reduce(first, first + std::ssize(lane.stops), 0.0) /
                           replay.step_count());
        }
      });
  const double seconds = step_seconds - busy_seconds;
  if (!what_if.IsWorthFixing(seconds)) return;
  summary::Finding& finding =
      findings.emplace_back(NewFinding("pipeline_bubble", seconds));
  what_if.SetCost(seconds, finding);
  finding.set_phase(WordsFor(kCommunication).key);
  finding.set_text(
      "Pipeline bubble: stages are idle while the pipeline fills and drains. "
      "The schedule causes this, and no rank is at fault.");
  finding.set_evidence(absl::StrCat(
      "The first of ", Count(profile.stages, "stage"), " sends ",
      Count(std::llround(MicroBatches(profile)), "message"), " per step. ",
      findings.size() > 1 ? "With the other findings fixed, even" : "Even",
      " the busiest stage is idle for ", ShareText(seconds, step_seconds),
      " of the time."));
  if (findings.size() > 1)
    *finding.mutable_text() +=
        " The saving assumes that the other findings are fixed first.";
  finding.set_advice(
      "Cut the batch into more micro-batches, since twice as many halve the "
      "idle time. You can also use an interleaved or zero-bubble schedule, or "
      "fewer stages.");
}

}  // namespace

void FindPipelineTroubles(WhatIf& what_if, const LongSteps& long_steps,
                          Findings& findings) {
  if (what_if.profile().stages < 2 ||
      what_if.IsWorthFixing(WaitForUnrecordedRanks(what_if.profile())))
    return;
  const CountedSteps counted =
      CountedSteps(what_if.replay(), long_steps).WithoutPauses();
  FindSlowStage(kComputeWork, counted, what_if, findings);
  FindSlowStage(kOutsideOpsWork, counted, what_if, findings);
  FindBubble(what_if, findings);
}

}  // namespace tfprof::analysis
