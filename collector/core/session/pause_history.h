#ifndef TFPROF_COLLECTOR_CORE_SESSION_PAUSE_HISTORY_H_
#define TFPROF_COLLECTOR_CORE_SESSION_PAUSE_HISTORY_H_

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace tfprof::collector {

// Remembers when steps of each length last came. A short window cannot tell
// whether a long step in it comes every 10 steps or every 10,000.
class PauseHistory {
 public:
  // Takes an execution of `count` steps. Returns the steps since one took about
  // half as long or longer, or since the start. A short execution gives 0.
  std::uint64_t Add(std::uint64_t count, std::int64_t duration_ns) {
    steps_ += count;
    if (duration_ns < kUnitNs) return 0;
    const std::size_t size = SizeOf(duration_ns);
    const std::uint64_t distance =
        size < kSizesPerDoubling
            ? 0
            : steps_ - latest_of_at_least_[size - kSizesPerDoubling];
    std::fill_n(latest_of_at_least_.begin(), size + 1, steps_);
    return distance;
  }

 private:
  static constexpr std::int64_t kUnitNs = 10'000'000;
  static constexpr std::size_t kSizesPerDoubling = 2;
  // The last size starts at about 8 minutes.
  static constexpr std::size_t kSizes = 32;

  static std::size_t SizeOf(std::int64_t duration_ns) {
    const auto halves = static_cast<std::uint64_t>(duration_ns / (kUnitNs / 2));
    const auto doublings = static_cast<std::size_t>(std::bit_width(halves)) - 2;
    return std::min<std::size_t>(
        kSizesPerDoubling * doublings + (halves >> doublings & 1), kSizes - 1);
  }

  std::uint64_t steps_ = 0;
  std::array<std::uint64_t, kSizes> latest_of_at_least_{};  // By size.
};

}  // namespace tfprof::collector

#endif  // TFPROF_COLLECTOR_CORE_SESSION_PAUSE_HISTORY_H_
