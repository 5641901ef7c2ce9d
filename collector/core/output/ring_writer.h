#ifndef TFPROF_COLLECTOR_CORE_OUTPUT_RING_WRITER_H_
#define TFPROF_COLLECTOR_CORE_OUTPUT_RING_WRITER_H_

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "proto/layouts/ring_layout.h"

namespace tfprof::collector {

// One thread's way into the ring, which never blocks or allocates.
class RingWriter {
 public:
  enum class Priority { kNormal, kMayUseReserve };

  explicit RingWriter(ring::View ring, Priority priority = Priority::kNormal);
  RingWriter(const RingWriter&) = delete;
  RingWriter& operator=(const RingWriter&) = delete;
  ~RingWriter() { Seal(); }

  // The record's text is `text` and then `more`, which is short. Returns false
  // if the ring is full.
  template <typename Body>
  bool TryWrite(std::uint32_t window, const Body& body,
                std::string_view text = "",
                std::string_view more = "") noexcept {
    if (text.size() > ring::kMaxTextBytes) [[unlikely]] {
      text.remove_suffix(text.size() - ring::kMaxTextBytes);
    }
    const std::size_t text_bytes = text.size() + more.size();
    const std::size_t bytes = ring::RecordBytes(sizeof body, text_bytes);
    if (used_ + bytes > ring::kChunkBytes && !NextChunk()) [[unlikely]] {
      return false;
    }
    const ring::RecordHeader header{
        Body::kKind, static_cast<std::uint16_t>(text_bytes), window};
    char* record = data_ + used_;
    // The agent's core was the last to use this memory.
    __builtin_prefetch(data_ + (used_ + kAheadBytes) % ring::kChunkBytes, 1);
    std::memcpy(record, &header, sizeof header);
    std::memcpy(record + sizeof header, &body, sizeof body);
    char* const text_start = record + sizeof header + sizeof body;
    // GCC would turn a memcpy of bounded size into a slow string instruction.
    std::copy(more.begin(), more.end(),
              std::copy(text.begin(), text.end(), text_start));
    used_ += bytes;
    chunk_->committed.store(static_cast<std::uint32_t>(used_),
                            std::memory_order_release);
    return true;
  }

  // Counts the record as lost if the ring is full.
  template <typename Body>
  void Write(std::uint32_t window, const Body& body, std::string_view text = "",
             std::string_view more = "") noexcept {
    if (!TryWrite(window, body, text, more)) [[unlikely]] {
      losses(window).ring_full.fetch_add(1, std::memory_order_relaxed);
    }
  }

  // Records how wall time relates to raw time just now.
  // Returns the wall time in that pair.
  std::int64_t WriteClockPair(std::uint32_t window) noexcept;

  ring::Header& header() const { return ring_.header(); }
  ring::LossCounters& losses(std::uint32_t window) const {
    return ring_.losses(window);
  }

 private:
  static constexpr std::size_t kAheadBytes = 512;

  bool NextChunk() noexcept;
  void Seal() noexcept;

  const ring::View ring_;
  const std::size_t usable_chunks_;
  ring::ChunkState* chunk_ = nullptr;
  char* data_ = nullptr;
  std::size_t used_ =
      ring::kChunkBytes;  // Having no chunk looks like a full one.
};

}  // namespace tfprof::collector

#endif  // TFPROF_COLLECTOR_CORE_OUTPUT_RING_WRITER_H_
