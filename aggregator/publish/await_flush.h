#ifndef TFPROF_AGGREGATOR_PUBLISH_AWAIT_FLUSH_H_
#define TFPROF_AGGREGATOR_PUBLISH_AWAIT_FLUSH_H_

#include <optional>

#include "absl/status/status.h"
#include "base/files/flush.h"
#include "trace/model/host_trace.h"

namespace tfprof::aggregator {

// The wait counts as progress, since a slow disk is no stuck aggregator. After
// the deadline, the runs are published while the storage still works on them.
inline absl::Status AwaitFlush(const Flush& flush, trace::Progress& progress) {
  constexpr Millis kPatience(60'000);
  constexpr Millis kTick(200);
  for (Millis waited(0); waited < kPatience; waited += kTick, ++progress) {
    if (const std::optional<absl::Status> status = flush.Await(kTick))
      return *status;
  }
  return absl::OkStatus();
}

}  // namespace tfprof::aggregator

#endif  // TFPROF_AGGREGATOR_PUBLISH_AWAIT_FLUSH_H_
