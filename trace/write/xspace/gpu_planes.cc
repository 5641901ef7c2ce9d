#include "trace/write/xspace/gpu_planes.h"

#include <cstddef>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/text/text.h"
#include "trace/write/xspace/gpu_description.h"
#include "trace/write/xspace/overview_steps.h"
#include "trace/write/xspace/xprof_names.h"

namespace tfprof::trace {

GpuPlanes::GpuPlanes(const HostTracks& tracks, SpaceWriter& space)
    : tracks_(tracks),
      space_(space),
      planes_(tracks.gpus().size()),
      lines_(tracks.all().size()) {
  constexpr std::size_t kDictionaryBytes = std::size_t{8} << 20;
  for (std::uint32_t gpu = 0; gpu < planes_.size(); ++gpu) {
    planes_[gpu].output = &space.AddPlane(kDictionaryBytes);
    ReserveOverviewKeys(planes_[gpu].output->dictionary);
    for (std::size_t i = 0; i < lines_.size(); ++i) {
      const auto& [rank, track] = tracks.all()[i];
      if (track.gpu == gpu)
        lines_[i] = space.AddLine(absl::StrCat("rank ", rank, " ", track.name));
    }
  }
}

absl::Status GpuPlanes::AddWork(const LinkedEvent& work, const Op* op,
                                absl::string_view encoded) {
  Plane& plane = PlaneOf(work.track);
  plane.working_ranks.insert(tracks_.all()[work.track].rank);
  bytes_.assign(encoded.data(), encoded.size());
  if (op != nullptr) bytes_ += OpStats(*op, plane);
  return space_.Add(lines_[work.track], work.time, bytes_);
}

void GpuPlanes::Finish(LinkedHost& host) {
  for (std::size_t i = 0; i < planes_.size(); ++i) {
    Plane& plane = planes_[i];
    if (plane.working_ranks.empty()) continue;
    summary::Gpu& gpu = *host.contents.add_gpus();
    gpu.set_index(host.contents.gpus_size() - 1);
    gpu.set_uuid(UuidText(tracks_.gpus()[i]));
    gpu.set_name(ValidUtf8(tracks_.gpus()[i].name()));
    DescribeGpu(tracks_.gpus()[i], gpu.index(), *plane.output);
    for (const std::uint32_t rank : plane.working_ranks) {
      (*host.contents.mutable_ranks())[rank].mutable_gpu()->add_uuids(
          gpu.uuid());
    }
  }
}

// XLA's op is not under XProf's own key `hlo_op`: without the compiled module,
// which the file lacks, that key would keep the kernel out of the op stats.
const std::string& GpuPlanes::OpStats(const Op& op, Plane& plane) {
  const auto [entry, is_new] = plane.op_stats.try_emplace(&op);
  if (!is_new) return entry->second;
  const std::string spelled = XProfOpName(op.name);
  for (const auto& [key, text] :
       {std::pair("tf_op", spelled),
        std::pair("op", spelled != op.name ? op.name : ""),
        std::pair("xla_op", op.xla_op), std::pair("xla_module", op.xla_module),
        std::pair("module", op.module), std::pair("pass", op.pass)}) {
    if (text.empty()) continue;
    // A full dictionary would refuse the key.
    plane.output->dictionary.OwnKeyId(key);
    AppendTextStat(key, text, plane.output->dictionary, entry->second);
  }
  return entry->second;
}

}  // namespace tfprof::trace
