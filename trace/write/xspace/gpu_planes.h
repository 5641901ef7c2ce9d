#ifndef TFPROF_TRACE_WRITE_XSPACE_GPU_PLANES_H_
#define TFPROF_TRACE_WRITE_XSPACE_GPU_PLANES_H_

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "proto/trace.pb.h"
#include "trace/link/host/host_linker.h"
#include "trace/write/xspace/space_writer.h"

namespace tfprof::trace {

// A host's GPU planes: one for each GPU that has work launched in the window.
class GpuPlanes {
 public:
  // Adds planes and lines to `space`, after those that it has.
  GpuPlanes(const HostTracks& tracks, SpaceWriter& space);

  // These two are for the track of a stream.
  std::uint32_t LineOf(std::uint32_t track) const { return lines_[track]; }
  PlaneDictionary& DictionaryOf(std::uint32_t track) {
    return PlaneOf(track).output->dictionary;
  }

  absl::Status AddWork(const LinkedEvent& work, const Op* op,
                       absl::string_view encoded);

  // Describes the GPUs that had work, and lists them in `host`.
  void Finish(LinkedHost& host);

 private:
  struct Plane {
    SpaceWriter::Plane* output;
    absl::flat_hash_map<const Op*, std::string> op_stats;
    std::set<std::uint32_t> working_ranks;
  };

  Plane& PlaneOf(std::uint32_t track) {
    return planes_[tracks_.all()[track].track.gpu.value_or(0)];
  }
  static const std::string& OpStats(const Op& op, Plane& plane);

  const HostTracks& tracks_;
  SpaceWriter& space_;
  std::vector<Plane> planes_;
  std::vector<std::uint32_t> lines_;  // By track.
  std::string bytes_;
};

}  // namespace tfprof::trace

#endif  // TFPROF_TRACE_WRITE_XSPACE_GPU_PLANES_H_
