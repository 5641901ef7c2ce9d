#ifndef TFPROF_AGGREGATOR_SERVER_H_
#define TFPROF_AGGREGATOR_SERVER_H_

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "base/clocks.h"
#include "base/files.h"

namespace tfprof::aggregator {

struct ServerOptions {
  Path logdir;
  std::string job;
  std::uint32_t task_count = 1;
  bool single_host = false;
  bool try_mpi = true;
  Millis timeout{60'000};
  // A local socket to task 0's agent, or -1. It is pulsed while all is well. If
  // it closes, that task counts as failed.
  int lifeline_fd = -1;
};

// Serves one job's agents, and returns when all that they sent is published.
absl::Status Serve(const ServerOptions& options);

}  // namespace tfprof::aggregator

#endif  // TFPROF_AGGREGATOR_SERVER_H_
