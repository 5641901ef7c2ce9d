#include "report/text/verdict_text.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/job/unseen_gpu.h"
#include "analysis/wording/wording.h"

namespace tfprof::report {
namespace {

std::string PartsText(const summary::Breakdown& step, bool names_ranks) {
  std::vector<std::string> parts;
  // A phase that most jobs lack is left out while it is too small to show.
  const auto add = [&](double seconds, const char* what, bool always = false) {
    if (!always && seconds < 0.0005 * TotalOf(step)) return;
    parts.push_back(absl::StrCat(analysis::DurationText(seconds), " (",
                                 analysis::ShareText(seconds, TotalOf(step)),
                                 ") ", what));
  };
  add(step.input_seconds(), "on input", true);
  add(step.compute_seconds(), "on compute", true);
  add(step.waiting_seconds(),
      names_ranks ? "waiting for other ranks" : "waiting for other GPUs");
  add(step.communication_seconds() - step.waiting_seconds(),
      step.waiting_seconds() > 0 ? "on transfers" : "on communication");
  add(step.compilation_seconds(), "on compilation");
  add(step.garbage_collection_seconds(), "on garbage collection");
  add(step.python_seconds(), "in Python");
  add(analysis::Rounded(std::max(step.idle_seconds() -
                                     step.compilation_seconds() -
                                     step.garbage_collection_seconds(),
                                 0.0)),
      "idle", true);
  return analysis::ListText(std::move(parts));
}

std::string AsidesText(const summary::Breakdown& step) {
  std::vector<std::string> parts;
  for (const auto& [seconds, what] :
       {std::pair(step.evaluation_seconds(), " on evaluation"),
        std::pair(step.checkpoint_seconds(), " on checkpoints")}) {
    if (seconds > 0) parts.push_back(analysis::DurationText(seconds) + what);
  }
  if (parts.empty()) return "";
  return absl::StrCat(" For each of these steps, the job also spends ",
                      analysis::ListText(std::move(parts)), ".");
}

// As in "the GPU was not seen on rank 1". Empty if all GPUs were seen.
std::string UnseenGpuText(const summary::Summary& summary) {
  for (const summary::Unchecked& each : summary.unchecked()) {
    if (each.reason().starts_with(analysis::kGpuWasNotSeen))
      return each.reason();
  }
  return "";
}

// What a kind of finding is, in words that can follow "check for".
std::string_view PlainName(std::string_view kind) {
  using Name = std::pair<std::string_view, std::string_view>;
  constexpr auto kNames = std::to_array<Name>({
      {"straggler", "stragglers"},
      {"slow_rank", "slow ranks"},
      {"slow_link", "slow links"},
      {"exposed_communication", "slow communication"},
      {"input_bound", "slow input"},
      {"outside_ops", "time outside ops"},
      {"gpu_idle", "an idle GPU"},
      {"idle_tensor_cores", "idle tensor cores"},
      {"unaligned_sizes", "unaligned sizes"},
      {"compilation", "recompilation"},
      {"garbage_collection", "garbage collection"},
      {"evaluation", "slow evaluation"},
      {"checkpoint", "slow checkpoints"},
      {"outlier_steps", "outlier steps"},
      {"memory_growth", "memory leaks"},
  });
  const auto* const name = std::ranges::find(kNames, kind, &Name::first);
  return name != kNames.end() ? name->second : kind;
}

}  // namespace

double TotalOf(const summary::Breakdown& step) {
  return step.input_seconds() + step.compute_seconds() +
         step.communication_seconds() + step.idle_seconds() +
         step.python_seconds();
}

std::string SplitText(const summary::Summary& summary) {
  const summary::Analysis& job = summary.analysis();
  const bool has_steps = job.step_seconds() > 0;
  const std::string unseen = UnseenGpuText(summary);
  const std::string subject =
      has_steps ? "a step of " + analysis::DurationText(job.step_seconds())
      : job.has_breakdown()
          ? "a window of " + analysis::DurationText(TotalOf(job.breakdown()))
          : "this window";
  if (!job.has_breakdown()) {
    return absl::StrCat(
        subject, " cannot be broken down, because ",
        unseen.empty() ? "the work in it was not recorded" : unseen, ".");
  }
  return absl::StrCat(
      subject, " spends ", PartsText(job.breakdown(), NamesRanks(summary)),
      unseen.empty() ? "" : ", but ", unseen, ".", AsidesText(job.breakdown()));
}

double ShareLostTo(const summary::Finding& finding,
                   const summary::Summary& summary) {
  double beside = 0;
  double pauses = 0;
  bool has_rare_pause = false;
  for (const summary::Finding& each : summary.findings()) {
    const std::string& kind = each.kind();
    if (kind == "evaluation" || kind == "checkpoint" ||
        kind == "between_steps") {
      beside += each.seconds_lost_per_step();
    } else if (kind == "outlier_steps" || kind == "garbage_collection" ||
               kind == "compilation") {
      pauses += each.seconds_lost_per_step();
      has_rare_pause |= each.has_once_in_steps();
    }
  }
  double step = summary.analysis().step_seconds();
  // The window's mean step has more of a rare pause than the job's has.
  if (has_rare_pause)
    step = std::min(step, summary.analysis().median_step_seconds() + pauses);
  return step + beside > 0 ? finding.seconds_lost_per_step() / (step + beside)
                           : 0;
}

std::string CostText(const summary::Finding& finding,
                     const summary::Summary& summary) {
  if (finding.seconds_lost_per_step() <= 0) return "";
  return absl::StrCat(
      finding.predicted() ? "Fixing this would save " : "This costs ",
      analysis::DurationText(finding.seconds_lost_per_step()), " per step (",
      analysis::ShareText(ShareLostTo(finding, summary), 1), " of the time).");
}

std::vector<std::string> UncheckedSentences(const summary::Summary& summary) {
  std::vector<std::pair<std::string, std::vector<std::string>>> by_reason;
  for (const summary::Unchecked& each : summary.unchecked()) {
    if (by_reason.empty() || by_reason.back().first != each.reason())
      by_reason.push_back({each.reason(), {}});
    by_reason.back().second.emplace_back(PlainName(each.kind()));
  }
  std::vector<std::string> sentences;
  sentences.reserve(by_reason.size());
  for (auto& [reason, names] : by_reason) {
    const std::string last = std::move(names.back());
    names.pop_back();
    sentences.push_back(
        absl::StrCat(sentences.empty() ? "this run was not checked for "
                                       : "Nor was it checked for ",
                     absl::StrJoin(names, ", "), names.empty() ? "" : " or ",
                     last, ", because ", reason, "."));
  }
  return sentences;
}

bool NamesRanks(const summary::Summary& summary) {
  return std::ranges::any_of(summary.ranks(), [](const summary::Rank& rank) {
    return rank.rank() != 0;
  });
}

}  // namespace tfprof::report
