// Turns one host's journal into one XSpace file, in bounded memory.

#ifndef TFPROF_AGGREGATOR_XSPACE_HOST_WRITER_H_
#define TFPROF_AGGREGATOR_XSPACE_HOST_WRITER_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "aggregator/journal/host_index.h"
#include "aggregator/time/time_map.h"
#include "base/files.h"

namespace tfprof::aggregator {

struct WriterLimits {
  std::size_t sort_memory_bytes = std::size_t{48} << 20;
  // Leaves room for the metadata below protobuf's limit of 2 GiB.
  std::uint64_t event_bytes = std::uint64_t{1900} << 20;
};

// Goes up as long as the work does.
using Progress = std::atomic<std::uint64_t>;

struct HostFile {
  Path path;
  Path scratch_path;
  // By rank: from wall time to the time since the run's origin.
  std::map<std::uint32_t, TimeMap> time_maps;
  std::int64_t origin_unix_ns;
  WriterLimits limits;
};

// What became of a rank's events, steps included.
struct EventCounts {
  std::uint64_t written = 0;
  std::uint64_t damaged = 0;
  std::uint64_t over_limit = 0;
};

absl::StatusOr<std::map<std::uint32_t, EventCounts>> WriteHostFile(
    const HostIndex& host, HostFile file, Progress& progress);

// For XProf's overview. They can be added last, as fields come in any order.
absl::Status AppendWarnings(const Path& path,
                            const std::vector<std::string>& warnings);

}  // namespace tfprof::aggregator

#endif  // TFPROF_AGGREGATOR_XSPACE_HOST_WRITER_H_
