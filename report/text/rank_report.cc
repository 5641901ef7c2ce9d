#include "report/text/rank_report.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "analysis/job/statistics.h"
#include "analysis/wording/wording.h"
#include "base/text/text.h"
#include "report/text/text_report.h"

namespace tfprof::report {
namespace {

using analysis::DurationText;
using analysis::Lines;
using analysis::Step;

Lines Compared(double own, double peers, std::string name) {
  const double difference = analysis::Rounded(own - peers);
  return {DurationText(own), DurationText(peers),
          absl::StrCat(difference > 0 ? "+" : "", DurationText(difference)),
          std::move(name)};
}

Lines TimeTable(const analysis::JobTable& own, const analysis::JobTable& peers,
                std::size_t max_rows) {
  std::map<std::string, std::pair<double, double>> by_name;
  const auto name_of = [](const analysis::Row& row) {
    return absl::StrCat(analysis::NameOf(row.device), " ",
                        ValidUtf8(row.name.substr(0, 300)));
  };
  for (const analysis::Row& row : own.Rows())
    by_name[name_of(row)].first = row.self_seconds;
  for (const analysis::Row& row : peers.Rows())
    by_name[name_of(row)].second = row.self_seconds;
  std::vector<std::pair<std::string, std::pair<double, double>>> entries(
      by_name.begin(), by_name.end());
  std::ranges::stable_sort(entries, std::greater<>(), [](const auto& entry) {
    return std::abs(entry.second.first - entry.second.second);
  });
  entries.resize(std::min(entries.size(), max_rows));
  std::vector<Lines> rows = {{"this rank", "the others", "difference", "name"}};
  for (const auto& [name, seconds] : entries)
    rows.push_back(Compared(seconds.first, seconds.second, name));
  return analysis::TextTable(rows, 1);
}

}  // namespace

RankReport::RankReport(const analysis::Profile& profile,
                       const analysis::Rank& rank)
    : profile_(profile), rank_(rank) {
  const bool is_alone = std::ranges::count(profile.ranks, rank.stage,
                                           &analysis::Rank::stage) == 1;
  for (const analysis::Rank& other : profile.ranks) {
    if (&other != &rank && (is_alone || other.stage == rank.stage))
      peers_.insert(other.number);
  }
}

void RankReport::Add(const digest::RankDigest& digest) {
  if (digest.rank() != rank_.number && !peers_.contains(digest.rank())) return;
  analysis::JobTables& tables =
      digest.rank() == rank_.number ? own_tables_ : peers_tables_;
  tables.layers.Add(digest, digest.layers());
  tables.ops.Add(digest, digest.ops());
  tables.kernels.Add(digest, digest.kernels());
}

Lines RankReport::PhaseTable() const {
  std::vector<Lines> rows = {{"this rank", "the others", "difference", "part"}};
  const auto add = [&](const char* name,
                       const std::function<double(const Step&)>& get) {
    std::vector<double> others;
    for (const analysis::Rank& rank : profile_.ranks) {
      if (peers_.contains(rank.number)) others.push_back(rank.MeanOf(get));
    }
    const double usual = analysis::Median(std::move(others));
    if (const double own = rank_.MeanOf(get); own > 0 || usual > 0)
      rows.push_back(Compared(own, usual, name));
  };
  add("the whole step", &Step::seconds);
  if (!profile_.has_split) return analysis::TextTable(rows, 1);
  for (const analysis::Phase phase : analysis::kOwnPhases)
    add(analysis::WordsFor(phase).text,
        [phase](const Step& step) { return step.phases[phase]; });
  add("waiting for other ranks", &Step::waiting_seconds);
  add("transfer", [](const Step& step) {
    return step.phases[analysis::kCommunication] - step.waiting_seconds;
  });
  add("keeping others waiting", &Step::late_seconds);
  return analysis::TextTable(rows, 1);
}

Lines RankReport::Text(const summary::Summary& summary,
                       std::size_t max_rows) const {
  Lines lines = {absl::StrCat(
      "this compares ", analysis::RankText(profile_, rank_),
      profile_.stages > 1 ? absl::StrCat(", in stage ", rank_.stage, ",") : "",
      " with ", RanksText(peers_), ".")};
  summary::Summary own;
  own.mutable_analysis()->set_step_seconds(summary.analysis().step_seconds());
  for (const summary::Finding& finding : summary.findings()) {
    if (std::ranges::count(finding.ranks(), rank_.number) > 0)
      *own.add_findings() = finding;
  }
  lines.emplace_back();
  if (own.findings().empty()) lines.emplace_back("no finding names this rank.");
  AddFindings(own, own.findings_size(), lines);
  AddSection("An average step", PhaseTable(),
             {"The time of the others is their median."}, lines);
  for (const summary::Collective& each : summary.analysis().collectives()) {
    if (std::ranges::count(each.ranks(), rank_.number) > 0)
      *own.mutable_analysis()->add_collectives() = each;
  }
  AddCollectives(own, max_rows, lines);
  using Tables = analysis::JobTables;
  for (const auto& [heading, table] :
       {std::pair("Layers", &Tables::layers), std::pair("Ops", &Tables::ops),
        std::pair("Kernels", &Tables::kernels)}) {
    if (!(own_tables_.*table).empty()) {
      AddSection(absl::StrCat(heading, " whose own time differs most"),
                 TimeTable(own_tables_.*table, peers_tables_.*table, max_rows),
                 {"The time of the others is their mean."}, lines);
    }
  }
  CapitaliseAll(lines);
  return lines;
}

}  // namespace tfprof::report
