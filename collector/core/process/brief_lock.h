#ifndef TFPROF_COLLECTOR_CORE_PROCESS_BRIEF_LOCK_H_
#define TFPROF_COLLECTOR_CORE_PROCESS_BRIEF_LOCK_H_

#include <atomic>
#include <chrono>
#include <thread>

namespace tfprof::collector {

// A mutex for a few instructions that run for each op. It wakes nobody, so its
// release is a plain store. That of std::mutex waits for all earlier stores,
// which is dear when another core has just read their memory.
class BriefLock {
 public:
  void lock() {
    while (!try_lock()) [[unlikely]] AwaitRelease();
  }
  bool try_lock() {
    return !is_taken_.exchange(true, std::memory_order_acquire);
  }
  void unlock() { is_taken_.store(false, std::memory_order_release); }

 private:
  // A holder that takes long has lost its core, perhaps to this thread.
  [[gnu::noinline]] void AwaitRelease() const {
    constexpr int kLooksBeforeSleep = 4096;
    for (int looks = 0; is_taken_.load(std::memory_order_relaxed);) {
      if (looks < kLooksBeforeSleep) {
        ++looks;
      } else {
        std::this_thread::sleep_for(std::chrono::microseconds(20));
      }
    }
  }

  std::atomic<bool> is_taken_ = false;
};

}  // namespace tfprof::collector

#endif  // TFPROF_COLLECTOR_CORE_PROCESS_BRIEF_LOCK_H_
