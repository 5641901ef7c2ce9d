#include "report/text/diff.h"

#include <algorithm>
#include <array>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "analysis/job/statistics.h"
#include "analysis/wording/wording.h"
#include "report/text/line_tables.h"
#include "report/text/text_report.h"

namespace tfprof::report {
namespace {

// A row's change must be this share of a step to be worth a line.
constexpr double kSmallestChange = 0.005;

struct Estimate {
  double mean;
  double variance;
  double count;
};

Estimate EstimateOf(const std::vector<double>& values) {
  const auto count = static_cast<double>(values.size());
  const double mean =
      std::accumulate(values.begin(), values.end(), 0.0) / std::max(count, 1.0);
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {mean, count > 1 ? squares / (count - 1) : 0, count};
}

// The value that Student's t exceeds, in either tail, with that probability.
double CriticalValue(double degrees_of_freedom, double probability) {
  // Boost would otherwise compute in long double, which differs by processor.
  namespace policies = boost::math::policies;
  const boost::math::students_t_distribution<
      double, policies::policy<policies::promote_double<false>>>
      distribution(degrees_of_freedom);
  return boost::math::quantile(distribution, 1 - probability / 2);
}

Change CompareMeans(const std::vector<double>& before,
                    const std::vector<double>& after, bool is_one_of_many) {
  const Estimate a = EstimateOf(before);
  const Estimate b = EstimateOf(after);
  if (a.count < 2 || b.count < 2) return {a.mean, b.mean};
  // The slower run's spread can be the change itself, as with a stall in every
  // fourth step.
  const Estimate& quicker = a.mean <= b.mean ? a : b;
  return {a.mean, b.mean,
          CriticalValue(quicker.count - 1, is_one_of_many ? 0.001 : 0.05) *
              std::sqrt(quicker.variance * (1 / a.count + 1 / b.count))};
}

std::vector<double> WithoutPauses(std::vector<double> values) {
  if (values.size() < analysis::kFewestStepsForOutliers) return values;
  const double limit =
      analysis::Median(values) + analysis::LeastExcessOfLongStep(values);
  std::erase_if(values, [&](double value) { return value > limit; });
  return values;
}

using StepValue = std::function<double(const analysis::Step&)>;

// For each step, the mean over its ranks.
std::vector<double> Series(const analysis::Profile& profile,
                           const StepValue& get) {
  std::vector<double> values;
  for (const auto& [number, step] : profile.steps) {
    double total = 0;
    for (const analysis::JobStep::Member& member : step.members)
      total += get(*member.step);
    values.push_back(total / static_cast<double>(step.members.size()));
  }
  return values;
}

// The steps of the slowest rank, whose mean is the job's step time.
std::vector<double> StepSeries(const analysis::Profile& profile) {
  const auto slowest = std::ranges::max_element(
      profile.ranks, {}, [&](const analysis::Rank& rank) {
        return rank.has_marks == profile.has_steps ? rank.step_seconds() : -1;
      });
  std::vector<double> values;
  if (slowest == profile.ranks.end()) return values;
  for (const analysis::Step& step : slowest->steps)
    values.push_back(step.seconds());
  return values;
}

analysis::Lines RowOf(const std::string& name, const Change& change) {
  const char* sign = change.size() > 0 ? "+" : "";
  return {analysis::DurationText(change.before),
          analysis::DurationText(change.after),
          sign + analysis::DurationText(change.size()),
          change.before > 0
              ? sign + analysis::ShareText(change.size(), change.before)
              : "-",
          change.noise ? analysis::DurationText(*change.noise) : "?",
          !change.noise       ? "too few steps"
          : !change.IsReal()  ? "within noise"
          : change.size() > 0 ? "slower"
                              : "faster",
          name};
}

void AddTable(const std::string& heading, std::vector<analysis::Lines> rows,
              const analysis::Lines& legend, analysis::Lines& lines) {
  rows.insert(rows.begin(), {"A", "B", "change", "", "noise", "", ""});
  AddSection(heading, analysis::TextTable(rows, 2), legend, lines);
}

void AddPhases(const analysis::Profile& before, const analysis::Profile& after,
               analysis::Lines& lines) {
  std::vector<analysis::Lines> rows = {
      RowOf("step", CompareStepTime(before, after))};
  analysis::Lines legend = {
      R"("noise" is how large a change could be by chance, given how much the steps vary.)"};
  if (!before.has_split || !after.has_split) {
    legend.emplace_back(
        "The step cannot be broken down, because the work in it was not "
        "recorded in both runs.");
    return AddTable("An average step", std::move(rows), legend, lines);
  }
  const auto add = [&](const char* name, const StepValue& get) {
    const Change change =
        Compare(Series(before, get), Series(after, get), false);
    if (change.before > 0 || change.after > 0)
      rows.push_back(RowOf(name, change));
  };
  for (const analysis::Phase phase : analysis::kOwnPhases)
    add(analysis::WordsFor(phase).text,
        [&](const analysis::Step& step) { return step.phases[phase]; });
  const bool has_peers = before.ranks.size() > 1 || after.ranks.size() > 1;
  add(has_peers ? "waiting for other ranks" : "waiting for other GPUs",
      [](const analysis::Step& step) { return step.waiting_seconds; });
  add("transfer", [](const analysis::Step& step) {
    return step.phases[analysis::kCommunication] - step.waiting_seconds;
  });
  for (const analysis::Phase phase : analysis::kAsidePhases)
    add(analysis::WordsFor(phase).text,
        [&](const analysis::Step& step) { return step.phases[phase]; });
  if (has_peers)
    legend.emplace_back("The parts of the step are averaged over all ranks.");
  AddTable("An average step", std::move(rows), legend, lines);
}

void AddChanges(const char* heading,
                std::vector<std::pair<std::string, Change>> changes,
                double least_seconds, std::size_t max_rows,
                analysis::Lines& lines) {
  std::erase_if(changes, [&](const auto& each) {
    return std::abs(each.second.size()) < least_seconds;
  });
  if (changes.empty()) {
    lines.insert(lines.end(),
                 {"", absl::StrCat("No ", absl::AsciiStrToLower(heading),
                                   " changed by more than the noise.")});
    return;
  }
  std::stable_sort(
      changes.begin(), changes.end(), [](const auto& a, const auto& b) {
        return std::abs(a.second.size()) > std::abs(b.second.size());
      });
  changes.resize(std::min(changes.size(), max_rows));
  std::vector<analysis::Lines> rows;
  rows.reserve(changes.size());
  for (const auto& [name, change] : changes)
    rows.push_back(RowOf(name, change));
  AddTable(absl::StrCat(heading, " whose own time changed"), std::move(rows),
           {}, lines);
}

void AddRows(const char* heading, const analysis::JobTable& before,
             const analysis::JobTable& after, double least_seconds,
             std::size_t max_rows, analysis::Lines& lines) {
  // A row that a run lacks took no time in any of that run's steps.
  using Pair = std::array<std::vector<double>, 2>;
  std::map<std::string, Pair> by_name;
  for (const std::size_t side : {0, 1}) {
    for (analysis::Row& row : (side == 0 ? before : after).Rows()) {
      const auto entry = by_name.try_emplace(
          absl::StrCat(analysis::NameOf(row.device), " ", row.name),
          Pair{std::vector<double>(analysis::kBlocks),
               std::vector<double>(analysis::kBlocks)});
      entry.first->second[side] = std::move(row.self_seconds_by_block);
    }
  }
  if (by_name.empty()) return;
  std::vector<std::pair<std::string, Change>> changes;
  for (const auto& [name, pair] : by_name) {
    const Change change = Compare(pair[0], pair[1], true);
    if (change.IsReal() || !change.noise) changes.emplace_back(name, change);
  }
  AddChanges(heading, std::move(changes), least_seconds, max_rows, lines);
}

}  // namespace

bool Change::IsReal() const {
  return noise && std::abs(size()) > std::max(*noise, 1e-9);
}

Change Compare(const std::vector<double>& before,
               const std::vector<double>& after, bool is_one_of_many) {
  Change change = CompareMeans(before, after, is_one_of_many);
  if (!change.noise || change.IsReal()) return change;
  // A pause that both runs have would hide a change in all their other steps.
  const Change usual =
      CompareMeans(WithoutPauses(before), WithoutPauses(after), is_one_of_many);
  if (usual.IsReal() &&
      std::abs(change.size() - usual.size()) <= std::abs(usual.size()) / 2)
    change.noise = usual.noise;
  return change;
}

Change CompareStepTime(const analysis::Profile& before,
                       const analysis::Profile& after) {
  return Compare(StepSeries(before), StepSeries(after), false);
}

analysis::Lines DiffText(const analysis::Profile& before,
                         const analysis::Profile& after, std::size_t max_rows) {
  analysis::Lines lines;
  AddPhases(before, after, lines);
  const double least_seconds =
      kSmallestChange * std::min(before.step_seconds, after.step_seconds);
  if (auto changes = ChangedLines(before, after))
    AddChanges("Lines", *std::move(changes), least_seconds, max_rows, lines);
  AddRows("Layers", before.tables.layers, after.tables.layers, least_seconds,
          max_rows, lines);
  AddRows("Ops", before.tables.ops, after.tables.ops, least_seconds, max_rows,
          lines);
  AddRows("Kernels", before.tables.kernels, after.tables.kernels, least_seconds,
          max_rows, lines);
  return lines;
}

}  // namespace tfprof::report
