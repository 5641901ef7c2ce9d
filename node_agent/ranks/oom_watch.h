#ifndef TFPROF_NODE_AGENT_RANKS_OOM_WATCH_H_
#define TFPROF_NODE_AGENT_RANKS_OOM_WATCH_H_

#include <sys/types.h>

#include <cstdint>

namespace tfprof::agent {

// Tells whether Linux has killed a process for lack of memory. Without
// privilege, only the host's count of such kills can be read. So a kill is
// taken to be of this process unless the process is seen to outlive it.
class OomWatch {
 public:
  explicit OomWatch(pid_t pid);

  // The shorter the time between two calls, the surer the answer.
  void Poll();
  // For when the process has ended without warning.
  bool HasKilled() const;

 private:
  const pid_t pid_;
  std::uint64_t outlived_kills_;
};

}  // namespace tfprof::agent

#endif  // TFPROF_NODE_AGENT_RANKS_OOM_WATCH_H_
