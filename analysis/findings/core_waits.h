// Tells a rank that lacks a CPU core from one that has more to do.

#ifndef TFPROF_ANALYSIS_FINDINGS_CORE_WAITS_H_
#define TFPROF_ANALYSIS_FINDINGS_CORE_WAITS_H_

#include "analysis/findings/machine_verdict.h"
#include "analysis/job/profile.h"

namespace tfprof::analysis {

// The host's work in a step of `slow` takes `excess_seconds` longer than on its
// peers.
MachineVerdict JudgeCoreWait(const Profile& profile, const Rank& slow,
                             double excess_seconds);

// For a finding that the script is busy in Python. Gives it another cause if a
// typical rank mostly waits for a core in that time.
void BlameCrowdedCores(const Profile& profile, summary::Finding& finding);

}  // namespace tfprof::analysis

#endif  // TFPROF_ANALYSIS_FINDINGS_CORE_WAITS_H_
