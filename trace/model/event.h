// The one model of an event, between the readers and all that follows them.

#ifndef TFPROF_TRACE_MODEL_EVENT_H_
#define TFPROF_TRACE_MODEL_EVENT_H_

#include <cstdint>
#include <span>
#include <string>

#include "absl/strings/string_view.h"
#include "proto/batch.pb.h"
#include "proto/layouts/event_kind.h"
#include "trace/model/exchange.h"
#include "trace/model/span.h"

namespace tfprof {
struct Product;
}  // namespace tfprof

namespace tfprof::trace {

using Kind = EventKind;

// A number from a file or a ring can be anything.
inline Kind KindOf(std::uint32_t number) {
  return number < kEventKindCount ? static_cast<Kind>(number) : Kind::kRange;
}

// True for an event that holds others, or may only be waiting.
inline bool IsRange(Kind kind) {
  return kind <= Kind::kLayer || kind == Kind::kGpuCall ||
         kind == Kind::kRelease || kind == Kind::kExchangeCall;
}

inline bool IsKernel(Kind kind) {
  return kind == Kind::kKernel || kind == Kind::kCollectiveKernel;
}

inline bool IsGpuWork(Kind kind) {
  return kind >= Kind::kKernel && kind <= Kind::kMemset;
}

inline bool HasCorrelation(Kind kind) {
  return kind == Kind::kGpuCall || IsGpuWork(kind);
}

struct Meaning {
  Kind kind = Kind::kUnstated;
  // True if the event has a row in the table of ops, under its own name.
  bool counts_as_op = false;

  static Meaning Of(const wire::Meaning& stored) {
    return {KindOf(stored.kind()), stored.counts_as_op()};
  }
  void StoreIn(wire::Meaning& stored) const {
    stored.set_kind(static_cast<std::uint32_t>(kind));
    stored.set_counts_as_op(counts_as_op);
  }
};

struct Stat {
  absl::string_view key;
  wire::EventType::Stat::Kind kind;
  absl::string_view text;  // If the kind is TEXT.
  std::uint64_t bits;      // Otherwise.
};

// A scope that a layer has opened in a graph. It lasts as long as the reader.
struct GraphScope {
  std::string layer;
  // How many calls of the layer one run of the scope stands for.
  std::uint32_t calls;
  // Null if a loop or a branch lies in between.
  const GraphScope* outer;
};

// The texts are the reader's, and last until it reads the next event.
struct Event {
  Span time;
  absl::string_view name;
  Kind kind = Kind::kRange;
  // The op that the event is, or that launched it. Empty if there is none.
  absl::string_view op;
  absl::string_view layer;  // As in proto/layouts/layer_place.h.
  bool is_backward = false;
  // The innermost scope that runs as often as this op, if one is known.
  const GraphScope* scope = nullptr;
  // These two tell which op of XLA's it is.
  std::uint64_t program = 0;
  absl::string_view instruction;
  // The program's name, which is the same on all ranks, and the process's own
  // number for the device that XLA runs it on.
  absl::string_view module;
  std::uint32_t device = 0;
  const ExchangeFacts* exchange = nullptr;
  // What that op of XLA's multiplies, or null. It lasts as long as the reader.
  const Product* product = nullptr;
  // The size of a copy from pageable memory, and otherwise 0.
  std::uint64_t pageable_bytes = 0;
  // A GPU call and its work have the same, which is never 0.
  std::uint32_t correlation = 0;
  // One of XLA's ops on the CPU can go on after its event, until the kOpEnd
  // that has the same link. The link is 0 for an op that cannot.
  std::uint64_t link = 0;
  // True for the script's own mark around a whole step.
  bool is_script_mark = false;
  // A step's mark has these, as in Step.
  std::uint64_t step_number = 0;
  std::uint32_t step_count = 0;
  // An allocation names its allocator, and has the bytes in use as its value.
  absl::string_view allocator;
  bool is_gpu_memory = false;
  std::uint64_t block_address = 0;
  double block_bytes = 0;
  double value = 0;
  absl::string_view unit;  // Of a counter's value.
  // All stats, but only for a reader that asks for them, and of notes and the
  // stages of tf.data.
  std::span<const Stat> stats;
};

// The name and unit of the counter that the analysis judges memory by.
inline constexpr const char* kResidentMemory = "resident memory";
inline constexpr const char* kMegabytes = "MB";
// These two counters are percentages of the time.
inline constexpr const char* kMainThreadRuns = "main thread runs";
inline constexpr const char* kMainThreadWaits = "main thread waits for a core";
// This total rises with mere turnover, as it lacks the releases of older
// blocks.
inline constexpr const char* kNewBlocksAllocator = "torch cpu, new blocks";

}  // namespace tfprof::trace

#endif  // TFPROF_TRACE_MODEL_EVENT_H_
