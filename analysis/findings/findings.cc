#include "analysis/findings/findings.h"

#include <algorithm>
#include <functional>

#include "analysis/findings/sources.h"
#include "analysis/job/unseen_gpu.h"

namespace tfprof::analysis {
namespace {

// A bubble is part of the design, so whatever has a culprit comes first.
void Sort(Findings& findings) {
  std::ranges::stable_sort(findings, std::greater<>(),
                           &summary::Finding::seconds_lost_per_step);
  const auto bubble =
      std::ranges::find(findings, "pipeline_bubble", &summary::Finding::kind);
  auto last = bubble;
  for (auto each = bubble; each != findings.end(); ++each) {
    if (each->predicted() &&
        (!each->ranks().empty() || each->kind() == "moving_straggler" ||
         each->kind() == "imbalance"))
      last = each;
  }
  if (bubble != findings.end()) std::rotate(bubble, bubble + 1, last + 1);
}

}  // namespace

Findings Find(const Profile& profile, WhatIf* what_if) {
  // A smaller share of the step is within the noise of any measurement.
  constexpr double kLeastCost = 0.005;
  Findings findings;
  if (!profile.has_steps || profile.median_step_seconds <= 0) return findings;
  const bool can_blame = what_if != nullptr &&
                         profile.communication.is_matched() &&
                         !profile.communication.meetings.empty();
  LongSteps long_steps(profile);
  if (can_blame) FindStragglers(*what_if, long_steps, findings);
  if (findings.empty() && profile.stages == 1)
    FindUnevenRanks(profile, can_blame, long_steps, findings);
  if (can_blame) {
    FindSlowTransfers(*what_if, findings);
    FindPipelineTroubles(*what_if, long_steps, findings);
  }
  if (profile.has_split) {
    FindBottlenecks(profile, what_if, long_steps, findings);
    FindWastedHardware(profile, findings);
    FindSlowPython(profile, findings);
    FindExposedCommunication(profile, what_if, long_steps, findings);
  }
  FindTimeBetweenSteps(profile, findings);
  FindAsides(profile, findings);
  FindPauses(profile, what_if, long_steps, findings);
  const bool may_overlap_gpu = std::ranges::any_of(profile.ranks, HasUnseenGpu);
  std::erase_if(findings, [&](const summary::Finding& finding) {
    // These cost nothing while the GPU has work queued.
    if (may_overlap_gpu && (finding.kind() == "between_steps" ||
                            finding.kind() == "garbage_collection"))
      return true;
    // A rare pause costs little, but explains the window's figures.
    return !finding.has_once_in_steps() &&
           finding.seconds_lost_per_step() < kLeastCost * profile.step_seconds;
  });
  FindGrowth(profile, findings);
  AddSources(profile, long_steps, findings);
  Sort(findings);
  return findings;
}

}  // namespace tfprof::analysis
