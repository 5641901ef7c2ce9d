#ifndef TFPROF_COLLECTOR_CORE_SESSION_PAUSE_HISTORY_H_
#define TFPROF_COLLECTOR_CORE_SESSION_PAUSE_HISTORY_H_

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "proto/layouts/pause_spacing.h"

namespace tfprof::collector {

// Remembers when something of each length last came.
class LengthHistory {
 public:
  // Takes an execution of `count` steps. Returns the steps since one took about
  // half as long or longer, or since the start. A short execution gives 0.
  std::uint32_t Add(std::uint64_t count, std::int64_t duration_ns) {
    steps_ += count;
    if (duration_ns < kUnitNs) return 0;
    const std::size_t size = SizeOf(duration_ns);
    const std::uint64_t distance =
        size < kSizesPerDoubling
            ? 0
            : steps_ - latest_of_at_least_[size - kSizesPerDoubling];
    std::fill_n(latest_of_at_least_.begin(), size + 1, steps_);
    return static_cast<std::uint32_t>(
        std::min<std::uint64_t>(distance, UINT32_MAX));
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

// A short window cannot tell whether a pause in it comes every 10 steps or
// every 10,000. Each kind has its own history, as a job can evaluate often and
// save rarely.
class PauseHistory {
 public:
  struct Asides {
    std::int64_t evaluation_ns = 0;
    std::int64_t checkpoint_ns = 0;
    bool is_seen_only_in_windows = false;  // This is about the evaluation.
  };

  // Takes an execution of `count` steps, whose duration includes its asides.
  PauseSpacing Add(std::uint64_t count, std::int64_t duration_ns,
                   const Asides& asides) {
    const std::int64_t unsaved_ns = duration_ns - asides.checkpoint_ns;
    PauseSpacing spacing{
        .slow_step = steps_.Add(count, unsaved_ns - asides.evaluation_ns),
        .evaluation = evaluations_.Add(count, asides.evaluation_ns),
        .checkpoint = checkpoints_.Add(count, asides.checkpoint_ns)};
    const std::uint32_t since_as_long = unsaved_steps_.Add(count, unsaved_ns);
    // Any long step before the window may have had such an evaluation. One in
    // the window's first step is not even known as that step ends.
    if (asides.evaluation_ns == 0) {
      spacing.evaluation = since_as_long;
    } else if (asides.is_seen_only_in_windows) {
      // A small part of a rare step can itself be common.
      spacing.evaluation =
          asides.evaluation_ns >= unsaved_ns / 3 ? since_as_long : 0;
    }
    return spacing;
  }

 private:
  LengthHistory steps_;
  LengthHistory unsaved_steps_;
  LengthHistory evaluations_;
  LengthHistory checkpoints_;
};

}  // namespace tfprof::collector

#endif  // TFPROF_COLLECTOR_CORE_SESSION_PAUSE_HISTORY_H_
