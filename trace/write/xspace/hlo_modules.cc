#include "trace/write/xspace/hlo_modules.h"

#include <algorithm>

#include "base/text/text.h"
#include "proto/own_planes.h"

namespace tfprof::trace {
namespace {

// With the events, a file must stay below 2 GiB.
constexpr std::uint64_t kMaxBytes = std::uint64_t{128} << 20;

xspace::Stat& AddStat(const char* key, std::int64_t id, xspace::Plane& plane,
                      xspace::EventMetadata& entry) {
  xspace::StatMetadata& metadata = (*plane.mutable_stat_metadata())[id];
  metadata.set_id(id);
  metadata.set_name(key);
  xspace::Stat& stat = *entry.add_stats();
  stat.set_metadata_id(id);
  return stat;
}

}  // namespace

HloModules::HloModules(const HostIndex& host) {
  std::uint64_t bytes = 0;
  for (const auto& [number, rank] : host.ranks) {
    const bool differs =
        std::any_of(rank.hlo_modules.begin(), rank.hlo_modules.end(),
                    [this](const auto& entry) {
                      const auto known = modules_.find(entry.first);
                      return known != modules_.end() &&
                             known->second.header.name() != entry.second.name();
                    });
    const std::uint64_t shift = shifts_[number] =
        differs ? std::uint64_t{number} << 32 : 0;
    for (const auto& [id, header] : rank.hlo_modules) {
      if (modules_.contains(id + shift)) continue;
      if (header.size() > kMaxBytes - bytes) {
        ++left_out_;
        continue;
      }
      bytes += header.size();
      modules_.emplace(id + shift, Module{number, header});
    }
  }
}

bool HloModules::ExtendTo(const HostIndex& later) {
  HloModules all(later);
  if (all.shifts_ != shifts_ || left_out_ > 0) return false;
  for (auto& [id, module] : all.modules_) {
    const auto known = modules_.find(id);
    if (known != modules_.end() && known->second.rank == module.rank)
      module.bytes = std::move(known->second.bytes);
  }
  *this = std::move(all);
  return true;
}

void HloModules::AddPart(std::uint32_t rank, const wire::HloPart& part) {
  const auto found = modules_.find(part.program_id() + ShiftOf(rank));
  if (found == modules_.end()) return;
  Module& module = found->second;
  if (module.rank == rank && part.offset() == module.bytes.size() &&
      part.offset() < module.header.size()) {
    module.bytes += part.bytes();
  }
}

void HloModules::MoveTo(xspace::Space& space) {
  if (auto graph = modules_.extract(wire::kGraphProgramId);
      graph && graph.mapped().bytes.size() == graph.mapped().header.size()) {
    xspace::Plane& own = *space.add_planes();
    own.set_name(wire::kGraphPlane);
    own.add_stats()->set_bytes_value(std::move(graph.mapped().bytes));
  }
  if (modules_.empty()) return;
  xspace::Plane& plane = *space.add_planes();
  plane.set_name("/host:metadata");
  for (auto& [id, module] : modules_) {
    if (module.bytes.size() != module.header.size()) {
      ++left_out_;
      continue;
    }
    // Older versions of XProf take the entry's id for the program's.
    xspace::EventMetadata& entry =
        (*plane.mutable_event_metadata())[static_cast<std::int64_t>(id)];
    entry.set_id(static_cast<std::int64_t>(id));
    entry.set_name(ValidUtf8(module.header.name()));
    AddStat("Hlo Proto", 1, plane, entry)
        .set_bytes_value(std::move(module.bytes));
    AddStat("program_id", 2, plane, entry).set_uint64_value(id);
  }
}

}  // namespace tfprof::trace
