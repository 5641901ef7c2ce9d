#ifndef TFPROF_NODE_AGENT_EVENTS_CAPTURE_FILE_H_
#define TFPROF_NODE_AGENT_EVENTS_CAPTURE_FILE_H_

#include <cstdint>

#include "absl/status/status.h"
#include "node_agent/events/batch_builder.h"

namespace tfprof::agent {

// Adds the host events of an XSpace file that a framework's own profiler wrote.
// `start_wall_ns` is used if the file does not say when it was started.
absl::Status ImportCaptureFile(int fd, std::int64_t start_wall_ns,
                               BatchBuilder& builder);

}  // namespace tfprof::agent

#endif  // TFPROF_NODE_AGENT_EVENTS_CAPTURE_FILE_H_
