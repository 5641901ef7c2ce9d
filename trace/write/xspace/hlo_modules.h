#ifndef TFPROF_TRACE_WRITE_XSPACE_HLO_MODULES_H_
#define TFPROF_TRACE_WRITE_XSPACE_HLO_MODULES_H_

#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/string_view.h"
#include "proto/batch.pb.h"
#include "proto/xspace.pb.h"
#include "trace/read/journal/host_index.h"

namespace tfprof::trace {

// The programs that XLA has compiled for a host's ranks, from which XProf's
// graph and memory viewers work. Ranks mostly have the same, which is kept
// once.
class HloModules {
 public:
  explicit HloModules(const HostIndex& host);

  // To be added to a rank's program ids. It is 0 unless the rank has another
  // program under an id than an earlier rank.
  std::uint64_t ShiftOf(std::uint32_t rank) const { return shifts_.at(rank); }
  // Programs are held in memory, so those past a limit are left out.
  std::uint64_t left_out() const { return left_out_; }

  // Empty for a program that was left out.
  absl::string_view BytesAt(std::uint64_t shifted_id) const {
    const auto found = modules_.find(shifted_id);
    return found != modules_.end() ? found->second.bytes : absl::string_view();
  }

  // For a later index of the same host. It takes on that one's further
  // programs, unless that would change the ids or the fate of those that it
  // has.
  bool ExtendTo(const HostIndex& later);

  void AddPart(std::uint32_t rank, const wire::HloPart& part);
  // Adds the plane, if there are any.
  void MoveTo(xspace::Space& space);

 private:
  struct Module {
    std::uint32_t rank;
    wire::HloModule header;
    std::string bytes;
  };

  std::map<std::uint32_t, std::uint64_t> shifts_;
  std::map<std::uint64_t, Module> modules_;  // By shifted id.
  std::uint64_t left_out_ = 0;
};

}  // namespace tfprof::trace

#endif  // TFPROF_TRACE_WRITE_XSPACE_HLO_MODULES_H_
