#ifndef TFPROF_TRACE_LINK_HOST_HOST_LINKER_H_
#define TFPROF_TRACE_LINK_HOST_HOST_LINKER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "base/files/files.h"
#include "proto/trace.pb.h"
#include "trace/link/clocks/time_map.h"
#include "trace/link/host/host_tracks.h"
#include "trace/link/host/trace_writer.h"

namespace tfprof::trace {

struct WriterLimits {
  // The writer gets this much for sorting, and so does the search for launches.
  std::size_t sort_memory_bytes = std::size_t{48} << 20;
  // With the metadata, a file stays well below protobuf's limit of 2 GiB.
  std::uint64_t event_bytes = std::uint64_t{1} << 30;
  // If events are left out, they are only counted, and no file is written.
  bool is_all_or_nothing = false;
};

struct LinkOptions {
  Path scratch_folder;
  // By rank: from wall time to the time since the run's origin.
  std::map<std::uint32_t, TimeMap> time_maps;
  WriterLimits limits;
};

struct LinkedHost {
  wire::HostContents contents;
  // By rank. They have no tracks, which only the writer can place.
  std::map<std::uint32_t, RankOutline> outlines;
};

// Reads a host's journals, and links each event once: to the run's clock, to
// its track and step, and for GPU work to its launch and op. Memory is bounded.
class HostLinker {
 public:
  // All four must outlast the linker. Between its calls, the first three can be
  // given the values of a later state of the window, for which it `HoldsFor`.
  static std::unique_ptr<HostLinker> Of(const HostIndex& host,
                                        const HostTracks& tracks,
                                        LinkOptions& options,
                                        TraceWriter& writer);
  virtual ~HostLinker() = default;

  // For a window that is still open. It links the batches whose steps and clock
  // pairs have come, for as long as `goes_on` says so.
  virtual absl::Status LinkAhead(const std::function<bool()>& goes_on) = 0;
  // Whether all that has been linked would have come out the same from these.
  virtual bool HoldsFor(const HostIndex& later, const HostTracks& tracks,
                        const LinkOptions& options) const = 0;
  // Links all the rest. Call it once, last.
  virtual absl::StatusOr<LinkedHost> Finish(Progress& progress) = 0;
};

}  // namespace tfprof::trace

#endif  // TFPROF_TRACE_LINK_HOST_HOST_LINKER_H_
