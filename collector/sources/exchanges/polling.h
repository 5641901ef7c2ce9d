#ifndef TFPROF_COLLECTOR_SOURCES_EXCHANGES_POLLING_H_
#define TFPROF_COLLECTOR_SOURCES_EXCHANGES_POLLING_H_

#include <cstdint>
#include <optional>

namespace tfprof::collector::exchanges {

// Tells whether a thread waits for a message by asking for it again and again.
// A thread that works between two such polls does not wait.
class Polling {
 public:
  struct Poll {
    // These two are wall times.
    std::int64_t start_ns = 0;
    std::int64_t end_ns = 0;
    // The thread's CPU time at the end.
    std::int64_t cpu_ns = 0;
  };

  bool is_under_way() const { return count_ > 0; }
  // For a call that has found nothing.
  void Add(const Poll& poll);
  // For the call that ends the polling. Returns when the wait began, if the
  // polls were one.
  std::optional<std::int64_t> End(const Poll& last);
  void Forget() { count_ = 0; }

 private:
  std::int64_t count_ = 0;
  std::int64_t start_ns_ = 0;
  // The CPU time that the thread has used between the polls.
  std::int64_t busy_ns_ = 0;
  Poll latest_;
};

}  // namespace tfprof::collector::exchanges

#endif  // TFPROF_COLLECTOR_SOURCES_EXCHANGES_POLLING_H_
