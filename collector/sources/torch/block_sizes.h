#ifndef TFPROF_COLLECTOR_SOURCES_TORCH_BLOCK_SIZES_H_
#define TFPROF_COLLECTOR_SOURCES_TORCH_BLOCK_SIZES_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace tfprof::collector::torch {

// The sizes of living blocks, by address. Each tensor passes through here
// twice, so this is a flat table that allocates only to grow.
class BlockSizes {
 public:
  struct Entry {
    std::int64_t bytes : 63 = 0;
    bool is_in_ledger : 1 = false;
  };

  // `block` is not null.
  void Put(const void* block, Entry entry) {
    if (2 * count_ >= slots_.size()) Grow();
    Slot& slot = slots_[PlaceOf(block)];
    if (slot.block == nullptr) ++count_;
    slot = {block, entry};
  }

  // Forgets the block. One that was unknown has 0 bytes.
  Entry Take(const void* block) {
    if (count_ == 0) return {};
    std::size_t hole = PlaceOf(block);
    if (slots_[hole].block == nullptr) return {};
    const Entry entry = slots_[hole].entry;
    // A search ends at a free slot, so those that had to pass this one move up.
    for (std::size_t next = Wrap(hole + 1); slots_[next].block != nullptr;
         next = Wrap(next + 1)) {
      if (Wrap(next - HomeOf(slots_[next].block)) >= Wrap(next - hole))
        slots_[std::exchange(hole, next)] = slots_[next];
    }
    slots_[hole] = {};
    --count_;
    return entry;
  }

 private:
  struct Slot {
    const void* block = nullptr;
    Entry entry;
  };

  std::size_t Wrap(std::size_t place) const {
    return place & (slots_.size() - 1);
  }
  std::size_t HomeOf(const void* block) const {
    constexpr std::uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
    return Wrap(reinterpret_cast<std::uintptr_t>(block) * kGoldenRatio >> 32);
  }
  // The block's own slot, or the free one that it would get.
  std::size_t PlaceOf(const void* block) const {
    std::size_t place = HomeOf(block);
    while (slots_[place].block != nullptr && slots_[place].block != block)
      place = Wrap(place + 1);
    return place;
  }

  void Grow() {
    constexpr std::size_t kFewestSlots = 256;
    std::vector<Slot> others(std::max(2 * slots_.size(), kFewestSlots));
    slots_.swap(others);
    for (const Slot& each : others) {
      if (each.block != nullptr) slots_[PlaceOf(each.block)] = each;
    }
  }

  std::vector<Slot> slots_;  // As many as a power of two, and half are free.
  std::size_t count_ = 0;
};

}  // namespace tfprof::collector::torch

#endif  // TFPROF_COLLECTOR_SOURCES_TORCH_BLOCK_SIZES_H_
