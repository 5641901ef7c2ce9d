#include "collector/sources/exchanges/polling.h"

#include <algorithm>
#include <utility>

namespace tfprof::collector::exchanges {

void Polling::Add(const Poll& poll) {
  // Loops that poll sleep for 10 ms at most, and cores can be slow to wake.
  constexpr std::int64_t kLongestPauseNs = 20'000'000;
  constexpr std::int64_t kLeastWorkNs = 300'000;
  const std::int64_t busy_ns = std::max<std::int64_t>(
      poll.cpu_ns - latest_.cpu_ns - (poll.end_ns - poll.start_ns), 0);
  if (count_ == 0 || busy_ns > kLeastWorkNs ||
      poll.start_ns - latest_.end_ns > kLongestPauseNs) {
    *this = {};
    start_ns_ = poll.start_ns;
  } else {
    busy_ns_ += busy_ns;
  }
  ++count_;
  latest_ = poll;
}

std::optional<std::int64_t> Polling::End(const Poll& last) {
  // This allows for a turn of a loop in Python, and for falling asleep.
  constexpr std::int64_t kTurnNs = 20'000;
  Add(last);
  const std::int64_t count = std::exchange(count_, 0);
  // After a single poll, the thread may have been blocked on anything.
  if (count < 3 || busy_ns_ > count * kTurnNs + (last.end_ns - start_ns_) / 4)
    return std::nullopt;
  return start_ns_;
}

}  // namespace tfprof::collector::exchanges
