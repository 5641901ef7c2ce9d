#include "trace/read/records/torch_events.h"

#include <cstdlib>
#include <string>

#include "absl/strings/str_cat.h"
#include "trace/model/event.h"

namespace tfprof::trace {
namespace {

using Kinds = wire::EventType::Stat;

Stat Integer(absl::string_view key, std::int64_t value) {
  return {key, Kinds::INT64, {}, static_cast<std::uint64_t>(value)};
}

std::string AllocatorName(std::int64_t gpu) {
  if (gpu == ring::TorchMemoryBody::kCpuNewBlocks) return kNewBlocksAllocator;
  if (gpu == ring::TorchMemoryBody::kTensorFlowCpu) return "tensorflow cpu";
  return gpu < 0 ? "torch cpu" : absl::StrCat("torch cuda:", gpu);
}

}  // namespace

std::uint64_t TrackOf(const Annotation& event, std::uint64_t thread) {
  const bool is_block =
      event.name == "MemoryAllocation" || event.name == "MemoryDeallocation";
  return is_block
             ? static_cast<std::uint64_t>(ring::OwnTrack::kTensorFlowMemory)
             : thread;
}

void AddTorchOp(const ring::TorchOpBody& op, absl::string_view text,
                Annotation& scratch, BatchBuilder& builder) {
  using TorchKind = ring::TorchOpBody::Kind;
  const absl::string_view whole_text = text;
  scratch.name = text.substr(0, op.name_bytes);
  text.remove_prefix(scratch.name.size());
  scratch.stats.clear();
  if (!text.empty()) scratch.stats.push_back({"module", Kinds::TEXT, text});
  if (op.is_backward != 0)
    scratch.stats.push_back({"pass", Kinds::TEXT, "backward"});
  // Asynchronous ops need not nest.
  const bool is_async =
      op.track == static_cast<std::uint64_t>(ring::OwnTrack::kAsyncOps);
  if (is_async) scratch.stats.push_back(Integer("async", 1));
  const Meaning stated =
      op.kind == TorchKind::kModule
          ? Meaning{Kind::kLayer}
          : Meaning{op.kind == TorchKind::kOp ? Kind::kOp : Kind::kAnnotation,
                    true};
  const std::uint64_t form = std::uint64_t{op.name_bytes} << 32 |
                             static_cast<std::uint64_t>(op.kind) << 8 |
                             (op.is_backward != 0 ? 4 : 0) | (is_async ? 2 : 0);
  builder.AddEvent(op.track, op.start_ns, op.end_ns, scratch, stated,
                   {{form, whole_text}});
}

void AddTorchMemory(const ring::TorchMemoryBody& memory, absl::string_view op,
                    Annotation& scratch, BatchBuilder& builder) {
  // Any other number is from a process that has overwritten its ring, and could
  // give two types one key.
  if (memory.gpu != static_cast<std::int32_t>(memory.gpu)) return;
  const bool is_cpu = memory.gpu < 0;
  const std::string allocator = AllocatorName(memory.gpu);
  const std::int64_t bytes = std::abs(std::max(memory.bytes, -INT64_MAX));
  scratch.name = memory.bytes > 0 ? "MemoryAllocation" : "MemoryDeallocation";
  // The keys are those of TensorFlow's allocators, for which memory in a cache
  // is "available".
  scratch.stats = {{"allocator_name", Kinds::TEXT, allocator},
                   Integer("bytes_allocated", memory.allocated_bytes),
                   Integer("peak_bytes_in_use", memory.peak_bytes),
                   Integer("requested_bytes", bytes),
                   Integer("allocation_bytes", bytes),
                   Integer("addr", static_cast<std::int64_t>(memory.address))};
  if (!is_cpu) {
    scratch.stats.push_back({"bytes_available",
                             Kinds::INT64,
                             {},
                             static_cast<std::uint64_t>(memory.reserved_bytes) -
                                 memory.allocated_bytes});
  }
  const bool is_torch = memory.gpu != ring::TorchMemoryBody::kTensorFlowCpu;
  if (!op.empty())
    scratch.stats.push_back({is_torch ? "op" : "tf_op", Kinds::TEXT, op});
  // The lowest bit tells it from the form of an op.
  const std::uint64_t form =
      static_cast<std::uint64_t>(memory.gpu) << 2 | (memory.bytes > 0 ? 3 : 1);
  builder.AddEvent(is_torch ? memory.track : TrackOf(scratch, memory.track),
                   memory.time_ns, memory.time_ns, scratch, {Kind::kAllocation},
                   {{form, op}});
}

}  // namespace tfprof::trace
