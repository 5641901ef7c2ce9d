#ifndef TFPROF_ANALYSIS_FINDINGS_FINDINGS_H_
#define TFPROF_ANALYSIS_FINDINGS_FINDINGS_H_

#include <cstddef>
#include <string>
#include <vector>

#include "analysis/findings/lane_excess.h"
#include "analysis/findings/long_steps.h"
#include "analysis/findings/what_if.h"
#include "analysis/job/profile.h"
#include "proto/summary.pb.h"

namespace tfprof::analysis {

using Findings = std::vector<summary::Finding>;

// By time lost, the most first. docs/analysis.md lists the thresholds.
// `what_if` is null for a profile that has no replay.
Findings Find(const Profile& profile, WhatIf* what_if);

// The kinds of finding that Find cannot look for in this profile.
std::vector<summary::Unchecked> FindUnchecked(const Profile& profile,
                                              const Findings& findings);

// Fewer steps give no measure of growth.
inline constexpr std::size_t kFewestStepsForGrowth = 4;
// Over fewer samples, a heap that is settling looks the same as a leak.
inline constexpr std::size_t kFewestStepsForResidentGrowth = 8;
// Whether that memory of the rank's has been seen well enough to tell a leak.
bool CanShowGrowth(const Rank& rank, const std::string& memory);
// Whether resident memory rose as it would with a leak, even if the window is
// too short for FindGrowth to call it one.
bool MayLeak(const Rank& rank);
// The share of a step from which input is a finding.
inline constexpr double kInputBound = 0.1;

// The time in a typical step that transfers take and compute does not hide.
double ExposedTransferSeconds(const Profile& profile);
// That time, if it may be a wait for members that were not recorded, or else 0.
double WaitForUnrecordedRanks(const Profile& profile);

// Find calls each of these, which adds what it finds.
void FindStragglers(WhatIf& what_if, LongSteps& long_steps, Findings& findings);
void FindUnevenWork(const std::vector<LaneExcess>& all,
                    const CountedSteps& usual_steps, WhatIf& what_if,
                    LongSteps& long_steps, Findings& findings);
void FindSlowTransfers(WhatIf& what_if, Findings& findings);
void FindPipelineTroubles(WhatIf& what_if, const LongSteps& long_steps,
                          Findings& findings);
void FindExposedCommunication(const Profile& profile, const WhatIf* what_if,
                              const LongSteps& long_steps, Findings& findings);
// With `has_judged_stalls`, pauses that made no straggler make no slow rank.
void FindUnevenRanks(const Profile& profile, bool has_judged_stalls,
                     LongSteps& long_steps, Findings& findings);
void FindBottlenecks(const Profile& profile, const WhatIf* what_if,
                     LongSteps& long_steps, Findings& findings);
void FindWastedHardware(const Profile& profile, Findings& findings);
void FindTimeBetweenSteps(const Profile& profile, Findings& findings);
void FindAsides(const Profile& profile, Findings& findings);
// Leaves out the pauses that are part of the findings so far.
void FindPauses(const Profile& profile, const WhatIf* what_if,
                const LongSteps& long_steps, Findings& findings);
void FindGrowth(const Profile& profile, Findings& findings);

}  // namespace tfprof::analysis

#endif  // TFPROF_ANALYSIS_FINDINGS_FINDINGS_H_
