// What slows most ranks in most steps.

#include <algorithm>
#include <iterator>
#include <numeric>
#include <set>
#include <vector>

#include "absl/strings/str_cat.h"
#include "analysis/findings/core_waits.h"
#include "analysis/findings/findings.h"
#include "analysis/job/statistics.h"
#include "analysis/wording/wording.h"
#include "base/text/text.h"

namespace tfprof::analysis {
namespace {

// Shares of the median step.
constexpr double kGpuIdle = 0.15;
constexpr double kHostIdle = 0.3;
// Less than this goes to calling the ops, and to recording them.
constexpr double kLeastHostIdleSeconds = 0.001;

// Of the median rank in the median step; but no more than its mean, or a
// finding could cost more than the mean step takes.
template <typename Get>
double Typical(const Profile& profile, const Get& get) {
  std::vector<double> values;
  values.reserve(profile.steps.size());
  for (const auto& [number, step] : profile.steps) {
    values.push_back(MedianOf(step.members, [&](const JobStep::Member& member) {
      return get(*member.step);
    }));
  }
  const double mean = std::reduce(values.begin(), values.end()) /
                      static_cast<double>(values.size());
  return std::min(Median(std::move(values)), mean);
}

std::string OfEachStep(const Profile& profile, double seconds) {
  return absl::StrCat(DurationText(seconds), " in a step of ",
                      DurationText(UsualStepSeconds(profile)));
}

// The long steps that input has caused, and that no finding has claimed.
std::vector<LongStep> InputStalls(const LongSteps& long_steps) {
  std::vector<LongStep> stalls;
  std::ranges::copy_if(
      long_steps.all(), std::back_inserter(stalls), [&](const LongStep& step) {
        return step.phase == kInput && !long_steps.IsClaimed(step);
      });
  return stalls;
}

// Whether the stalls come again and again, to most ranks of a stage.
bool AreCommon(const std::vector<LongStep>& stalls, const Profile& profile) {
  std::set<const Rank*> ranks;
  double all_seconds = 0;
  double longest = 0;
  for (const LongStep& stall : stalls) {
    ranks.insert(stall.rank);
    all_seconds += stall.excess_seconds;
    longest = std::max(longest, stall.excess_seconds);
  }
  return Recurs(all_seconds, longest) &&
         (ranks.contains(nullptr) ||
          2 * ranks.size() * profile.stages > profile.ranks.size());
}

// In a pipeline, only some stages load data.
void FindInputBound(const Profile& profile, const WhatIf* what_if,
                    LongSteps& long_steps, Findings& findings) {
  const std::vector<LongStep> stalls = InputStalls(long_steps);
  const LongSteps* left_out =
      stalls.empty() || AreCommon(stalls, profile) ? nullptr : &long_steps;
  std::vector<std::vector<const Rank*>> stages(profile.stages);
  for (const Rank& rank : profile.ranks) stages[rank.stage].push_back(&rank);
  // The mean, as a loader with workers can be late only every few steps.
  const auto input_of = [&](const std::vector<const Rank*>& ranks) {
    return MedianOf(ranks, [&](const Rank* rank) {
      return MeanWithout(left_out, *rank,
                         [](const Step& step) { return step.phases[kInput]; });
    });
  };
  const auto stage = std::ranges::max_element(stages, {}, input_of);
  const double mean_seconds = input_of(*stage);
  const auto waits =
      std::ranges::count_if(profile.steps, [&](const auto& entry) {
        std::vector<double> seconds;
        for (const auto [rank, step] : entry.second.members) {
          if (rank->stage == stage - stages.begin())
            seconds.push_back(step->phases[kInput]);
        }
        return Median(std::move(seconds)) >=
               kInputBound * profile.median_step_seconds;
      });
  if (mean_seconds < kInputBound * UsualStepSeconds(profile) ||
      (waits < 2 && profile.steps.size() > 2))
    return;
  summary::Finding& finding = findings.emplace_back(
      NewFinding("input_bound", mean_seconds, OnlyRank(profile)));
  if (what_if != nullptr)
    what_if->SetCostOfWork({kInputWork}, left_out, finding);
  if (left_out == nullptr) {
    for (const LongStep& stall : stalls) long_steps.Claim(stall);
  }
  finding.set_phase(WordsFor(kInput).key);
  std::string who =
      profile.ranks.size() > 1 ? "most ranks wait" : "training waits";
  if (profile.stages > 1) {
    std::set<std::uint32_t> ranks;
    for (const Rank* rank : *stage) ranks.insert(rank->number);
    NameRanks(*stage->front(), ranks, finding);
    who = absl::StrCat("stage ", stage->front()->stage, " of the pipeline, on ",
                       RanksText(ranks), ", waits");
  }
  finding.set_text(absl::StrCat("Input-bound: ", who, " for data."));
  finding.set_evidence(absl::StrCat(
      "Waiting for input takes ",
      left_out == nullptr ? ShareText(mean_seconds, profile.step_seconds) +
                                " of the steps' time"
                          : ShareText(mean_seconds, UsualStepSeconds(profile)) +
                                " of a typical step",
      ". In ", waits, " of ", Count(profile.steps.size(), "step"),
      ", it took more than a tenth of the step."));
  finding.set_advice(
      "Load the data in parallel and ahead of time, with `num_workers` in "
      "PyTorch, or `num_parallel_calls` and `prefetch` in tf.data. It can also "
      "help to cache decoded samples, or to copy the data to the node's own "
      "disk.");
}

void FindIdleHost(const Profile& profile, const WhatIf* what_if,
                  const LongSteps& long_steps, Findings& findings) {
  const double seconds = Typical(
      profile, [](const Step& step) { return step.outside_ops_seconds(); });
  // Without ops in the profile, all time is outside them.
  if (seconds < std::max(kHostIdle * profile.median_step_seconds,
                         kLeastHostIdleSeconds) ||
      profile.tables.ops.empty())
    return;
  summary::Finding& finding = findings.emplace_back(
      NewFinding("outside_ops", seconds, OnlyRank(profile)));
  if (what_if != nullptr)
    what_if->SetCostOfWork({kOutsideOpsWork}, &long_steps, finding);
  const double busy_seconds = std::min(
      seconds,
      Typical(profile, [](const Step& step) { return step.phases[kPython]; }));
  const bool is_busy = busy_seconds >= seconds / 2;
  finding.set_phase(WordsFor(is_busy ? kPython : kIdle).key);
  finding.set_text(
      is_busy ? "Time outside any op: the script is busy in Python."
              : "Time outside any op: the framework waits for the script.");
  finding.set_evidence(absl::StrCat(
      "No op of the framework runs for ", OfEachStep(profile, seconds), ".",
      is_busy ? absl::StrCat(" The training thread is busy for ",
                             ShareText(busy_seconds, seconds), " of that time.")
              : ""));
  finding.set_advice(absl::StrCat(
      "Look at ",
      profile.ranks.front().has_input ? "" : "the loading of data, ",
      "callbacks, logging and other Python code in the training loop. To see a "
      "part of that code in the trace, wrap it in `tfprof.annotate`."));
  if (is_busy) BlameCrowdedCores(profile, finding);
}

void FindIdleGpu(const Profile& profile, const WhatIf* what_if,
                 const LongSteps& long_steps, Findings& findings) {
  const double seconds =
      Typical(profile, [](const Step& step) { return step.phases[kIdle]; });
  if (seconds < kGpuIdle * profile.median_step_seconds) return;
  const double gaps = std::min(seconds, Typical(profile, [](const Step& step) {
                                 return step.launch_gap_seconds;
                               }));
  const double kernels = MedianOf(profile.ranks, [](const Rank& rank) {
    return static_cast<double>(rank.gpu.kernels()) / rank.StepCount();
  });
  const bool is_launch_bound = gaps >= seconds / 2;
  summary::Finding& finding = findings.emplace_back(
      NewFinding(is_launch_bound ? "launch_bound" : "gpu_idle", seconds,
                 OnlyRank(profile)));
  if (what_if != nullptr)
    what_if->SetCostOfWork({kComputeWork, kOutsideOpsWork}, &long_steps,
                           finding);
  finding.set_phase(WordsFor(kIdle).key);
  finding.set_text(
      is_launch_bound
          ? "Launch-bound: the GPU finishes kernels faster than the CPU "
            "launches them."
          : "Idle GPU: the GPU waits for the CPU for long stretches.");
  finding.set_evidence(absl::StrCat(
      "The GPU is idle for ", OfEachStep(profile, seconds), ", which has ",
      Count(static_cast<std::uint64_t>(kernels), "kernel"),
      ". Gaps shorter than 0.25 ms make up ", ShareText(gaps, seconds),
      " of the idle time."));
  finding.set_advice(
      is_launch_bound ? "Use larger batches, or launch fewer kernels by using "
                        "`torch.compile`, `jit_compile=True`, CUDA graphs or a "
                        "fused optimizer."
                      : "Look in the trace viewer at what the CPU does during "
                        "those gaps. Avoid reading a result back from the GPU "
                        "in every step, as `.item()` and `.numpy()` do.");
}

}  // namespace

double ExposedTransferSeconds(const Profile& profile) {
  return Typical(profile, [](const Step& step) {
    return step.phases[kCommunication] - step.waiting_seconds;
  });
}

double WaitForUnrecordedRanks(const Profile& profile) {
  return profile.communication.lacks_members ? ExposedTransferSeconds(profile)
                                             : 0;
}

void FindBottlenecks(const Profile& profile, const WhatIf* what_if,
                     LongSteps& long_steps, Findings& findings) {
  FindInputBound(profile, what_if, long_steps, findings);
  const auto on_gpu =
      std::count_if(profile.ranks.begin(), profile.ranks.end(),
                    [](const Rank& rank) { return rank.uses_gpu; });
  2 * on_gpu > std::ssize(profile.ranks)
      ? FindIdleGpu(profile, what_if, long_steps, findings)
      : FindIdleHost(profile, what_if, long_steps, findings);
}

}  // namespace tfprof::analysis
