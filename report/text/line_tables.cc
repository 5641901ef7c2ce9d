#include "report/text/line_tables.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "analysis/job/line_times.h"
#include "analysis/wording/wording.h"
#include "base/text/text.h"
#include "report/text/text_report.h"
#include "trace/samples/stack_meaning.h"

namespace tfprof::report {
namespace {

// Chance exceeds this many standard deviations once in a thousand.
constexpr double kDeviations = 3.29;
constexpr std::int64_t kFarthestShift = 1000;

// One thing's time in the two runs.
struct Times {
  std::array<double, 2> seconds{};
  double variance = 0;

  void Add(std::size_t side, const analysis::LineTime& time) {
    seconds[side] += time.seconds;
    variance += time.variance;
  }
  Change change() const {
    return {seconds[0], seconds[1], kDeviations * std::sqrt(variance)};
  }
};

// The lines of one function by their numbers, in each run.
using Function = std::array<std::map<std::int64_t, analysis::LineTime>, 2>;

// An edit moves the lines below it, and no source text tells which is which. So
// A's lines from some number on are moved by the shift under which the two runs
// share most time. Returns the lines by their numbers in B.
std::map<std::int64_t, Times> PairLines(const Function& function) {
  // A shift must explain clearly more than none does.
  constexpr double kLeastGain = 1.25;
  const auto& [before, after] = function;
  // A few stray samples do not show that a line has moved to where they fell.
  const auto sure_seconds = [](const analysis::LineTime& time) {
    return time.seconds > kDeviations * std::sqrt(time.variance) ? time.seconds
                                                                 : 0;
  };
  const auto shared = [&](std::int64_t number, std::int64_t shift) {
    const auto found = after.find(number + shift);
    return found == after.end() ? 0
                                : std::min(sure_seconds(before.at(number)),
                                           sure_seconds(found->second));
  };
  double unshifted = 0;
  std::set<std::int64_t> shifts;
  for (const auto& [number, time] : before) {
    unshifted += shared(number, 0);
    for (const auto& [other, unused] : after) {
      if (std::abs(other - number) <= kFarthestShift)
        shifts.insert(other - number);
    }
  }
  double best = unshifted * kLeastGain;
  std::pair<std::int64_t, std::int64_t> from_and_shift = {0, 0};
  for (const std::int64_t shift : shifts) {
    double total = unshifted;
    for (auto line = before.rbegin(); line != before.rend(); ++line) {
      total += shared(line->first, shift) - shared(line->first, 0);
      // Lines that move up cannot pass those that stay.
      const auto above = std::next(line);
      if (total <= best ||
          (above != before.rend() && above->first >= line->first + shift))
        continue;
      best = total;
      from_and_shift = {line->first, shift};
    }
  }
  const auto [from, shift] = from_and_shift;
  std::map<std::int64_t, Times> paired;
  for (const auto& [number, time] : before)
    paired[number >= from ? number + shift : number].Add(0, time);
  for (const auto& [number, time] : after) paired[number].Add(1, time);
  return paired;
}

}  // namespace

void AddLineTable(const summary::Summary& summary, std::size_t max_rows,
                  analysis::Lines& lines) {
  std::uint64_t taken = 0;
  std::uint64_t dropped = 0;
  for (const summary::Rank& rank : summary.ranks()) {
    taken += rank.stack_samples();
    dropped += rank.dropped_stack_samples();
  }
  if (summary.analysis().lines().empty()) return;
  std::vector<analysis::Lines> rows = {{"time", "thread", "line"}};
  for (const summary::LineTime& time : summary.analysis().lines()) {
    if (rows.size() > max_rows) break;
    const summary::Source& source = time.source();
    rows.push_back(
        {analysis::DurationText(time.seconds()), source.thread(),
         trace::FrameText({source.file(), source.function(), source.line()})});
  }
  AddSection(
      summary.analysis().step_seconds() > 0 ? "Lines, per step" : "Lines",
      analysis::TextTable(rows, 2),
      {absl::StrCat("These times are estimated from ", Count(taken, "sample"),
                    " of the Python stack.",
                    dropped > 0
                        ? absl::StrCat(" tfprof had to drop ",
                                       Count(dropped, "more sample"), ".")
                        : "")},
      lines);
}

std::optional<std::vector<std::pair<std::string, Change>>> ChangedLines(
    const analysis::Profile& before, const analysis::Profile& after) {
  // The two runs may be of checkouts in different folders.
  std::map<std::tuple<trace::Role, std::string, std::string>, Function>
      functions;
  for (const std::size_t side : {0U, 1U}) {
    const auto times = analysis::LineTimesOf(side == 0 ? before : after);
    if (times.empty()) return std::nullopt;
    for (const analysis::LineTime& time : times) {
      Function& function =
          functions[{time.role, trace::ShortPath(time.line.file),
                     std::string(time.line.function)}];
      analysis::LineTime& sum = function[side][time.line.number];
      sum.seconds += time.seconds;
      sum.variance += time.variance;
    }
  }
  std::vector<std::pair<std::string, Change>> changes;
  for (const auto& [key, function] : functions) {
    const auto& [role, file, name] = key;
    for (const auto& [number, times] : PairLines(function)) {
      if (!times.change().IsReal()) continue;
      changes.emplace_back(
          ValidUtf8(absl::StrCat(
              trace::KeyOf(role), " ",
              trace::FrameText(
                  {file, name, static_cast<std::uint32_t>(number)}))),
          times.change());
    }
  }
  return changes;
}

}  // namespace tfprof::report
