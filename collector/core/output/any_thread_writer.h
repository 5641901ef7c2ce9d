#ifndef TFPROF_COLLECTOR_CORE_OUTPUT_ANY_THREAD_WRITER_H_
#define TFPROF_COLLECTOR_CORE_OUTPUT_ANY_THREAD_WRITER_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>

#include "collector/core/output/ring_writer.h"
#include "collector/core/process/brief_lock.h"
#include "collector/core/process/per_thread.h"
#include "proto/layouts/collector_protocol.h"

namespace tfprof::collector {

// The ids under which different recorders know the calling thread.
ring::ThreadBody ThisThread();

// The way into the ring for callbacks on the job's own threads. A few writers
// are shared among all threads, as a chunk for each of hundreds of threads
// would use up the ring.
class AnyThreadWriter {
 public:
  // The writer is never destroyed, as callbacks come until the process ends.
  static AnyThreadWriter& Install(ring::View ring);
  // For a forked child, in which a thread that is gone may hold a lane's lock.
  static void Forget() {
    SetRecordingWindow(collector_protocol::kNoWindow);
    instance.store(nullptr);
  }

  // The window that is recording, or kNoWindow. This call is all that a
  // callback costs outside windows.
  static std::uint32_t RecordingWindow() {
    return recording_window.load(std::memory_order_acquire);
  }
  static void SetRecordingWindow(std::uint32_t window) {
    recording_window.store(window);
  }

  // Calls `use` with a RingWriter and the thread's track, unless the writer is
  // closed. A thread's first record in a window is preceded by its name.
  template <typename Use>
  static void Write(std::uint32_t window, Use use) noexcept {
    AnyThreadWriter* self = instance.load(std::memory_order_acquire);
    if (self == nullptr) return;
    Caller& caller = PerThread<Caller>();
    if (caller.number == 0) [[unlikely]]
      caller.number = ++callers;
    Lane& lane = self->lanes_[caller.number % self->lanes_.size()];
    const std::lock_guard lock(lane.mutex);
    if (!lane.writer) return;
    if (caller.announced_in != window) Announce(window, caller, *lane.writer);
    use(*lane.writer, caller.thread_id);
  }

  // Must be called before the ring goes away.
  void Close();

 private:
  struct alignas(ring::kCacheLineBytes) Lane {
    BriefLock mutex;
    std::optional<RingWriter> writer;
  };
  struct Caller {
    std::uint32_t number = 0;  // 0 until the thread has written.
    std::uint32_t announced_in = collector_protocol::kNoWindow;
    std::uint64_t thread_id = 0;
  };

  static void Announce(std::uint32_t window, Caller& caller,
                       RingWriter& writer) noexcept;

  static inline std::atomic<AnyThreadWriter*> instance = nullptr;
  static inline std::atomic<std::uint32_t> recording_window =
      collector_protocol::kNoWindow;
  static inline std::atomic<std::uint32_t> callers = 0;
  std::array<Lane, 4> lanes_;
};

}  // namespace tfprof::collector

#endif  // TFPROF_COLLECTOR_CORE_OUTPUT_ANY_THREAD_WRITER_H_
