#ifndef TFPROF_NODE_AGENT_WORKER_H_
#define TFPROF_NODE_AGENT_WORKER_H_

#include "base/unique_fd.h"
#include "node_agent/process/worker_link.h"
#include "node_agent/task.h"

namespace tfprof::agent {

// Profiles the training process that connects to `listener`. Returns when the
// command has ended, and the aggregator needs nothing more or is given up on.
// Task 0 starts the aggregator, and waits for it to finish.
void RunWorker(const Task& task, UniqueFd listener, SupervisorLink supervisor);

}  // namespace tfprof::agent

#endif  // TFPROF_NODE_AGENT_WORKER_H_
