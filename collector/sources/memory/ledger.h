#ifndef TFPROF_COLLECTOR_SOURCES_MEMORY_LEDGER_H_
#define TFPROF_COLLECTOR_SOURCES_MEMORY_LEDGER_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include "collector/sources/memory/holdings.h"
#include "collector/sources/memory/own_lines.h"

namespace tfprof::collector::memory {

// Knows which line and layer has allocated each block of one allocator, and
// writes the notes on them. Thread-safe. It may only be used while a window is
// recording.
class Ledger {
 public:
  // The texts are from KeepName, or null.
  struct Block {
    const void* address;
    std::int64_t bytes;
    const std::string* layer = nullptr;
    // The holder, unless the thread is at a line of the user's.
    const std::string* holder = nullptr;
  };

  // Only one from Named gets its notes written.
  Ledger(std::string_view allocator, std::int64_t sample_bytes);

  // A block below `sample_bytes` is followed by chance, and then stands for
  // that many. No ledger is ever destroyed. Null if no memory was to be had.
  static Ledger* Named(std::string_view allocator,
                       std::int64_t sample_bytes) noexcept;
  static void ForEach(const std::function<void(Ledger&)>& use);

  // Follows fewer blocks, as if `sample_bytes` had been given, or with 0 the
  // usual ones again. So few cannot tell which line grows.
  void Thin(std::int64_t sample_bytes) { thin_bytes_ = sample_bytes; }

  // `total_bytes` is the allocator's own count afterwards, if it has one.
  // Returns false if the block needs no Remove.
  bool Add(Block block, std::int64_t total_bytes = 0) noexcept;
  // For a block from before the window, whose holder the caller knows.
  void Adopt(const Block& block) noexcept;
  // Costs next to nothing for a block that is not followed.
  void Remove(const void* address) noexcept;
  // The calling thread has asked for so many bytes in vain.
  void Fail(std::int64_t bytes) noexcept;
  // For memory that is counted now and then, and not block by block.
  void Replace(std::span<const void* const> lines,
               std::span<const std::int64_t> bytes);

  // Releases outside windows are not seen, so each window starts afresh.
  void Restart();
  // A forked child can become a rank, and lacks the thread that held the lock.
  void RecoverFromFork();
  void EndStep();
  void NotePeak(std::uint32_t window);
  void NoteFailure();

 private:
  struct Entry {
    std::int64_t bytes;
    Holdings::Holder* line;
    Holdings::Holder* layer;
  };

  Holdings& holdings();
  std::atomic<std::uint32_t>& CountFor(const void* address);
  void Insert(const Block& block, const std::string* line);

  const std::string allocator_;
  const std::int64_t sample_bytes_;
  std::atomic<std::int64_t> thin_bytes_ = 0;
  Ledger* next_ = nullptr;
  // How many blocks have an address with each hash. Reading needs no lock.
  std::array<std::atomic<std::uint32_t>, 1 << 14> counts_{};

  std::mutex mutex_;
  OwnLines lines_;
  std::optional<Holdings> holdings_;  // Empty until this window has used it.
  std::unordered_map<const void*, Entry> blocks_;
  bool has_failed_in_step_ = false;
  // True if Replace ends its steps.
  bool is_counted_ = false;
};

}  // namespace tfprof::collector::memory

#endif  // TFPROF_COLLECTOR_SOURCES_MEMORY_LEDGER_H_
