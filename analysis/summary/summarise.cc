#include "analysis/summary/summarise.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "absl/strings/str_cat.h"
#include "analysis/summary/memory_peaks.h"
#include "analysis/summary/summarise_flops.h"
#include "analysis/summary/summarise_lines.h"
#include "analysis/wording/wording.h"
#include "base/text/text.h"

namespace tfprof::analysis {
namespace {

constexpr std::size_t kTopRows = 100;
constexpr std::size_t kMaxHolders = 20;
constexpr std::size_t kMaxNameBytes = 300;

// The mean over the ranks, with each stretched to a step of that length.
summary::Breakdown BreakdownOf(std::span<const Rank* const> ranks,
                               double step_seconds) {
  const auto mean = [&](const auto& get) {
    double total = 0;
    for (const Rank* rank : ranks) {
      if (const double own_seconds = rank->step_seconds(); own_seconds > 0)
        total += rank->MeanOf(get) * step_seconds / own_seconds;
    }
    return Rounded(total / static_cast<double>(ranks.size()));
  };
  const auto in = [&](Phase phase) {
    return mean([&](const Step& step) { return step.phases[phase]; });
  };
  summary::Breakdown breakdown;
  breakdown.set_input_seconds(in(kInput));
  breakdown.set_compute_seconds(in(kCompute));
  breakdown.set_communication_seconds(in(kCommunication));
  breakdown.set_idle_seconds(
      Rounded(in(kIdle) + in(kCollection) + in(kCompilation)));
  breakdown.set_waiting_seconds(
      mean([](const Step& step) { return step.waiting_seconds; }));
  breakdown.set_garbage_collection_seconds(in(kCollection));
  breakdown.set_compilation_seconds(in(kCompilation));
  breakdown.set_python_seconds(in(kPython));
  breakdown.set_evaluation_seconds(in(kEvaluation));
  breakdown.set_checkpoint_seconds(in(kCheckpoint));
  return breakdown;
}

// A rank that runs ahead of the others tells nothing of what the job waits for.
std::vector<const Rank*> PaceSetters(const Profile& profile) {
  constexpr double kSamePace = 0.9;
  std::vector<const Rank*> ranks;
  for (const Rank& rank : profile.ranks) {
    if (rank.has_marks == profile.has_steps && rank.has_split() &&
        rank.step_seconds() >= kSamePace * profile.step_seconds)
      ranks.push_back(&rank);
  }
  return ranks;
}

void AddRows(const Profile& profile, const JobTable& table,
             google::protobuf::RepeatedPtrField<summary::Row>& entries) {
  std::vector<Row> rows = table.Rows();
  if (rows.size() > kTopRows + kMaxHolders) {
    // A whole model has hardly any time of its own, and would be left out.
    std::stable_sort(rows.begin() + kTopRows, rows.end(),
                     [](const Row& a, const Row& b) {
                       return a.total_seconds() > b.total_seconds();
                     });
    rows.resize(kTopRows + kMaxHolders);
  }
  for (const Row& row : rows) {
    summary::Row& entry = *entries.Add();
    entry.set_name(ValidUtf8(
        row.name.size() > kMaxNameBytes
            ? absl::StrCat(absl::ClippedSubstr(row.name, 0, kMaxNameBytes),
                           "...")
            : row.name));
    entry.set_device(NameOf(row.device));
    entry.set_thread(ValidUtf8(row.thread.substr(0, 64)));
    entry.set_calls(Rounded(row.calls));
    entry.set_forward_seconds(Rounded(row.forward_seconds));
    entry.set_backward_seconds(Rounded(row.backward_seconds));
    entry.set_self_seconds(Rounded(row.self_seconds));
    entry.set_total_seconds(Rounded(row.total_seconds()));
    entry.set_least_seconds(Rounded(row.least_seconds));
    entry.set_most_seconds(Rounded(row.most_seconds));
    entry.set_slowest_rank(row.slowest_rank);
    if (row.flops > 0) entry.set_flops(RoundedFlops(row.flops));
    if (const std::optional<double> rate = FlopRateOf(row, profile))
      entry.set_flops_per_second(*rate);
  }
}

void AddToRank(const Profile& profile, const Rank& rank, summary::Rank& entry) {
  const Rank* const alone = &rank;
  entry.set_stack_samples(rank.samples.taken);
  entry.set_dropped_stack_samples(rank.samples.dropped);
  if (rank.has_marks == profile.has_steps) AddFlopsToRank(rank, entry);
  if (rank.has_marks) entry.set_mean_step_seconds(Rounded(rank.step_seconds()));
  if (rank.has_split())
    *entry.mutable_breakdown() = BreakdownOf({&alone, 1}, rank.step_seconds());
  if (std::any_of(rank.steps.begin(), rank.steps.end(),
                  [](const Step& step) { return step.has_met_others; })) {
    entry.set_late_seconds(Rounded(
        rank.MeanOf([](const Step& step) { return step.late_seconds; })));
    double waited_seconds = 0;
    for (const Exchange& exchange : rank.dependencies.exchanges)
      waited_seconds += exchange.waited_seconds;
    entry.set_waited_seconds(
        Rounded(waited_seconds / rank.ReplayedStepCount()));
  }
  if (rank.grid_place) {
    entry.set_grid_row(rank.grid_place->row);
    entry.set_grid_column(rank.grid_place->column);
  }
  if (!rank.uses_gpu) return;
  entry.mutable_gpu()->set_nccl_seconds(Rounded(rank.gpu.collective_seconds()));
  entry.mutable_gpu()->set_nccl_overlapped_seconds(
      Rounded(rank.gpu.overlapped_seconds()));
}

void AddReplay(const Replay& replay, summary::Analysis& analysis) {
  analysis.set_replay_error(std::round(replay.error() * 1e6) / 1e6);
  if (replay.can_predict()) return;
  analysis.set_no_prediction(
      replay.profile().communication.is_matched()
          ? absl::StrCat("a simulation of the recorded steps is off by ",
                         ShareText(replay.error(), 1),
                         ". Ranks or GPUs are waiting for something that was "
                         "not recorded")
          : "the ranks' collectives could not be matched with each other");
}

}  // namespace

std::vector<summary::Collective> CollectivesOf(const Profile& profile,
                                               std::size_t most) {
  const Communication& all = profile.communication;
  std::vector<const CollectiveRow*> rows;
  rows.reserve(all.rows.size());
  for (const CollectiveRow& row : all.rows) rows.push_back(&row);
  std::ranges::stable_sort(
      rows, std::greater<>(), [](const CollectiveRow* row) {
        return row->waiting_seconds + row->transfer_seconds;
      });
  rows.resize(std::min(rows.size(), most));
  std::vector<summary::Collective> entries;
  for (const CollectiveRow* row : rows) {
    summary::Collective& entry = entries.emplace_back();
    entry.set_op(trace::NameOf(row->op));
    if (row->group != kNone)
      entry.set_group(ValidUtf8(
          absl::ClippedSubstr(all.groups[row->group].name, 0, kMaxNameBytes)));
    entry.mutable_ranks()->Assign(row->ranks.begin(), row->ranks.end());
    if (row->bytes > 0) entry.set_bytes(row->bytes);
    entry.set_calls(Rounded(row->calls));
    if (row->is_matched)
      entry.set_waiting_seconds(Rounded(row->waiting_seconds));
    entry.set_transfer_seconds(Rounded(row->transfer_seconds));
    if (row->bus_bytes_per_second)
      entry.set_bus_bytes_per_second(std::round(*row->bus_bytes_per_second));
    if (row->last_rank) entry.set_last_rank(*row->last_rank);
  }
  return entries;
}

void Summarise(const Profile& profile, const Replay* replay,
               const Findings& findings, summary::Summary& summary) {
  summary.mutable_findings()->Assign(findings.begin(), findings.end());
  summary.clear_analysis();
  std::map<std::uint32_t, const Rank*> by_number;
  for (const Rank& rank : profile.ranks) by_number[rank.number] = &rank;
  for (summary::Rank& entry : *summary.mutable_ranks()) {
    entry.clear_breakdown();
    entry.clear_late_seconds();
    entry.clear_waited_seconds();
    entry.clear_grid_row();
    entry.clear_grid_column();
    entry.clear_flops_per_step();
    entry.clear_model_flops_utilisation();
    if (const auto found = by_number.find(entry.rank());
        found != by_number.end())
      AddToRank(profile, *found->second, entry);
  }
  summary.clear_unchecked();
  if (profile.ranks.empty()) return;
  for (const summary::Unchecked& each : FindUnchecked(profile, findings))
    *summary.add_unchecked() = each;
  summary::Analysis& analysis = *summary.mutable_analysis();
  if (profile.has_steps) {
    analysis.set_step_seconds(Rounded(profile.step_seconds));
    analysis.set_median_step_seconds(Rounded(profile.median_step_seconds));
  }
  if (const std::vector<const Rank*> ranks = PaceSetters(profile);
      !ranks.empty())
    *analysis.mutable_breakdown() = BreakdownOf(ranks, profile.step_seconds);
  if (replay != nullptr) AddReplay(*replay, analysis);
  if (profile.replayed_steps)
    *analysis.mutable_replayed_steps() = *profile.replayed_steps;
  if (profile.ranks.front().grid_place)
    analysis.set_grid_rows(profile.stages > 1 ? "stage" : "group");
  for (summary::Collective& each : CollectivesOf(profile, kTopRows))
    *analysis.add_collectives() = std::move(each);
  AddRows(profile, profile.tables.layers, *analysis.mutable_layers());
  AddRows(profile, profile.tables.ops, *analysis.mutable_ops());
  AddRows(profile, profile.tables.kernels, *analysis.mutable_kernels());
  SummariseFlops(profile, analysis);
  SummariseLines(profile, analysis);
  AddMemoryPeaks(profile, analysis);
}

}  // namespace tfprof::analysis
