#include "report/text/text_report.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "analysis/wording/places.h"
#include "analysis/wording/product_text.h"
#include "analysis/wording/wording.h"
#include "base/text/text.h"
#include "report/text/flops_text.h"
#include "report/text/line_tables.h"
#include "report/text/memory_text.h"
#include "report/text/verdict_text.h"

namespace tfprof::report {
namespace {

using Rows = google::protobuf::RepeatedPtrField<summary::Row>;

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
  if (summary.hosts_size() == 1) {
    for (analysis::Lines& row : rows) row.pop_back();
  }
  AddSection(
      heading, analysis::TextTable(rows, summary.hosts_size() == 1 ? 0 : 1),
      {R"(Times are for an average step. "waiting" is the time spent waiting for other ranks,)",
       R"(and "late by" is how long this rank kept the others waiting.)"},
      lines);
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
      analysis::TextTable(rows, 3),
      {R"("total" includes all that runs inside the row, and "self" leaves out what has its own row.)"},
      lines);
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
      "the GPU kernels ran for ", analysis::DurationText(kernels),
      " in all. NCCL's kernels took ", analysis::DurationText(nccl),
      " of that, and overlapped with compute for ",
      analysis::DurationText(overlapped), "."));
}

}  // namespace

void AddFindings(const summary::Summary& summary, int most,
                 analysis::Lines& lines) {
  const double step_seconds = summary.analysis().step_seconds();
  if (summary.findings().empty() && summary.analysis().has_breakdown() &&
      step_seconds > 0) {
    lines.emplace_back(
        summary.unchecked().empty()
            ? "there are no findings: nothing stands out as slowing this job "
              "down."
            : "there are no findings from the checks that could be made.");
  }
  for (int i = 0; i < std::min(most, summary.findings_size()); ++i) {
    const summary::Finding& finding = summary.findings(i);
    const std::string cost = CostText(finding, summary);
    lines.push_back(absl::StrCat(i + 1, ". ", finding.text(),
                                 cost.empty() ? "" : " ", cost));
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
    lines.push_back(absl::StrCat("no saving is predicted, because ",
                                 summary.analysis().no_prediction(), "."));
  }
  if (summary.analysis().has_replayed_steps()) {
    const summary::Steps& steps = summary.analysis().replayed_steps();
    lines.push_back(absl::StrCat(
        "to save memory, the ranks were compared with each other in ",
        StepsText(steps.first(), steps.last()), " only."));
  }
  if (!summary.unchecked().empty())
    lines.push_back(absl::StrJoin(UncheckedSentences(summary), " "));
}

void AddSection(const std::string& heading, const analysis::Lines& table,
                const analysis::Lines& legend, analysis::Lines& lines) {
  lines.insert(lines.end(), {"", heading});
  lines.insert(lines.end(), table.begin(), table.end());
  for (const std::string& line : legend) lines.push_back("  " + line);
}

void CapitaliseAll(analysis::Lines& lines) {
  for (std::string& line : lines) line = analysis::Capitalised(std::move(line));
}

void AddCollectives(const summary::Summary& summary, std::size_t max_rows,
                    analysis::Lines& lines) {
  std::vector<analysis::Lines> rows = {{"calls", "size of each", "waiting",
                                        "transfer", "bus bandwidth", "latest",
                                        "op", "ranks"}};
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
  if (rows.size() == 1) return;
  analysis::Lines legend = {
      R"("waiting" lasts until the last member arrives, and "transfer" is the time after that.)"};
  if (NamesRanks(summary)) {
    legend.emplace_back(
        R"("latest" is the rank that the others waited for most.)");
  } else {
    for (analysis::Lines& row : rows) {
      row.pop_back();
      row.erase(row.end() - 2);
    }
  }
  AddSection(summary.analysis().step_seconds() > 0 ? "Collectives, per step"
                                                   : "Collectives",
             analysis::TextTable(rows, NamesRanks(summary) ? 2 : 1), legend,
             lines);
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
  if (std::ranges::any_of(summary.findings(), &summary::Finding::predicted)) {
    lines.push_back(absl::StrCat(
        "savings are predicted by simulating the recorded steps. With nothing "
        "changed, that simulation is within ",
        analysis::ShareText(std::max(analysis.replay_error(), 0.001), 1),
        " of the measured step time."));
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
  CapitaliseAll(lines);
  return lines;
}

}  // namespace tfprof::report
