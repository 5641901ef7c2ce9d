#include "collector/core/output/ring_writer.h"

#include "base/os/clocks.h"

namespace tfprof::collector {

RingWriter::RingWriter(ring::View ring, Priority priority)
    : ring_(ring),
      usable_chunks_(ring.chunk_count() - (priority == Priority::kNormal
                                               ? ring::kReservedChunks
                                               : 0)) {}

std::int64_t RingWriter::WriteClockPair(std::uint32_t window) noexcept {
  const ClockPair now = ReadClockPair();
  TryWrite(window, ring::ClockPairBody{now.wall_ns, now.raw_ns, now.error_ns});
  return now.wall_ns;
}

bool RingWriter::NextChunk() noexcept {
  Seal();
  // The search begins at the first chunk, as untouched pages take no memory.
  for (std::size_t index = 0; index < usable_chunks_; ++index) {
    ring::ChunkState& chunk = ring_.state(index);
    ring::Ownership expected = ring::Ownership::kFree;
    if (chunk.state.load(std::memory_order_relaxed) == expected &&
        chunk.state.compare_exchange_strong(expected, ring::Ownership::kOwned,
                                            std::memory_order_acquire)) {
      chunk_ = &chunk;
      data_ = ring_.data(index);
      used_ = 0;
      return true;
    }
  }
  return false;
}

void RingWriter::Seal() noexcept {
  if (chunk_ == nullptr) return;
  chunk_->state.store(ring::Ownership::kSealed, std::memory_order_release);
  chunk_ = nullptr;
  used_ = ring::kChunkBytes;
}

}  // namespace tfprof::collector
