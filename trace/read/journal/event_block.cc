#include "trace/read/journal/event_block.h"

#include <algorithm>
#include <cstddef>

#include "absl/status/statusor.h"
#include "base/files/compression.h"
#include "trace/read/names/vocabulary.h"

namespace tfprof::trace {
namespace {

using Type = wire::EventType;

// Release 0.1 stored only which recorder an event came from.
Meaning OfRole(const Type& type) {
  switch (type.role()) {
    case Type::NVTX_RANGE:
    case Type::LIBRARY_RANGE:
      return OfNvtxRange(type.name(), type.role() == Type::LIBRARY_RANGE);
    case Type::CUDA_CALL:
      return {Kind::kGpuCall};
    case Type::KERNEL:
      return {Kind::kKernel};
    case Type::COPY:
    case Type::MEMSET:
      return {KindOfGpuWork(type.name())};
    case Type::TORCH_OP:
      return {Kind::kOp, true};
    default:
      return {};
  }
}

}  // namespace

bool BlockReader::Start(const wire::Batch& batch, const std::string& payload) {
  constexpr std::size_t kMaxBlockBytes = std::size_t{32} << 20;
  const absl::StatusOr<std::string> bytes = Decompress(payload, kMaxBlockBytes);
  if (!bytes.ok() || !block_.ParseFromString(*bytes)) return false;
  const int count = block_.type_size();
  if (batch.event_count() != static_cast<std::uint32_t>(count) ||
      block_.track_size() != count || block_.end_delta_ns_size() != count ||
      block_.duration_ns_size() != count) {
    return false;
  }
  latest_values_.clear();
  next_ = next_value_ = 0;
  end_ns_ = 0;
  std::vector<Kind> kinds;
  for (Type& type : *block_.mutable_types()) {
    if (!type.has_meaning()) SetMeaning(OfRole(type), type);
    if (HasCorrelation(kinds.emplace_back(KindOf(type.meaning().kind()))) &&
        (type.stats().empty() || type.stats(0).kind() != Type::Stat::UINT64))
      return false;
    latest_values_.emplace_back(std::ranges::count_if(
        type.stats(),
        [](const auto& stat) { return stat.kind() != Type::Stat::TEXT; }));
  }
  std::int64_t values = 0;
  for (int i = 0; i < count; ++i) {
    if (block_.type(i) >= kinds.size() ||
        block_.track(i) >= static_cast<std::uint32_t>(batch.tracks_size()) ||
        IsGpuWork(kinds[block_.type(i)]) !=
            batch.tracks(static_cast<int>(block_.track(i))).has_stream())
      return false;
    values += std::ssize(latest_values_[block_.type(i)]);
  }
  return values == block_.value_delta_size();
}

std::int64_t BlockReader::LatestNs() const {
  std::int64_t latest_ns = 0;
  const auto add = [&](std::uint64_t time_ns) {
    latest_ns = std::max(latest_ns, static_cast<std::int64_t>(time_ns));
  };
  std::uint64_t end_ns = 0;
  for (int i = 0; i < block_.type_size(); ++i) {
    add(end_ns += block_.end_delta_ns(i));
    add(end_ns - block_.duration_ns(i));
  }
  for (const wire::PythonSamples& samples : block_.python_samples()) {
    std::uint64_t time_us = 0;
    for (const std::int64_t delta_us : samples.time_delta_us())
      add((time_us += delta_us) * 1000);
  }
  return latest_ns;
}

}  // namespace tfprof::trace
