// Tells what can be linked of a window that is still open, and whether the
// window has since gone on in a way that leaves that work valid.

#ifndef TFPROF_TRACE_LINK_HOST_LINKED_PREFIX_H_
#define TFPROF_TRACE_LINK_HOST_LINKED_PREFIX_H_

#include <cstddef>
#include <cstdint>
#include <map>

#include "trace/read/journal/host_index.h"

namespace tfprof::trace {

// How many of a rank's first steps and batches have been linked.
struct LinkedPrefix {
  std::size_t steps = 0;
  std::size_t batches = 0;

  // All that has been linked is earlier than this wall time.
  std::int64_t EndNs(const RankIndex& rank) const {
    return steps == 0 ? INT64_MIN : rank.steps[steps - 1].end_ns;
  }
};

// By rank: how many of its first steps later batches are unlikely to change.
// All ranks stop at the same step's number.
std::map<std::uint32_t, std::size_t> SettledSteps(const HostIndex& host);

// Whether both have the same ranks, with the same steps, asides and batches in
// what has been linked of `earlier`.
bool Continues(const HostIndex& later, const HostIndex& earlier,
               const std::map<std::uint32_t, LinkedPrefix>& linked);

}  // namespace tfprof::trace

#endif  // TFPROF_TRACE_LINK_HOST_LINKED_PREFIX_H_
