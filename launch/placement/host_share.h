#ifndef TFPROF_LAUNCH_PLACEMENT_HOST_SHARE_H_
#define TFPROF_LAUNCH_PLACEMENT_HOST_SHARE_H_

#include <cstddef>

#include "base/process/environment.h"

namespace tfprof {

// Whether a batch system may have given some of this host's `cores` to other
// jobs.
bool MayShareHost(const Environment& environment, std::size_t cores);

}  // namespace tfprof

#endif  // TFPROF_LAUNCH_PLACEMENT_HOST_SHARE_H_
