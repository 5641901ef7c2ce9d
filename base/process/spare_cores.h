#ifndef TFPROF_BASE_PROCESS_SPARE_CORES_H_
#define TFPROF_BASE_PROCESS_SPARE_CORES_H_

#include <cstddef>

#include "base/os/clocks.h"
#include "base/process/cores.h"

namespace tfprof {

// How many cores this host has online.
std::size_t HostCores();

// Lets a task's helpers, which are this process and its descendants, also run
// on the cores of their cpuset that no other process is bound to. With the
// other tasks' cores open to them too, several could gather on one, and make
// that task the straggler.
class SpareCores {
 public:
  // On a host that is shared with other jobs, idle cores may be theirs, unless
  // a cpuset confines this job.
  explicit SpareCores(bool host_is_shared) : host_is_shared_(host_is_shared) {}

  // Looks ever more seldom, and not before the other tasks can have started.
  void Poll(Millis now);

 private:
  const bool host_is_shared_;
  const Cores tasks_ = CoresOf(0);
  Cores in_use_ = tasks_;
  Millis next_look_{1000};
};

}  // namespace tfprof

#endif  // TFPROF_BASE_PROCESS_SPARE_CORES_H_
