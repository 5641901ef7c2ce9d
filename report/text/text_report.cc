#include "report/text/text_report.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "analysis/job/unseen_gpu.h"
#include "analysis/wording/places.h"
#include "analysis/wording/product_text.h"
#include "analysis/wording/wording.h"
#include "base/text/text.h"
#include "report/text/flops_text.h"
#include "report/text/line_tables.h"
#include "report/text/memory_text.h"

namespace tfprof::report {
namespace {

using Rows = google::protobuf::RepeatedPtrField<summary::Row>;

double TotalOf(const summary::Breakdown& step) {
  return step.input_seconds() + step.compute_seconds() +
         step.communication_seconds() + step.idle_seconds() +
         step.python_seconds();
}

// "a, b and c".
std::string ListText(std::vector<std::string> items) {
  const std::string last = std::move(items.back());
  items.pop_back();
  return items.empty()
             ? last
             : absl::StrCat(absl::StrJoin(items, ", "),
                            items.size() > 1 ? ", and " : " and ", last);
}

std::string PartsText(const summary::Breakdown& step) {
  std::vector<std::string> parts;
  // A phase that most jobs lack is left out while it is too small to show.
  const auto add = [&](const char* name, double seconds, bool always) {
    if (!always && seconds < 0.0005 * TotalOf(step)) return;
    parts.push_back(
        absl::StrCat(name, " ", analysis::DurationText(seconds), " (",
                     analysis::ShareText(seconds, TotalOf(step)), ")"));
  };
  add("input", step.input_seconds(), true);
  add("compute", step.compute_seconds(), true);
  add("exposed communication", step.communication_seconds(),
      step.waiting_seconds() > 0);
  if (step.waiting_seconds() > 0) {
    absl::StrAppend(&parts.back(), " with ",
                    analysis::DurationText(step.waiting_seconds()),
                    " of waiting for other ranks");
  }
  add("compilation", step.compilation_seconds(), false);
  add("garbage collection", step.garbage_collection_seconds(), false);
  add("Python", step.python_seconds(), false);
  add("idle",
      analysis::Rounded(std::max(step.idle_seconds() -
                                     step.compilation_seconds() -
                                     step.garbage_collection_seconds(),
                                 0.0)),
      true);
  return ListText(std::move(parts));
}

std::string AsidesText(const summary::Breakdown& step) {
  std::vector<std::string> parts;
  for (const auto& [name, seconds] :
       {std::pair("evaluation ", step.evaluation_seconds()),
        std::pair("checkpoints ", step.checkpoint_seconds())}) {
    if (seconds > 0) parts.push_back(name + analysis::DurationText(seconds));
  }
  return parts.empty() ? ""
                       : absl::StrCat(" Beside each step, on average: ",
                                      ListText(std::move(parts)), ".");
}

// As in "the GPU was not seen on rank 1". Empty if all GPUs were seen.
std::string UnseenGpuText(const summary::Summary& summary) {
  for (const summary::Unchecked& each : summary.unchecked()) {
    if (each.reason().starts_with(analysis::kGpuWasNotSeen))
      return each.reason();
  }
  return "";
}

std::string SplitText(const summary::Summary& summary) {
  const summary::Analysis& analysis = summary.analysis();
  const summary::Breakdown& step = analysis.breakdown();
  const bool has_steps = analysis.step_seconds() > 0;
  const std::string unseen = UnseenGpuText(summary);
  if (!analysis.has_breakdown() && has_steps) {
    return absl::StrCat(
        "a step of ", analysis::DurationText(analysis.step_seconds()),
        " has no split: ",
        unseen.empty() ? "where its time goes was not recorded" : unseen, ".");
  }
  if (!analysis.has_breakdown()) {
    return absl::StrCat(
        "a window of which ",
        unseen.empty() ? "no ops were recorded" : "not all was recorded",
        " has no split", unseen.empty() ? "" : ": ", unseen, ".");
  }
  return absl::StrCat(has_steps ? "a step of " : "a window of ",
                      analysis::DurationText(has_steps ? analysis.step_seconds()
                                                       : TotalOf(step)),
                      " is ", PartsText(step), unseen.empty() ? "" : ", but ",
                      unseen, ".", AsidesText(step));
}

std::string UncheckedText(const summary::Summary& summary) {
  std::vector<std::pair<std::string, std::vector<std::string>>> by_reason;
  for (const summary::Unchecked& each : summary.unchecked()) {
    if (by_reason.empty() || by_reason.back().first != each.reason())
      by_reason.push_back({each.reason(), {}});
    by_reason.back().second.push_back(each.kind());
  }
  std::vector<std::string> parts;
  parts.reserve(by_reason.size());
  for (const auto& [reason, kinds] : by_reason)
    parts.push_back(absl::StrCat(ListText(kinds), ", as ", reason));
  return absl::StrCat("not checked: ", absl::StrJoin(parts, "; "), ".");
}

std::string CostText(const summary::Finding& finding, double step_seconds) {
  const double seconds = finding.seconds_lost_per_step();
  if (seconds <= 0) return "";
  // What is beside the steps adds to their time.
  const bool is_beside =
      finding.kind() == "evaluation" || finding.kind() == "checkpoint";
  return absl::StrCat(
      finding.predicted() ? " Fixing it gains " : " It costs ",
      analysis::DurationText(seconds), " a step (",
      analysis::ShareText(seconds, step_seconds + (is_beside ? seconds : 0)),
      ").");
}

void AddRanks(const summary::Summary& summary, std::size_t max_rows,
              analysis::Lines& lines) {
  std::vector<const summary::Rank*> ranks;
  for (const summary::Rank& rank : summary.ranks()) {
    if (rank.has_breakdown() || rank.mean_step_seconds() > 0)
      ranks.push_back(&rank);
  }
  if (ranks.size() < 2) return;
  std::string heading = "Ranks";
  if (ranks.size() > max_rows) {
    const auto own_seconds = [](const summary::Rank* rank) {
      return std::max(TotalOf(rank->breakdown()), rank->mean_step_seconds()) -
             rank->breakdown().communication_seconds();
    };
    std::stable_sort(ranks.begin(), ranks.end(),
                     [&](const auto* a, const auto* b) {
                       return own_seconds(a) > own_seconds(b);
                     });
    heading = absl::StrCat("The busiest ", max_rows, " of ",
                           Count(ranks.size(), "rank"));
    ranks.resize(max_rows);
  }
  std::vector<analysis::Lines> rows = {{"rank", "step", "input", "compute",
                                        "waiting", "transfer", "Python", "idle",
                                        "late by", "host"}};
  for (const summary::Rank* rank : ranks) {
    const summary::Breakdown& step = rank->breakdown();
    if (!rank->has_breakdown()) {
      rows.push_back({absl::StrCat(rank->rank()),
                      analysis::DurationText(rank->mean_step_seconds()),
                      "not recorded", "-", "-", "-", "-", "-", "-",
                      rank->host()});
      continue;
    }
    rows.push_back(
        {absl::StrCat(rank->rank()), analysis::DurationText(TotalOf(step)),
         analysis::DurationText(step.input_seconds()),
         analysis::DurationText(step.compute_seconds()),
         analysis::DurationText(step.waiting_seconds()),
         analysis::DurationText(step.communication_seconds() -
                                step.waiting_seconds()),
         analysis::DurationText(step.python_seconds()),
         analysis::DurationText(step.idle_seconds()),
         rank->has_late_seconds() ? analysis::DurationText(rank->late_seconds())
                                  : "-",
         rank->host()});
  }
  AddSection(heading, analysis::TextTable(rows, 1), lines);
}

void AddTimes(const summary::Summary& summary, const char* heading,
              const Rows& entries, std::size_t max_rows,
              analysis::Lines& lines) {
  if (entries.empty()) return;
  std::vector<analysis::Lines> rows = {{"self", "total", "forward", "backward",
                                        "self on ranks", "slowest", "FLOPs",
                                        "rate", "device", "thread", "name"}};
  bool has_flops = false;
  for (const summary::Row& row : entries) {
    if (rows.size() > max_rows) break;
    has_flops = has_flops || row.has_flops();
    rows.push_back(
        {analysis::DurationText(row.self_seconds()),
         analysis::DurationText(row.total_seconds()),
         analysis::DurationText(row.forward_seconds()),
         analysis::DurationText(row.backward_seconds()),
         absl::StrCat(analysis::DurationText(row.least_seconds()), " to ",
                      analysis::DurationText(row.most_seconds())),
         absl::StrCat("rank ", row.slowest_rank()),
         row.has_flops() ? analysis::FlopsText(row.flops()) : "-",
         row.has_flops_per_second()
             ? analysis::FlopRateText(row.flops_per_second())
             : "-",
         row.device(), row.thread(), row.name()});
  }
  for (analysis::Lines& row : rows) {
    if (!has_flops) row.erase(row.begin() + 6, row.begin() + 8);
    if (summary.ranks_size() < 2) row.erase(row.begin() + 4, row.begin() + 6);
  }
  AddSection(
      absl::StrCat(heading,
                   summary.analysis().step_seconds() > 0 ? ", per step" : ""),
      analysis::TextTable(rows, 3), lines);
}

void AddGpuTotals(const summary::Summary& summary, analysis::Lines& lines) {
  double kernels = 0;
  double nccl = 0;
  double overlapped = 0;
  for (const summary::Rank& rank : summary.ranks()) {
    kernels += rank.gpu().kernel_seconds();
    nccl += rank.gpu().nccl_seconds();
    overlapped += rank.gpu().nccl_overlapped_seconds();
  }
  if (nccl <= 0) return;
  lines.push_back(absl::StrCat(
      "kernels ran for ", analysis::DurationText(kernels),
      " in all, NCCL's for ", analysis::DurationText(nccl), ", of which ",
      analysis::DurationText(overlapped), " overlapped compute."));
}

}  // namespace

void AddFindings(const summary::Summary& summary, int most,
                 analysis::Lines& lines) {
  const double step_seconds = summary.analysis().step_seconds();
  if (summary.findings().empty() && summary.analysis().has_breakdown() &&
      step_seconds > 0) {
    lines.emplace_back(summary.unchecked().empty()
                           ? "no findings: no rank, input, communication, "
                             "pause or leak stands out."
                           : "no findings in the checks that could run.");
  }
  for (int i = 0; i < std::min(most, summary.findings_size()); ++i) {
    const summary::Finding& finding = summary.findings(i);
    lines.push_back(absl::StrCat(i + 1, ". ", finding.text(),
                                 CostText(finding, step_seconds)));
    if (finding.has_where()) lines.push_back("   " + finding.where());
    lines.push_back("   " + finding.evidence());
    lines.push_back("   " + finding.advice());
  }
  if (summary.findings_size() > most) {
    lines.push_back(absl::StrCat(
        "`tfprof report` has ",
        Count(summary.findings_size() - most, "more finding"), "."));
  }
  if (summary.analysis().has_no_prediction() && !summary.findings().empty()) {
    lines.push_back(absl::StrCat("no gain is predicted, as ",
                                 summary.analysis().no_prediction(), "."));
  }
  if (summary.analysis().has_replayed_steps()) {
    const summary::Steps& steps = summary.analysis().replayed_steps();
    lines.push_back(
        absl::StrCat("to save memory, ranks and collectives were compared in ",
                     StepsText(steps.first(), steps.last()), " only."));
  }
  if (!summary.unchecked().empty()) lines.push_back(UncheckedText(summary));
}

void AddSection(const std::string& heading, const analysis::Lines& table,
                analysis::Lines& lines) {
  lines.insert(lines.end(), {"", heading});
  lines.insert(lines.end(), table.begin(), table.end());
}

void AddCollectives(const summary::Summary& summary, std::size_t max_rows,
                    analysis::Lines& lines) {
  std::vector<analysis::Lines> rows = {{"calls", "bytes a call", "waiting",
                                        "transfer", "bus bandwidth",
                                        "awaited most", "op", "ranks"}};
  for (const summary::Collective& each : summary.analysis().collectives()) {
    if (rows.size() > max_rows) break;
    rows.push_back(
        {absl::StrFormat("%.4g", each.calls()),
         each.has_bytes()
             ? analysis::BytesText(static_cast<double>(each.bytes()))
             : "-",
         each.has_waiting_seconds()
             ? analysis::DurationText(each.waiting_seconds())
             : "-",
         analysis::DurationText(each.transfer_seconds()),
         each.has_bus_bytes_per_second()
             ? analysis::BytesText(each.bus_bytes_per_second()) + "/s"
             : "-",
         each.has_last_rank() ? absl::StrCat("rank ", each.last_rank()) : "-",
         each.op(),
         each.op() == "send" && each.ranks_size() == 2
             ? absl::StrCat("rank ", each.ranks(0), " to rank ", each.ranks(1))
             : RanksText({each.ranks().begin(), each.ranks().end()})});
  }
  if (rows.size() > 1) {
    AddSection(summary.analysis().step_seconds() > 0 ? "Collectives, per step"
                                                     : "Collectives",
               analysis::TextTable(rows, 2), lines);
  }
}

analysis::Lines ShortAnswer(const summary::Summary& summary) {
  if (!summary.has_analysis()) return {};
  analysis::Lines lines = {SplitText(summary)};
  if (summary.analysis().has_model_flops_utilisation())
    AddHardwareUse(summary, lines);
  AddFindings(summary, 3, lines);
  return lines;
}

analysis::Lines LongAnswer(const summary::Summary& summary,
                           std::size_t max_rows) {
  if (!summary.has_analysis()) return {};
  const summary::Analysis& analysis = summary.analysis();
  analysis::Lines lines = {SplitText(summary)};
  AddGpuTotals(summary, lines);
  AddHardwareUse(summary, lines);
  if (analysis.has_replay_error()) {
    lines.push_back(
        absl::StrCat("a replay of the steps from their dependencies is off by ",
                     analysis::ShareText(analysis.replay_error(), 1), "."));
  }
  lines.emplace_back();
  AddFindings(summary, summary.findings_size(), lines);
  if (lines.back().empty()) lines.pop_back();
  AddRanks(summary, max_rows, lines);
  AddCollectives(summary, max_rows, lines);
  AddLineTable(summary, max_rows, lines);
  AddTimes(summary, "Layers", analysis.layers(), max_rows, lines);
  AddTimes(summary, "Ops", analysis.ops(), max_rows, lines);
  AddTimes(summary, "Kernels", analysis.kernels(), max_rows, lines);
  AddProductTable(summary, max_rows, lines);
  AddMemoryHolders(summary, max_rows, lines);
  return lines;
}

}  // namespace tfprof::report
