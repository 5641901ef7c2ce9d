// Memory that grows step by step. A single jump, as of a cache, is no growth.

#include <algorithm>
#include <array>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "analysis/findings/causes.h"
#include "analysis/findings/findings.h"
#include "analysis/job/statistics.h"
#include "analysis/wording/places.h"
#include "analysis/wording/wording.h"
#include "base/text/text.h"
#include "trace/model/event.h"

namespace tfprof::analysis {
namespace {

using trace::kResidentMemory;

// An allocator's count is exact.
constexpr double kLeastAllocatorBytes = 1e6;
// Resident memory also holds the heap's slack and tfprof's buffer, which fill
// slowly.
constexpr double kLeastResidentBytes = 40e6;
constexpr double kLeastQuickResidentBytes = 16e6;
constexpr double kQuickBytesPerStep = 0.5e6;
// A heap can grow by many tensors' sizes for about ten steps after a window
// opens. This is twice as long.
constexpr double kStepsToSettle = 20;
constexpr double kLeastShareOfLine = 0.25;
constexpr const char* kPythonAllocator = "Python and NumPy";

struct Growth {
  const Rank* rank;
  std::string memory;
  double bytes_per_step;
  std::pair<std::uint64_t, double> first;
  std::pair<std::uint64_t, double> last;
  // If so, a heap that has yet to settle could have risen the same way.
  bool is_doubtful = false;
};

// Whether memory ends on a plateau that is far longer than any on its way up,
// as when a cache fills late in the window.
bool HasLevelledOff(const std::vector<std::pair<std::uint64_t, double>>& points,
                    double bytes_per_step) {
  std::size_t plateau = 0;
  std::size_t longest_earlier = 0;
  for (std::size_t i = 1; i < points.size(); ++i) {
    if (points[i].second - points[i - 1].second < bytes_per_step / 10) {
      ++plateau;
    } else {
      longest_earlier = std::max(longest_earlier, std::exchange(plateau, 0));
    }
  }
  return plateau >= 2 * (longest_earlier + 1);
}

// Compares the means of the window's quarters, as the heap gives memory back
// now and then.
bool RisesThroughout(
    const std::vector<std::pair<std::uint64_t, double>>& points,
    double bytes_per_step) {
  struct Sums {
    double count = 0;
    double steps = 0;
    double bytes = 0;
  };
  std::array<Sums, kFewestStepsForGrowth> parts;
  for (std::size_t i = 0; i < points.size(); ++i) {
    Sums& part = parts[i * parts.size() / points.size()];
    part = {part.count + 1, part.steps + static_cast<double>(points[i].first),
            part.bytes + points[i].second};
  }
  const auto is_flat = [&](const Sums& a, const Sums& b) {
    return b.bytes / b.count - a.bytes / a.count <
           (b.steps / b.count - a.steps / a.count) * bytes_per_step / 3;
  };
  return std::ranges::adjacent_find(parts, is_flat) == parts.end();
}

// Whether memory rises along a straight line. A sample can fall before or after
// its step's allocation, which moves it by one step's growth. A heap's slack
// comes and goes in far larger lumps.
bool IsEven(const std::vector<std::pair<std::uint64_t, double>>& points,
            double bytes_per_step) {
  std::vector<double> offsets;
  offsets.reserve(points.size());
  for (const auto& [step, bytes] : points)
    offsets.push_back(bytes - static_cast<double>(step) * bytes_per_step);
  const auto [least, most] = std::ranges::minmax(offsets);
  return most - least <= 1.5 * bytes_per_step;
}

bool HasGrowingLine(const Rank& rank, double bytes_per_step) {
  return std::ranges::any_of(rank.causes.memory(), [&](const auto& each) {
    return !each.growing().empty() &&
           each.growing(0).bytes() >= kLeastShareOfLine * bytes_per_step;
  });
}

std::optional<Growth> Measure(const Rank& rank, const std::string& name,
                              const MemoryUse& use) {
  const std::vector<std::pair<std::uint64_t, double>> points(
      use.floor_bytes.begin(), use.floor_bytes.end());
  const auto slope = [&](std::size_t from, std::size_t to) {
    return (points[to].second - points[from].second) /
           static_cast<double>(points[to].first - points[from].first);
  };
  std::vector<double> slopes;
  for (std::size_t i = 0, half = points.size() / 2; i + half < points.size();
       ++i)
    slopes.push_back(slope(i, i + half));
  const double per_step = Median(slopes);
  if (!RisesThroughout(points, per_step) || HasLevelledOff(points, per_step))
    return std::nullopt;
  const auto steps =
      static_cast<double>(points.back().first - points.front().first);
  Growth growth{&rank, name, per_step, points.front(), points.back()};
  if (name != kResidentMemory) {
    if (per_step * steps < kLeastAllocatorBytes) return std::nullopt;
  } else {
    // A young heap grows ever more slowly as its free blocks come to fit the
    // steps' sizes. Only the rise that remains by the end can be a leak.
    const double lasting =
        slopes.back() < slopes.front() / 2 ? slopes.back() : per_step;
    if (lasting * steps < (lasting >= kQuickBytesPerStep
                               ? kLeastQuickResidentBytes
                               : kLeastResidentBytes))
      return std::nullopt;
    const bool is_clear =
        lasting >= kQuickBytesPerStep &&
        (IsEven(points, per_step) || HasGrowingLine(rank, lasting));
    growth.is_doubtful = !is_clear && (lasting * steps < kLeastResidentBytes ||
                                       steps <= kStepsToSettle);
  }
  return growth;
}

// A short window has too few samples of resident memory to show a steady rise.
// They are enough to confirm the rise of the blocks that one line allocates.
std::optional<Growth> MeasureBriefly(const Rank& rank, const MemoryUse& use) {
  if (use.floor_bytes.size() < 2 || rank.buffers_events) return std::nullopt;
  Growth growth{&rank, std::string(kResidentMemory), 0,
                *use.floor_bytes.begin(), *use.floor_bytes.rbegin()};
  const double rise = growth.last.second - growth.first.second;
  const auto steps =
      static_cast<double>(growth.last.first - growth.first.first);
  for (const digest::MemoryHolders& each : rank.causes.memory()) {
    if (each.allocator() == kPythonAllocator && !each.growing().empty())
      growth.bytes_per_step = each.growing(0).bytes();
  }
  const double expected = growth.bytes_per_step * steps;
  if (growth.bytes_per_step < kQuickBytesPerStep || rise < expected / 2 ||
      growth.bytes_per_step * rank.StepCount() < kLeastQuickResidentBytes)
    return std::nullopt;
  return growth;
}

// Where the memory that grows has no notes of its own, such as resident memory,
// the lines of all allocators are suspects.
void AddLine(const Growth& growth, summary::Finding& finding) {
  const auto& all = growth.rank->causes.memory();
  const bool has_own = std::ranges::any_of(all, [&](const auto& each) {
    return each.allocator() == growth.memory && !each.growing().empty();
  });
  const digest::Holder* most = nullptr;
  const digest::MemoryHolders* where = nullptr;
  for (const digest::MemoryHolders& each : all) {
    if (each.growing().empty() ||
        (has_own && each.allocator() != growth.memory) ||
        (most != nullptr && each.growing(0).bytes() <= most->bytes()))
      continue;
    most = &each.growing(0);
    where = &each;
  }
  const double share =
      most != nullptr ? most->bytes() / growth.bytes_per_step : 0;
  if (share < kLeastShareOfLine) return;
  const std::string opening = absl::StrCat(
      share > 0.9 ? "Nearly all" : ShareText(share, 1), " of that growth is ",
      has_own ? ""
              : absl::StrCat("in ", NameText(where->allocator()), ", and is "),
      "allocated in");
  if (!SetSource(most->place(), opening, finding)) {
    if (!most->name().empty())
      finding.set_where(absl::StrCat(opening, " ", HolderText(*most), "."));
    return;
  }
  finding.set_advice(
      "Find what keeps that line's result alive from step to step, such as a "
      "list that grows, or a loss that is stored with its graph. A cache that "
      "is still filling looks the same, so profile some later steps too.");
}

}  // namespace

bool CanShowGrowth(const Rank& rank, const std::string& memory) {
  const std::size_t steps = rank.memory.at(memory).floor_bytes.size();
  if (memory == kResidentMemory)
    return steps >= kFewestStepsForResidentGrowth && !rank.buffers_events;
  return steps >= kFewestStepsForGrowth && memory != trace::kNewBlocksAllocator;
}

void FindGrowth(const Profile& profile, Findings& findings) {
  std::optional<Growth> worst;
  std::set<std::uint32_t> ranks;
  for (const Rank& rank : profile.ranks) {
    for (const auto& [name, use] : rank.memory) {
      const std::optional<Growth> growth =
          CanShowGrowth(rank, name) ? Measure(rank, name, use)
          : name == kResidentMemory ? MeasureBriefly(rank, use)
                                    : std::nullopt;
      if (!growth || growth->is_doubtful) continue;
      ranks.insert(rank.number);
      if (!worst || growth->bytes_per_step > worst->bytes_per_step)
        worst = growth;
    }
  }
  if (!worst) return;
  ranks.erase(worst->rank->number);
  summary::Finding& finding =
      findings.emplace_back(NewFinding("memory_growth", 0, worst->rank));
  finding.set_bytes_per_step(
      static_cast<std::uint64_t>(std::min(worst->bytes_per_step, 1e18)));
  finding.set_text(absl::StrFormat(
      "Memory leak: the memory of %s grows by %.3g MB per step.%s",
      RankText(profile, *worst->rank), worst->bytes_per_step / 1e6,
      ranks.empty()
          ? ""
          : absl::StrCat(" It also grows on ", RanksText(ranks), ".")));
  finding.set_evidence(absl::StrFormat(
      "Its %s%s rose steadily from %.1f MB in step %d to %.1f MB in step %d.",
      worst->memory == kResidentMemory ? "" : "memory in ", worst->memory,
      worst->first.second / 1e6, worst->first.first, worst->last.second / 1e6,
      worst->last.first));
  finding.set_advice(
      "Look for tensors or losses that are kept from step to step. A cache "
      "that is still filling looks the same, so profile some later steps too.");
  if (worst->memory == kResidentMemory &&
      std::ranges::count(findings, "compilation", &summary::Finding::kind) > 0)
    finding.set_advice(
        "Each compiled program stays in memory, so stop the recompilation "
        "first, and then look again.");
  AddLine(*worst, finding);
}

// In a short window, any quick rise of resident memory could be a leak.
bool MayLeak(const Rank& rank) {
  const std::string name(kResidentMemory);
  if (!rank.memory.contains(name) || rank.buffers_events) return false;
  const MemoryUse& use = rank.memory.at(name);
  if (use.floor_bytes.size() < 2) return false;
  // Opening the window makes the heap jump, so that sample is best left out.
  const auto& [first_step, first_bytes] =
      use.floor_bytes[use.floor_bytes.size() > 3 ? 1 : 0];
  const auto& [last_step, last_bytes] = use.floor_bytes.back();
  const auto steps = static_cast<double>(last_step - first_step);
  if (steps > kStepsToSettle && CanShowGrowth(rank, name))
    return Measure(rank, name, use).has_value();
  const double per_step = (last_bytes - first_bytes) / steps;
  // A few samples cannot tell how much the whole window has added.
  return per_step >= kQuickBytesPerStep &&
         (!CanShowGrowth(rank, name) ||
          last_bytes - first_bytes >= kLeastQuickResidentBytes);
}

}  // namespace tfprof::analysis
