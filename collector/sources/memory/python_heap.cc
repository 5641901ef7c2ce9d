#include "collector/sources/memory/python_heap.h"

#include <cstddef>
#include <cstdint>
#include <utility>

#include "collector/core/output/any_thread_writer.h"
#include "collector/core/process/import_table.h"
#include "collector/core/process/loaded_libraries.h"
#include "collector/sources/memory/ledger.h"

namespace tfprof::collector::memory {
namespace {

constexpr std::int64_t kSampleBytes = 128 << 10;

// CPython's PyMemAllocatorEx. Objects of more than 512 bytes come from the raw
// domain, and smaller ones from arenas.
struct RawAllocator {
  static constexpr int kDomain = 0;

  void* context;
  void* (*allocate)(void*, std::size_t);
  void* (*allocate_zeros)(void*, std::size_t, std::size_t);
  void* (*resize)(void*, void*, std::size_t);
  void (*release)(void*, void*);
};

// CPython's PyObjectArenaAllocator.
struct ArenaAllocator {
  void* context;
  void* (*allocate)(void*, std::size_t);
  void (*release)(void*, void*, std::size_t);
};

// These are set once, before anything calls the functions below.
Ledger* ledger;
RawAllocator raw;
ArenaAllocator arenas;
int (*track)(unsigned, std::uintptr_t, std::size_t);
int (*untrack)(unsigned, std::uintptr_t);

bool IsRecording() {
  return AnyThreadWriter::RecordingWindow() != collector_protocol::kNoWindow;
}

void* Added(void* block, std::size_t size) {
  if (!IsRecording()) return block;
  const auto bytes = static_cast<std::int64_t>(size);
  if (block != nullptr) {
    ledger->Add({block, bytes});
  } else {
    ledger->Fail(bytes);
  }
  return block;
}

void Removed(void* block) {
  if (IsRecording()) ledger->Remove(block);
}

void (*get_raw)(int, RawAllocator*);
void (*set_raw)(int, RawAllocator*);
void (*get_arenas)(ArenaAllocator*);
void (*set_arenas)(ArenaAllocator*);

// True from when those are found until they are used.
bool can_follow_allocators = false;

bool FindAllocators() {
  return FindFunction(RTLD_DEFAULT, "PyMem_GetAllocator", get_raw) &&
         FindFunction(RTLD_DEFAULT, "PyMem_SetAllocator", set_raw) &&
         FindFunction(RTLD_DEFAULT, "PyObject_GetArenaAllocator", get_arenas) &&
         FindFunction(RTLD_DEFAULT, "PyObject_SetArenaAllocator", set_arenas);
}

// Other threads go on allocating while CPython copies our allocator. As it has
// the same context, any mix of the two works.
void FollowAllocators() {
  get_raw(RawAllocator::kDomain, &raw);
  get_arenas(&arenas);
  RawAllocator our_raw{raw.context,
                       [](void* context, std::size_t size) {
                         return Added(raw.allocate(context, size), size);
                       },
                       [](void* context, std::size_t count, std::size_t size) {
                         return Added(raw.allocate_zeros(context, count, size),
                                      count * size);
                       },
                       [](void* context, void* block, std::size_t size) {
                         Removed(block);
                         return Added(raw.resize(context, block, size), size);
                       },
                       [](void* context, void* block) {
                         Removed(block);
                         raw.release(context, block);
                       }};
  ArenaAllocator our_arenas{arenas.context,
                            [](void* context, std::size_t size) {
                              return Added(arenas.allocate(context, size),
                                           size);
                            },
                            [](void* context, void* block, std::size_t size) {
                              Removed(block);
                              arenas.release(context, block, size);
                            }};
  set_raw(RawAllocator::kDomain, &our_raw);
  set_arenas(&our_arenas);
}

// NOLINTBEGIN(performance-no-int-to-ptr): tracemalloc takes addresses so.
int Track(unsigned domain, std::uintptr_t address, std::size_t size) {
  // The block may have come from CPython's allocator.
  Removed(reinterpret_cast<void*>(address));
  if (address != 0) Added(reinterpret_cast<void*>(address), size);
  return track(domain, address, size);
}

int Untrack(unsigned domain, std::uintptr_t address) {
  Removed(reinterpret_cast<void*>(address));
  return untrack(domain, address);
}
// NOLINTEND(performance-no-int-to-ptr)

// NumPy tells tracemalloc of each array, whether or not that is tracing.
bool FollowNumPy() {
  void* numpy = OpenLoadedLibrary("_multiarray_umath");
  if (numpy == nullptr) return false;
  // Releases are redirected first, as they alone cannot look like a leak.
  if (FindFunction(RTLD_DEFAULT, "PyTraceMalloc_Track", track) &&
      FindFunction(RTLD_DEFAULT, "PyTraceMalloc_Untrack", untrack) &&
      RedirectCalls(numpy, "PyTraceMalloc_Untrack",
                    reinterpret_cast<void*>(Untrack)))
    RedirectCalls(numpy, "PyTraceMalloc_Track", reinterpret_cast<void*>(Track));
  return true;
}

}  // namespace

void FindPythonHeap() {
  static bool has_numpy = false;
  if (python::RuntimeOfThisProcess().status != PythonRuntime::Status::kKnown)
    return;
  if (ledger == nullptr) {
    ledger = Ledger::Named("Python and NumPy", kSampleBytes);
    if (ledger == nullptr) return;
    can_follow_allocators = FindAllocators();
  }
  has_numpy = has_numpy || FollowNumPy();
}

void FollowPythonHeap() {
  FindPythonHeap();
  if (std::exchange(can_follow_allocators, false)) FollowAllocators();
}

}  // namespace tfprof::collector::memory
