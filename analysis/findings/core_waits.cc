#include "analysis/findings/core_waits.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "analysis/job/statistics.h"
#include "analysis/wording/wording.h"

namespace tfprof::analysis {
namespace {

// The shares of the excess from which the extra wait is told, and is the cause.
constexpr double kWorthTelling = 0.25;
constexpr double kExplainedByWait = 0.6;
// A rank that has more to do also waits more on cores that all ranks crowd. So
// it must wait this many times as long as its peers, and run hardly longer.
constexpr double kWaitsLonger = 3;
constexpr double kRunsLonger = 1.25;

// Python that waits this many times as long as it runs is not slow by itself.
constexpr double kWaitsPerRun = 3;

constexpr const char* kAdvice =
    "Other processes or threads use the rank's cores. See with `top` on its "
    "host what they are. Give each rank cores of its own, as with `srun "
    "--cpus-per-task=N --cpu-bind=cores`, and no more threads and loader "
    "workers than it has cores.";

double RunSeconds(const Rank* rank) {
  return rank->main_thread ? rank->main_thread->running() * rank->step_seconds()
                           : 0;
}

double WaitSeconds(const Rank* rank) {
  return rank->main_thread
             ? rank->main_thread->waiting_for_core() * rank->step_seconds()
             : 0;
}

}  // namespace

MachineVerdict JudgeCoreWait(const Profile& profile, const Rank& slow,
                             double excess_seconds) {
  std::vector<const Rank*> peers;
  for (const Rank& rank : profile.ranks) {
    if (&rank != &slow && rank.stage == slow.stage && rank.main_thread)
      peers.push_back(&rank);
  }
  MachineVerdict verdict;
  if (peers.empty() || excess_seconds <= 0) return verdict;
  const double wait = WaitSeconds(&slow);
  const double usual_wait = MedianOf(peers, WaitSeconds);
  if (wait - usual_wait < kWorthTelling * excess_seconds) return verdict;
  verdict.evidence = absl::StrCat(
      " Its main thread waits for a CPU core for ", DurationText(wait),
      " per step, while the others typically wait for ",
      DurationText(usual_wait), ".");
  if (wait - usual_wait < kExplainedByWait * excess_seconds ||
      wait < kWaitsLonger * usual_wait ||
      RunSeconds(&slow) > kRunsLonger * MedianOf(peers, RunSeconds))
    return verdict;
  verdict.cause = "it has to wait for a CPU core";
  verdict.core_wait_seconds = Rounded(wait);
  verdict.advice = kAdvice;
  return verdict;
}

void BlameCrowdedCores(const Profile& profile, summary::Finding& finding) {
  const auto median = [&](const auto& get) {
    return MedianOf(profile.ranks,
                    [&](const Rank& rank) { return get(&rank); });
  };
  const double wait = median(WaitSeconds);
  const double run = median(RunSeconds);
  if (wait <= kWaitsPerRun * run) return;
  finding.set_text(
      "Time outside any op: the script's Python has to wait for a CPU core.");
  absl::StrAppend(finding.mutable_evidence(), " But it has a core for only ",
                  DurationText(run), " per step, and waits for one for ",
                  DurationText(wait), ".");
  finding.set_advice(kAdvice);
}

}  // namespace tfprof::analysis
