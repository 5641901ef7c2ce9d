#include "trace/link/clocks/time_map.h"

#include <algorithm>
#include <span>

namespace tfprof::trace {
namespace {

// How far beyond its pairs the map runs, at a slope of 1. Times further out are
// nonsense, and are clamped.
constexpr std::int64_t kReachNs = std::int64_t{86'400} * 1'000'000'000;

}  // namespace

TimeMap::TimeMap(const std::vector<ClockPair>& pairs,
                 const std::function<std::int64_t(const ClockPair&)>& place) {
  pieces_.push_back(
      {pairs.front().wall_ns - kReachNs, place(pairs.front()) - kReachNs, 1});
  for (const ClockPair& pair : pairs) {
    Piece& previous = pieces_.back();
    const std::int64_t placed_ns = place(pair);
    // Repeated, or from after the wall clock was set back.
    if (pair.wall_ns <= previous.wall_ns || placed_ns < previous.placed_ns) {
      continue;
    }
    previous.slope = static_cast<double>(placed_ns - previous.placed_ns) /
                     static_cast<double>(pair.wall_ns - previous.wall_ns);
    pieces_.push_back({pair.wall_ns, placed_ns, 1});
  }
  pieces_.push_back({pieces_.back().wall_ns + kReachNs, 0, 0});
}

bool TimeMap::AgreesUntil(const TimeMap& other, std::int64_t wall_ns) const {
  const auto used = [&](const std::vector<Piece>& pieces) {
    return std::span(pieces.begin(), std::ranges::upper_bound(
                                         pieces, wall_ns, {}, &Piece::wall_ns));
  };
  return std::ranges::equal(used(pieces_), used(other.pieces_));
}

void TimeMap::Seek(std::int64_t& wall_ns) {
  wall_ns =
      std::clamp(wall_ns, pieces_.front().wall_ns, pieces_.back().wall_ns - 1);
  const auto after = std::partition_point(
      pieces_.begin(), pieces_.end(),
      [&](const Piece& piece) { return piece.wall_ns <= wall_ns; });
  current_ = after - pieces_.begin() - 1;
}

}  // namespace tfprof::trace
