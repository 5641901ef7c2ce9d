// Tells a slow GPU from slow code, by the clocks at which GPUs computed.

#ifndef TFPROF_ANALYSIS_FINDINGS_THROTTLING_H_
#define TFPROF_ANALYSIS_FINDINGS_THROTTLING_H_

#include <cstdint>
#include <optional>

#include "analysis/findings/machine_verdict.h"
#include "analysis/job/profile.h"
#include "proto/summary.pb.h"

namespace tfprof::analysis {

// A rank, or one of its GPUs, that computes for longer than its peers.
struct SlowCompute {
  const Rank& rank;
  // Without it, the rank's GPU that has the lowest clock is judged.
  std::optional<std::uint32_t> gpu;
  double seconds;  // In a step.
  double excess_seconds;
};

// The verdict is empty for a rank without a GPU.
MachineVerdict JudgeClock(const Profile& profile, const SlowCompute& slow);

// Gives each clock its GPU's UUID, which only the run's summary has.
void NameClockedGpus(const summary::Summary& summary, Profile& profile);

}  // namespace tfprof::analysis

#endif  // TFPROF_ANALYSIS_FINDINGS_THROTTLING_H_
