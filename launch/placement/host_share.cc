#include "launch/placement/host_share.h"

#include <algorithm>
#include <cstdlib>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "launch/placement/placement.h"

namespace tfprof {

bool MayShareHost(const Environment& environment, std::size_t cores) {
  if (FindAllocation(environment).id.empty()) return false;
  // Slurm lists the job's cores for all its hosts, as in "72(x2),36".
  // Without that list, the one empty entry counts as 0.
  const std::vector<std::string> counts =
      absl::StrSplit(environment.Get("SLURM_JOB_CPUS_PER_NODE"), ',');
  return std::ranges::any_of(counts, [&](const std::string& count) {
    return std::strtoull(count.c_str(), nullptr, 10) < cores;
  });
}

}  // namespace tfprof
