#include "cli/live/status_text.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "aggregator/live/stack_groups.h"
#include "analysis/job/statistics.h"
#include "analysis/wording/text_table.h"
#include "analysis/wording/wording.h"
#include "base/text/text.h"

namespace tfprof::cli {
namespace {

using analysis::Lines;
using Rank = wire::Status::Rank;

constexpr std::size_t kMaxRanks = 16;
constexpr int kMaxWindowsOfAState = 3;
constexpr int kMaxFrames = 40;

std::string LengthText(double seconds) {
  if (seconds < 100) return absl::StrFormat("%.1f s", seconds);
  return seconds < 6000 ? absl::StrFormat("%.0f min", seconds / 60)
                        : absl::StrFormat("%.1f h", seconds / 3600);
}

std::string AgoText(bool is_known, double seconds) {
  return is_known ? LengthText(seconds) + " ago" : "-";
}

Lines Overview(const wire::Status& status) {
  std::set<std::string> hosts;
  std::map<std::string, std::set<std::uint32_t>> by_state;
  std::vector<const Rank*> timed;
  for (const Rank& rank : status.ranks()) {
    if (!rank.host().empty()) hosts.insert(rank.host());
    by_state[rank.state()].insert(rank.rank());
    if (rank.has_step_seconds()) timed.push_back(&rank);
  }
  const double bound_seconds =
      static_cast<double>(status.clock_error_bound_ns()) / 1e9;
  Lines lines = {absl::StrCat(
      "job ", status.job(), ": ", Count(status.ranks_size(), "rank"), " on ",
      Count(hosts.size(), "host"), ", running for ",
      LengthText(status.seconds_running()),
      hosts.size() == 1 ? ""
      : !status.has_clock_error_bound_ns()
          ? ", clocks not measured yet"
          : ", clocks within " + analysis::DurationText(bound_seconds))};
  if (!timed.empty()) {
    const auto [behind, ahead] = std::ranges::minmax(timed, {}, &Rank::step);
    const Rank* slowest = std::ranges::max(timed, {}, &Rank::step_seconds);
    lines.push_back(absl::StrCat(
        "at ", StepsText(behind->step(), ahead->step()), ", ",
        analysis::DurationText(analysis::MedianOf(
            timed, [](const Rank* rank) { return rank->step_seconds(); })),
        " a step"));
    if (timed.size() > 1) {
      absl::StrAppend(&lines.back(), "; the slowest is rank ", slowest->rank(),
                      hosts.size() > 1 ? " on " + slowest->host() : "",
                      ", with ",
                      analysis::DurationText(slowest->step_seconds()));
    }
  }
  if (status.is_stalled())
    lines.emplace_back(
        "STALLED: no step has ended within `hang_timeout`. To see where the "
        "job is stuck, use `tfprof status --stacks`.");
  for (const auto& [state, ranks] : by_state) {
    if (state != "running")
      lines.push_back(absl::StrCat(state, ": ", RanksText(ranks)));
  }
  return lines;
}

// Chooses the ranks in trouble, the slowest and the furthest behind.
std::set<const Rank*> StandingOut(std::vector<const Rank*> ranks) {
  std::set<const Rank*> chosen;
  const auto fill_to = [&](std::size_t count, const auto& order) {
    std::ranges::stable_sort(ranks, {}, order);
    for (auto rank = ranks.begin(); chosen.size() < count; ++rank)
      chosen.insert(*rank);
  };
  const auto is_well = [](const Rank* rank) {
    return rank->state() == "running" || rank->state() == "untraced";
  };
  fill_to(
      std::min<std::size_t>(std::ranges::count_if(ranks, std::not_fn(is_well)),
                            kMaxRanks / 2),
      is_well);
  fill_to(chosen.size() + (kMaxRanks - chosen.size()) / 2,
          [](const Rank* rank) { return -rank->step_seconds(); });
  fill_to(kMaxRanks, [](const Rank* rank) {
    return std::pair(!rank->has_step_seconds(), rank->step());
  });
  return chosen;
}

Lines RankTable(const wire::Status& status, bool lists_all) {
  std::vector<const Rank*> ranks;
  for (const Rank& rank : status.ranks()) ranks.push_back(&rank);
  const bool is_cut = !lists_all && ranks.size() > kMaxRanks;
  if (is_cut) {
    const std::set<const Rank*> chosen = StandingOut(ranks);
    std::erase_if(ranks,
                  [&](const Rank* rank) { return !chosen.contains(rank); });
  }
  std::vector<Lines> rows = {{"rank", "step", "step time", "last step",
                              "last contact", "state", "host"}};
  for (const Rank* rank : ranks) {
    rows.push_back(
        {absl::StrCat(rank->rank()), absl::StrCat(rank->step()),
         rank->has_step_seconds() ? analysis::DurationText(rank->step_seconds())
                                  : "-",
         AgoText(rank->has_seconds_since_step(), rank->seconds_since_step()),
         AgoText(rank->has_seconds_since_contact(),
                 rank->seconds_since_contact()),
         rank->state(), rank->host()});
  }
  Lines lines = analysis::TextTable(rows, 2);
  if (is_cut)
    lines.emplace_back(
        "These are the ranks in trouble, the slowest and the furthest behind. "
        "--all lists every one.");
  return lines;
}

// Lists the latest windows that are done, and the next that are planned.
Lines WindowTable(const wire::Status& status) {
  if (status.windows().empty())
    return {
        "No steps are due to be profiled. To profile some now, run `tfprof "
        "capture --next 5`."};
  std::vector<Lines> rows = {{"window", "asked by", "state", "run"}};
  auto done_left = std::ranges::count(status.windows(), "done",
                                      &wire::Status::Window::state);
  int planned = 0;
  for (const wire::Status::Window& window : status.windows()) {
    if ((window.state() == "done" && done_left-- > kMaxWindowsOfAState) ||
        (window.state() == "planned" && window.trigger() != "capture" &&
         ++planned > kMaxWindowsOfAState))
      continue;
    rows.push_back({window.text(), window.trigger(), window.state(),
                    window.runs().empty() ? "" : window.runs(0)});
  }
  return analysis::TextTable(rows, 4);
}

}  // namespace

std::vector<std::string> StatusText(const wire::Status& status,
                                    bool lists_all) {
  Lines lines = Overview(status);
  for (const Lines& part :
       {RankTable(status, lists_all), WindowTable(status),
        status.has_stack_verdict() ? aggregator::StackLines(status, kMaxFrames)
                                   : Lines()}) {
    if (!part.empty()) lines.emplace_back();
    lines.insert(lines.end(), part.begin(), part.end());
  }
  return lines;
}

}  // namespace tfprof::cli
