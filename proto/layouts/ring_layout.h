// The shared memory between a training process and its agent.
//
//   | Header | ChunkState x N | chunk 0 | chunk 1 | ... | chunk N-1 |
//
// The agent creates and owns it, so it can be read after the process has died.
// Each writing thread owns one chunk at a time and appends records to it. A
// record never spans chunks, and carries all that is needed to place it, so the
// order in which chunks are read does not matter.
//
//   kFree --writer, CAS (acquire)--> kOwned --writer (release)--> kSealed
//     ^------------------------agent (release)----------------------'
//
// A writer publishes each record by storing `committed` (release). The agent
// loads `state` and then `committed` (both acquire), reads up to there even in
// an owned chunk, and frees a chunk that it saw sealed. It trusts nothing in
// this memory: it copies a size, then checks it.

#ifndef TFPROF_PROTO_LAYOUTS_RING_LAYOUT_H_
#define TFPROF_PROTO_LAYOUTS_RING_LAYOUT_H_

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "proto/layouts/event_kind.h"
#include "proto/layouts/pause_spacing.h"

namespace tfprof::ring {

inline constexpr std::size_t kChunkBytes = std::size_t{64} << 10;
inline constexpr std::size_t kRecordAlignment = 8;
// Longer texts are cut.
inline constexpr std::size_t kMaxTextBytes = std::size_t{32} << 10;
// The last chunks take only step marks, so that a flood of ops cannot cost a
// profile its steps.
inline constexpr std::size_t kReservedChunks = 2;
// POWER9's cache line, which is a multiple of x86's.
inline constexpr std::size_t kCacheLineBytes = 128;

// Two windows can be open at once, so what is counted for each has a slot. The
// planned, live and background windows each number their own from another base,
// and so have slots of their own.
inline constexpr std::size_t kPlannedSlots = 1024;
inline constexpr std::size_t kOtherSlots = 128;
inline constexpr std::size_t kWindowSlots = kPlannedSlots + 2 * kOtherSlots;
constexpr std::size_t SlotOf(std::uint32_t window) {
  const std::uint32_t series = window >> 29;
  if (series == 0) return window % kPlannedSlots;
  return kPlannedSlots + (series == 1 ? 0 : kOtherSlots) + window % kOtherSlots;
}

struct LossCounters {
  std::atomic<std::uint64_t> ring_full;
  // The framework delivered the end of an event but not its start.
  std::atomic<std::uint64_t> unpaired;
  // CUPTI had no room for a record, gave it no usable times, or damaged it.
  std::atomic<std::uint64_t> gpu_dropped;
  std::atomic<std::uint64_t> gpu_unmeasured;
  std::atomic<std::uint64_t> gpu_unreadable;
};

// The latest entries of a list that only grows, with one writer. It fills in an
// entry and then stores `count` (release), which the reader loads (acquire). A
// reader that is far behind skips what may be overwritten while it reads.
template <typename Entry, std::size_t kSlots>
class RecentEntries {
 public:
  void Append(const Entry& entry) {
    const std::uint64_t count = count_.load(std::memory_order_relaxed);
    const auto words = std::bit_cast<std::array<std::uint64_t, kWords>>(entry);
    for (std::size_t i = 0; i < kWords; ++i)
      slots_[count % kSlots][i].store(words[i], std::memory_order_relaxed);
    count_.store(count + 1, std::memory_order_release);
  }

  // Passes on those from `next` on, and moves that to the end.
  template <typename Use>
  void Read(std::uint64_t& next, Use use) const {
    const std::uint64_t count = count_.load(std::memory_order_acquire);
    if (count - next > kSlots / 2) next = count - kSlots / 2;
    for (; next != count; ++next) {
      std::array<std::uint64_t, kWords> words{};
      for (std::size_t i = 0; i < kWords; ++i)
        words[i] = slots_[next % kSlots][i].load(std::memory_order_relaxed);
      use(std::bit_cast<Entry>(words));
    }
  }

 private:
  static constexpr std::size_t kWords = sizeof(Entry) / sizeof(std::uint64_t);
  std::atomic<std::uint64_t> count_;
  std::array<std::array<std::atomic<std::uint64_t>, kWords>, kSlots> slots_;
};

// Of every execution, also outside windows.
struct StepTime {
  std::uint64_t last_step;
  std::uint64_t duration_ns;
  std::uint32_t steps;
  // The step has a known reason to be slow, such as the start of an epoch.
  std::uint32_t is_excused;
};

struct LiveWindow {
  std::uint32_t id;
  std::uint32_t is_by_time;
  std::uint64_t first;
  std::uint64_t last;
};

struct alignas(kCacheLineBytes) Header {
  std::atomic<std::uint64_t> steps_done;
  // By this host's raw clock, for windows by time. The agent sets it once the
  // clocks are aligned, and keeps it up to date. 0 until then.
  std::atomic<std::int64_t> job_start_raw_ns;
  // The id of the thread that trains, as the process numbers its threads.
  std::atomic<std::uint64_t> training_thread;
  // What that thread is doing instead, and a count of its signs of progress.
  std::atomic<AsideKind> aside;
  std::atomic<std::uint32_t> aside_progress;
  // Writers add, and the agent exchanges with zero.
  std::array<LossCounters, kWindowSlots> losses;
  // CUPTI may still hold GPU work of this step and later ones. 0 while it does
  // not trace. It is stored after the records of earlier steps.
  std::atomic<std::uint64_t> gpu_awaited_step;
  // The agent changes it to ask for the process's stacks.
  std::atomic<std::uint32_t> stack_round;
  // The agent counts the profiles that it has left in the script's folders.
  std::atomic<std::uint32_t> script_runs_written;
  RecentEntries<LiveWindow, 256> live_windows;  // From the agent.
  RecentEntries<StepTime, 8192> step_times;     // To the agent.
};

enum class Ownership : std::uint32_t { kFree, kOwned, kSealed };

struct alignas(kCacheLineBytes) ChunkState {
  std::atomic<Ownership> state;
  std::atomic<std::uint32_t> committed;
};

static_assert(std::atomic<std::uint64_t>::is_always_lock_free &&
              std::atomic<Ownership>::is_always_lock_free);

enum class RecordKind : std::uint16_t {
  kEvent = 1,
  kTypedEvent,
  kTrackName,
  kStep,
  kClockPair,
  kThread,
  kRange,
  kStepEnd,
  // ring_gpu_records.h has these.
  kGpu,
  kCudaCall,
  kOutsideCall,
  kLaunchLabel,
  kKernel,
  kTransfer,
  kUnmeasured,
  // ring_torch_records.h has these.
  kTorchOp,
  kTorchMemory,
  kAside,
  kAwaitedWork,
};

// Followed by the kind's body, `text_bytes` of text, and padding.
struct RecordHeader {
  RecordKind kind;
  std::uint16_t text_bytes;
  std::uint32_t window;
};

// An event of TensorFlow's or XLA's recorder, which has no kinds. The text is
// `name` or `name#key=value,...#`. Times are wall time.
struct EventBody {
  static constexpr RecordKind kKind = RecordKind::kEvent;
  std::uint64_t track;
  std::int64_t start_ns;
  std::int64_t end_ns;
};

// An event of a source that knows what the event is. The text is as above.
struct TypedEventBody {
  static constexpr RecordKind kKind = RecordKind::kTypedEvent;
  std::uint64_t track;
  std::int64_t start_ns;
  std::int64_t end_ns;
  EventKind kind;
  std::uint32_t padding = 0;
};

// The text is the name of a thread.
struct TrackNameBody {
  static constexpr RecordKind kKind = RecordKind::kTrackName;
  std::uint64_t track;
};

// With a count of 0, it is all the time for which the window was open.
struct StepBody {
  static constexpr RecordKind kKind = RecordKind::kStep;
  std::uint64_t first;
  std::uint64_t count;
  std::int64_t start_ns;
  std::int64_t end_ns;
  // Frameworks identify a thread by either of these.
  std::uint64_t thread_hash;
  std::uint64_t thread_id;
  // The trainer's own number for step `first`, or 0 if it has none.
  std::uint64_t trainer_step = 0;
  PauseSpacing spacing = {};
  std::uint32_t padding = 0;
};

struct AsideBody {
  static constexpr RecordKind kKind = RecordKind::kAside;
  std::int64_t start_ns;
  std::int64_t end_ns;
  AsideKind kind;
  std::uint32_t padding = 0;
};

// tfprof has waited until then for the work that the steps so far had queued.
struct AwaitedWorkBody {
  static constexpr RecordKind kKind = RecordKind::kAwaitedWork;
  std::int64_t done_ns;
};

// The step that starts with `first` ends later than its StepBody says.
struct StepEndBody {
  static constexpr RecordKind kKind = RecordKind::kStepEnd;
  std::uint64_t first;
  std::int64_t end_ns;
};

struct ClockPairBody {
  static constexpr RecordKind kKind = RecordKind::kClockPair;
  std::int64_t wall_ns;
  std::int64_t raw_ns;
  std::int64_t error_ns;
};

// The keys under which different recorders know one thread. The text is its
// name.
struct ThreadBody {
  static constexpr RecordKind kKind = RecordKind::kThread;
  std::uint64_t id;
  std::uint64_t hash;
  std::uint64_t pthread;
};

// An NVTX range. The text is its domain, which may be empty, and then its name.
struct RangeBody {
  static constexpr RecordKind kKind = RecordKind::kRange;
  std::uint64_t track;
  std::int64_t start_ns;
  std::int64_t end_ns;
  std::uint64_t domain_bytes;
};

// Tracks that are no thread. Linux gives no thread an id this high.
enum class OwnTrack : std::uint64_t {
  kFreeRanges = std::uint64_t{1} << 40,
  kSynchronisation,
  kAllocations,
  kCuptiOverhead,
  kAsyncOps,
  kTensorFlowMemory,
};

template <typename T>
inline constexpr bool kIsPacked = std::has_unique_object_representations_v<T> &&
                                  sizeof(T) % kRecordAlignment == 0;
static_assert(kIsPacked<RecordHeader> && kIsPacked<EventBody> &&
              kIsPacked<TypedEventBody> && kIsPacked<TrackNameBody> &&
              kIsPacked<StepBody> && kIsPacked<StepEndBody> &&
              kIsPacked<ClockPairBody> && kIsPacked<ThreadBody> &&
              kIsPacked<RangeBody> && kIsPacked<AsideBody> &&
              kIsPacked<AwaitedWorkBody>);
static_assert(sizeof(RecordHeader) + sizeof(EventBody) == 32);

constexpr std::size_t RecordBytes(std::size_t body_bytes,
                                  std::size_t text_bytes) {
  const std::size_t bytes = sizeof(RecordHeader) + body_bytes + text_bytes;
  return (bytes + kRecordAlignment - 1) & ~(kRecordAlignment - 1);
}

// Finds the parts of a mapped ring. All-zero memory is an empty ring.
class View {
 public:
  static constexpr std::size_t BytesFor(std::size_t chunk_count) {
    return sizeof(Header) + chunk_count * (sizeof(ChunkState) + kChunkBytes);
  }

  View(char* memory, std::size_t chunk_count)
      : memory_(memory), chunk_count_(chunk_count) {}

  std::size_t chunk_count() const { return chunk_count_; }
  Header& header() const { return *reinterpret_cast<Header*>(memory_); }
  LossCounters& losses(std::uint32_t window) const {
    return header().losses[SlotOf(window)];
  }
  ChunkState& state(std::size_t chunk) const {
    return reinterpret_cast<ChunkState*>(memory_ + sizeof(Header))[chunk];
  }
  char* data(std::size_t chunk) const {
    return memory_ + sizeof(Header) + chunk_count_ * sizeof(ChunkState) +
           chunk * kChunkBytes;
  }

 private:
  char* memory_;
  std::size_t chunk_count_;
};

}  // namespace tfprof::ring

#endif  // TFPROF_PROTO_LAYOUTS_RING_LAYOUT_H_
