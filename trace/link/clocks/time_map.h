#ifndef TFPROF_TRACE_LINK_CLOCKS_TIME_MAP_H_
#define TFPROF_TRACE_LINK_CLOCKS_TIME_MAP_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "base/os/clocks.h"

namespace tfprof::trace {

// Converts one process's wall time, by straight lines between its clock pairs.
// A later time never gives an earlier result, so events that nest still do.
class TimeMap {
 public:
  // `pairs` are in order of raw time, and not empty. `place` gives the time
  // that a pair is to be converted to.
  TimeMap(const std::vector<ClockPair>& pairs,
          const std::function<std::int64_t(const ClockPair&)>& place);

  // Quickest if it is near the previous call's.
  std::int64_t Convert(std::int64_t wall_ns) {
    if (wall_ns < pieces_[current_].wall_ns ||
        wall_ns >= pieces_[current_ + 1].wall_ns) [[unlikely]] {
      Seek(wall_ns);
    }
    const Piece& piece = pieces_[current_];
    return piece.placed_ns +
           static_cast<std::int64_t>(
               static_cast<double>(wall_ns - piece.wall_ns) * piece.slope);
  }

  // Whether both convert all times up to that one alike.
  bool AgreesUntil(const TimeMap& other, std::int64_t wall_ns) const;

 private:
  struct Piece {
    std::int64_t wall_ns;
    std::int64_t placed_ns;
    double slope;

    bool operator==(const Piece&) const = default;
  };

  void Seek(std::int64_t& wall_ns);

  std::vector<Piece> pieces_;  // The last one only ends the one before.
  std::size_t current_ = 0;
};

}  // namespace tfprof::trace

#endif  // TFPROF_TRACE_LINK_CLOCKS_TIME_MAP_H_
