#include "collector/sources/torch/memory.h"

#include <malloc.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <new>
#include <span>
#include <string>

#include "base/os/clocks.h"
#include "collector/c_api.h"
#include "collector/core/output/any_thread_writer.h"
#include "collector/core/output/name_table.h"
#include "collector/core/process/brief_lock.h"
#include "collector/core/process/import_table.h"
#include "collector/core/process/loaded_libraries.h"
#include "collector/core/process/no_throw.h"
#include "collector/sources/memory/ledger.h"
#include "collector/sources/torch/block_sizes.h"
#include "collector/sources/torch/memory_totals.h"
#include "collector/sources/torch/op_stack.h"
#include "proto/layouts/ring_torch_records.h"

namespace tfprof::collector::torch {
namespace {

using collector_protocol::kNoWindow;
using memory::Ledger;

constexpr const char* kAllocate = "_ZN3c109alloc_cpuEm";
constexpr const char* kFree = "_ZN3c108free_cpuEPv";
// The totals were signed before release 2.0, which changes only the name.
constexpr std::array kReports = {
    "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE",
    "_ZN3c1027reportMemoryUsageToProfilerEPvlllNS_6DeviceE"};
constexpr std::array kFailureReports = {
    "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE",
    "_ZN3c1027reportOutOfMemoryToProfilerElllNS_6DeviceE"};
constexpr int kCpu = ring::TorchMemoryBody::kCpu;

struct Device {
  std::int8_t type;
  std::int8_t index;
};

void* (*allocate)(std::size_t);
void (*release)(void*);
void (*report)(void*, std::int64_t, std::size_t, std::size_t, Device);
void (*report_failure)(std::int64_t, std::size_t, std::size_t, Device);

// Asks the allocator for the size of a block from before the window. Null if
// that allocator is unknown.
std::size_t (*usable_size)(void*);

// By the GPU's index.
std::array<std::atomic<std::int64_t>, 256> gpu_peak_bytes;

// Only used while recording, so never in a forked child. Never destroyed.
struct CpuMemory {
  static CpuMemory& Get() {
    static auto* const kMemory = new CpuMemory;
    return *kMemory;
  }

  BriefLock mutex;
  BlockSizes sizes;  // Of this window's blocks.
  std::int64_t allocated_bytes = 0;
  std::int64_t peak_bytes = 0;
};

// The holder of what the autograd engine's own threads allocate.
const std::string* backward_pass;

// The light level writes only each step's totals. It looks for the lines of few
// blocks, unless those totals grow.
std::atomic<bool> keeps_only_totals = false;
constexpr std::int64_t kLightSampleBytes = 8 << 20;
// Most blocks are smaller, and hold little unless the total grows.
constexpr std::int64_t kLeastFollowedBytes = 512 << 10;
std::atomic<bool> is_cpu_growing = false;
// The sum of the CPU's changes in this window, and the least that it has been.
std::atomic<std::int64_t> light_cpu_bytes = 0;
std::int64_t least_light_cpu_bytes = 0;

struct Allocator {
  std::atomic<Ledger*> ledger;
  MemoryTotals totals;
  std::atomic<std::int64_t> reserved_bytes;
};
// The CPU's comes first, and then each GPU's.
constinit std::array<Allocator, 257> allocators{};
std::atomic<int> allocators_in_use = 0;

// Null if no memory was to be had.
Ledger* LedgerOf(int gpu) {
  constexpr std::int64_t kSampleBytes = 16 << 10;
  std::atomic<Ledger*>& ledger = allocators[gpu - kCpu].ledger;
  if (Ledger* known = ledger.load()) return known;
  Ledger* const added = NoThrow([&] {
    return Ledger::Named(
        gpu == kCpu ? "torch cpu" : "torch cuda:" + std::to_string(gpu),
        kSampleBytes);
  });
  if (added != nullptr && keeps_only_totals) added->Thin(kLightSampleBytes);
  int count = allocators_in_use;
  while (count <= gpu - kCpu &&
         !allocators_in_use.compare_exchange_weak(count, gpu - kCpu + 1)) {
  }
  return ledger = added;
}

// `bytes` is not positive for a release. Returns whether the ledger now has the
// block.
bool NoteHolder(std::uint32_t window, int gpu, void* block, std::int64_t bytes,
                std::int64_t total_bytes = 0) {
  Ledger* ledger = LedgerOf(gpu);
  if (ledger == nullptr) return false;
  if (bytes <= 0) {
    ledger->Remove(block);
    return false;
  }
  const OpStack::Frame& frame = OpStack::OfThisThread(window).top();
  return ledger->Add(
      {block, bytes, frame.module, frame.is_backward ? backward_pass : nullptr},
      total_bytes);
}

void NoteFailure(int gpu, std::int64_t bytes) {
  if (AnyThreadWriter::RecordingWindow() == kNoWindow) return;
  if (Ledger* ledger = LedgerOf(gpu)) ledger->Fail(bytes);
}

void Write(std::uint32_t window, ring::TorchMemoryBody body) {
  AnyThreadWriter::Write(window, [&](RingWriter& writer, std::uint64_t thread) {
    body.track = thread;
    writer.Write(window, body, OpStack::OfThisThread(window).op_name());
  });
}

void AddToCpuTotals(std::uint32_t window, void* block, bool is_new) {
  auto bytes = static_cast<std::int64_t>(usable_size(block));
  const bool is_followed = bytes >= kLeastFollowedBytes || is_cpu_growing ||
                           allocators[0].ledger == nullptr;
  if (!is_new) bytes = -bytes;
  if (is_followed) NoteHolder(window, kCpu, block, bytes);
  allocators[0].totals.Note(
      light_cpu_bytes.fetch_add(bytes, std::memory_order_relaxed) + bytes);
}

// A `size` of 0 means a release.
void NoteCpu(void* block, std::int64_t size) noexcept try {
  const std::uint32_t window = AnyThreadWriter::RecordingWindow();
  if (window == kNoWindow || block == nullptr) return;
  if (keeps_only_totals && usable_size != nullptr)
    return AddToCpuTotals(window, block, size > 0);
  bool is_in_ledger = size > 0 && NoteHolder(window, kCpu, block, size);
  CpuMemory& memory = CpuMemory::Get();
  std::unique_lock lock(memory.mutex);
  if (size > 0) {
    memory.sizes.Put(block, {size, is_in_ledger});
  } else if (const BlockSizes::Entry known = memory.sizes.Take(block);
             known.bytes != 0) {
    size = -known.bytes;
    is_in_ledger = known.is_in_ledger;
  } else {
    // The ledger may have adopted it.
    is_in_ledger = true;
    if (usable_size != nullptr)
      size = -static_cast<std::int64_t>(usable_size(block));
  }
  memory.allocated_bytes =
      std::max<std::int64_t>(memory.allocated_bytes + size, 0);
  memory.peak_bytes = std::max(memory.peak_bytes, memory.allocated_bytes);
  const ring::TorchMemoryBody body{
      .time_ns = WallNs(),
      .gpu = usable_size != nullptr ? ring::TorchMemoryBody::kCpu
                                    : ring::TorchMemoryBody::kCpuNewBlocks,
      .address = reinterpret_cast<std::uintptr_t>(block),
      .bytes = size,
      .allocated_bytes = memory.allocated_bytes,
      .peak_bytes = memory.peak_bytes};
  lock.unlock();
  if (size <= 0 && is_in_ledger) NoteHolder(window, kCpu, block, size);
  if (size != 0) Write(window, body);
} catch (const std::bad_alloc&) {
  // The block stays unknown, as if it were older than the window.
}

void* Allocate(std::size_t bytes) {
  void* block = allocate(bytes);
  if (bytes > 0) NoteCpu(block, static_cast<std::int64_t>(bytes));
  return block;
}

void Release(void* block) {
  NoteCpu(block, 0);
  release(block);
}

void ReportGpu(void* block, std::int64_t bytes, std::size_t allocated,
               std::size_t reserved, Device device) {
  report(block, bytes, allocated, reserved, device);
  const std::uint32_t window = AnyThreadWriter::RecordingWindow();
  if (window == kNoWindow) return;
  // Each GPU's allocator calls this function under its own lock.
  const auto gpu = static_cast<std::uint8_t>(device.index);
  const std::int64_t peak = std::max(gpu_peak_bytes[gpu].load(),
                                     static_cast<std::int64_t>(allocated));
  gpu_peak_bytes[gpu].store(peak);
  NoteHolder(window, gpu, block, bytes, static_cast<std::int64_t>(allocated));
  if (keeps_only_totals) {
    Allocator& allocator = allocators[gpu - kCpu];
    allocator.reserved_bytes.store(static_cast<std::int64_t>(reserved),
                                   std::memory_order_relaxed);
    return allocator.totals.Note(static_cast<std::int64_t>(allocated));
  }
  Write(window, {.time_ns = WallNs(),
                 .gpu = gpu,
                 .address = reinterpret_cast<std::uintptr_t>(block),
                 .bytes = bytes,
                 .allocated_bytes = static_cast<std::int64_t>(allocated),
                 .reserved_bytes = static_cast<std::int64_t>(reserved),
                 .peak_bytes = peak});
}

void ReportGpuFailure(std::int64_t bytes, std::size_t allocated,
                      std::size_t reserved, Device device) {
  report_failure(bytes, allocated, reserved, device);
  NoteFailure(static_cast<std::uint8_t>(device.index), bytes);
}

// PyTorch's exception cannot be caught here, as we have another C++ runtime.
int AllocateOrFail(void** block, std::size_t alignment, std::size_t bytes) {
  const int error = posix_memalign(block, alignment, bytes);
  if (error != 0) NoteFailure(kCpu, static_cast<std::int64_t>(bytes));
  return error;
}

thread_local void* latest_aligned_block = nullptr;

int AllocateAligned(void** block, std::size_t alignment, std::size_t bytes) {
  const int error = posix_memalign(block, alignment, bytes);
  if (error == 0) latest_aligned_block = *block;
  return error;
}

// Some builds take their blocks from mimalloc, and asking the C library about
// one of those could crash. So a trial shows whose blocks they are.
void FindUsableSize(void* core) {
  if (RedirectCalls(core, "posix_memalign",
                    reinterpret_cast<void*>(AllocateAligned))) {
    void* block = allocate(1);
    const bool is_from_malloc = block == latest_aligned_block;
    release(block);
    RedirectCalls(core, "posix_memalign",
                  reinterpret_cast<void*>(AllocateOrFail));
    if (is_from_malloc) {
      usable_size = malloc_usable_size;
      return;
    }
  }
  FindFunction(core, "mi_usable_size", usable_size);
}

}  // namespace

bool FollowMemory() {
  void* core = OpenLoadedLibrary("libc10.so");
  if (core == nullptr) return false;
  backward_pass = KeepName("name=the backward pass");
  for (const char* name : {"libc10_cuda.so", "libc10_hip.so"}) {
    void* gpu = OpenLoadedLibrary(name);
    for (const char* symbol : kReports) {
      // A symbol that is missing must not clear the one that was found.
      if (gpu != nullptr && dlsym(core, symbol) != nullptr &&
          FindFunction(core, symbol, report))
        RedirectCalls(gpu, symbol, reinterpret_cast<void*>(ReportGpu));
    }
    for (const char* symbol : kFailureReports) {
      if (gpu != nullptr && dlsym(core, symbol) != nullptr &&
          FindFunction(core, symbol, report_failure))
        RedirectCalls(gpu, symbol, reinterpret_cast<void*>(ReportGpuFailure));
    }
  }
  if (!FindFunction(core, kAllocate, allocate) ||
      !FindFunction(core, kFree, release))
    return false;
  FindUsableSize(core);
  // Releases are redirected first, as they alone cannot look like a leak.
  return RedirectCalls(core, kFree, reinterpret_cast<void*>(Release)) &&
         RedirectCalls(core, kAllocate, reinterpret_cast<void*>(Allocate));
}

void WriteMemoryTotals(std::uint32_t window) {
  if (!keeps_only_totals) return;
  for (int index = 0; index < allocators_in_use; ++index) {
    Allocator& allocator = allocators[index];
    const auto [least, most, is_growing] = allocator.totals.EndStep();
    if (Ledger* ledger = allocator.ledger)
      ledger->Thin(is_growing ? 0 : kLightSampleBytes);
    if (index == 0) is_cpu_growing = is_growing;
    if (least.time_ns == 0 || most.time_ns == 0) continue;
    const int gpu = index + kCpu;
    // As at other levels, the CPU's total is the rise over its least.
    if (gpu == kCpu)
      least_light_cpu_bytes = std::min(least_light_cpu_bytes, least.bytes);
    const std::int64_t base = gpu == kCpu ? least_light_cpu_bytes : 0;
    for (const auto [bytes, time_ns] : {least, most}) {
      Write(window, {.time_ns = time_ns,
                     .gpu = gpu,
                     .allocated_bytes = bytes - base,
                     .reserved_bytes = allocator.reserved_bytes,
                     .peak_bytes = gpu == kCpu ? most.bytes - base
                                               : gpu_peak_bytes[gpu].load()});
    }
  }
}

void RestartMemoryCounts(bool only_totals) {
  keeps_only_totals = only_totals;
  is_cpu_growing = false;
  light_cpu_bytes = least_light_cpu_bytes = 0;
  for (Allocator& each : std::span(allocators).first(allocators_in_use)) {
    each.totals.Restart();
    if (Ledger* ledger = each.ledger)
      ledger->Thin(only_totals ? kLightSampleBytes : 0);
  }
  for (std::atomic<std::int64_t>& peak : gpu_peak_bytes) peak.store(0);
  CpuMemory& memory = CpuMemory::Get();
  const std::lock_guard lock(memory.mutex);
  memory.sizes = {};
  memory.allocated_bytes = memory.peak_bytes = 0;
}

}  // namespace tfprof::collector::torch

namespace tfprof::collector {

void tfprof_adopt_torch_block(int gpu, const void* block, std::int64_t bytes,
                              const void* holder, const void* layer) noexcept {
  if (AnyThreadWriter::RecordingWindow() == collector_protocol::kNoWindow ||
      gpu < torch::kCpu || gpu > UINT8_MAX)
    return;
  if (auto* ledger = torch::LedgerOf(gpu)) {
    ledger->Adopt({block, bytes, static_cast<const std::string*>(layer),
                   static_cast<const std::string*>(holder)});
  }
}

}  // namespace tfprof::collector
