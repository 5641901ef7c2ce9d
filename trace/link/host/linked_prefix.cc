#include "trace/link/host/linked_prefix.h"

#include <algorithm>
#include <ranges>
#include <span>
#include <tuple>
#include <vector>

namespace tfprof::trace {
namespace {

template <typename Item, typename Traits>
bool StartAlike(const std::vector<Item>& one, const std::vector<Item>& other,
                std::size_t count, const Traits& traits) {
  return count <= std::min(one.size(), other.size()) &&
         std::ranges::equal(std::span(one).first(count),
                            std::span(other).first(count), {}, traits, traits);
}

// Otherwise, an event's step could depend on steps that come after it.
bool AreInSequence(const std::vector<ring::StepBody>& steps) {
  std::int64_t end_ns = INT64_MIN;
  for (const ring::StepBody& step : steps) {
    if (step.start_ns < end_ns || step.end_ns < step.start_ns) return false;
    end_ns = step.end_ns;
  }
  return true;
}

std::size_t AsidesUntil(const RankIndex& rank, std::int64_t wall_ns) {
  return std::ranges::count_if(rank.asides, [&](const Aside& aside) {
    return aside.host.start_ns < wall_ns;
  });
}

std::size_t StepsUpTo(const RankIndex& rank, std::uint64_t number) {
  return std::ranges::upper_bound(rank.steps, number, {},
                                  &ring::StepBody::first) -
         rank.steps.begin();
}

bool RankContinues(const RankIndex& later, const RankIndex& earlier,
                   const LinkedPrefix& linked) {
  const auto bounds = [](const RankIndex& rank) {
    return std::tie(rank.earliest_wall_ns, rank.from_ns, rank.until_ns);
  };
  const std::size_t asides = AsidesUntil(earlier, linked.EndNs(earlier));
  return bounds(later) == bounds(earlier) && AreInSequence(later.steps) &&
         StartAlike(later.steps, earlier.steps, linked.steps,
                    [](const ring::StepBody& step) {
                      return std::tie(step.first, step.count, step.start_ns,
                                      step.end_ns, step.thread_id);
                    }) &&
         asides == AsidesUntil(later, linked.EndNs(earlier)) &&
         StartAlike(later.asides, earlier.asides, asides,
                    [](const Aside& aside) {
                      return std::tie(aside.host.start_ns, aside.host.end_ns);
                    }) &&
         StartAlike(later.batches, earlier.batches, linked.batches,
                    [](const BatchEntry& batch) {
                      return std::tie(batch.journal, batch.offset);
                    });
}

}  // namespace

std::map<std::uint32_t, std::size_t> SettledSteps(const HostIndex& host) {
  std::uint64_t last_number = UINT64_MAX;
  for (const auto& [number, rank] : host.ranks) {
    // A time is converted between two clock pairs. And the latest step's end,
    // or an aside in it, can still come with the next batch.
    const auto unsettled =
        std::ranges::find_if(rank.steps, [&](const ring::StepBody& step) {
          return step.end_ns >= rank.clock_pairs.back().wall_ns ||
                 &step == &rank.steps.back();
        });
    if (unsettled == rank.steps.begin()) return {};
    last_number = std::min(last_number, unsettled[-1].first);
  }
  std::map<std::uint32_t, std::size_t> counts;
  for (const auto& [number, rank] : host.ranks)
    counts[number] = StepsUpTo(rank, last_number);
  return counts;
}

bool Continues(const HostIndex& later, const HostIndex& earlier,
               const std::map<std::uint32_t, LinkedPrefix>& linked) {
  if (later.journals != earlier.journals ||
      !std::ranges::equal(later.ranks | std::views::keys,
                          earlier.ranks | std::views::keys))
    return false;
  std::uint64_t last_number = 0;
  for (const auto& [number, prefix] : linked) {
    const RankIndex& rank = earlier.ranks.at(number);
    if (!RankContinues(later.ranks.at(number), rank, prefix)) return false;
    if (prefix.steps > 0)
      last_number = std::max(last_number, rank.steps[prefix.steps - 1].first);
  }
  // The first rank that marks a step owns it, so none may mark one of these
  // now.
  return std::ranges::all_of(linked, [&](const auto& entry) {
    return StepsUpTo(later.ranks.at(entry.first), last_number) <=
           entry.second.steps;
  });
}

}  // namespace tfprof::trace
