#include "analysis/findings/lane_excess.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "absl/strings/str_cat.h"
#include "analysis/findings/findings.h"
#include "analysis/job/statistics.h"
#include "analysis/wording/wording.h"

namespace tfprof::analysis {

UsualExcess::UsualExcess(std::span<const StepWork> steps,
                         const Profile& profile) {
  const double median =
      MedianOf(steps, [](const StepWork& step) { return step.total_excess; });
  std::array<double, kAsideWork> by_work = {};
  for (const StepWork& step : steps) {
    // No step counts for more than the median one.
    const double weight = median / std::max<double>(step.total_excess, median);
    for (std::size_t work = 0; work < by_work.size(); ++work)
      by_work[work] += weight * step.excess[work];
  }
  work_ =
      static_cast<Work>(std::ranges::max_element(by_work) - by_work.begin());
  least_pause_seconds_ =
      steps.size() < kFewestStepsForOutliers
          ? std::numeric_limits<double>::infinity()
          : std::max(median, kOutlierExcess * profile.median_step_seconds);
}

LaneExcess LaneExcess::WithoutPauses(const Profile& profile) const {
  const UsualExcess found(steps, profile);
  LaneExcess rest = {.index = index,
                     .lane = lane,
                     .steps = steps,
                     .work = found.work(),
                     .phase = PhaseOf(found.work(), *lane->rank),
                     .usual = found};
  const auto count = static_cast<double>(steps.size());
  for (const StepWork& step : steps) {
    const double in_work = step.excess[rest.work];
    rest.work_seconds += in_work / count;
    rest.mean_seconds +=
        (found.HasPause(step) ? in_work : step.total_excess) / count;
  }
  return rest;
}

std::size_t LaneExcess::StepsAbove(double seconds) const {
  return std::ranges::count_if(steps, [&](const StepWork& step) {
    return step.total_excess / seconds >= 1;
  });
}

bool LaneExcess::IsSteady(double seconds) const {
  constexpr double kMostSteps = 0.75;
  const double median = MedianOf(
      steps, [&](const StepWork& step) { return step.total_excess / seconds; });
  return median >= 1 && static_cast<double>(StepsAbove(seconds / 2)) >=
                            kMostSteps * static_cast<double>(steps.size());
}

std::string LaneExcess::Name(const Profile& profile) const {
  const bool is_one_of_several =
      lane->lane->gpu && lane->rank->dependencies.lanes.size() > 2;
  std::string rank = RankText(profile, *lane->rank);
  if (!is_one_of_several) return rank;
  return absl::StrCat("GPU ", *lane->lane->gpu,
                      NamesRanks(profile) ? " of " + rank : "");
}

Phase PhaseOf(Work work, const Rank& rank) {
  switch (work) {
    case kInputWork:
      return kInput;
    case kCollectionWork:
      return kCollection;
    case kCompilationWork:
      return kCompilation;
    case kOutsideOpsWork:
      return rank.MeanOf([](const Step& step) {
        return step.phases[kPython] - step.phases[kIdle];
      }) > 0
                 ? kPython
                 : kIdle;
    default:
      return kCompute;
  }
}

std::vector<LaneExcess> MeasureExcess(const Replay& replay,
                                      const Peers& peers) {
  std::vector<LaneExcess> all;
  for (const ReplayedLane& lane : replay.lanes()) {
    LaneExcess& own = all.emplace_back(
        LaneExcess{all.size(), &lane, peers.WorkOf(all.size())});
    const auto steps = static_cast<double>(own.steps.size());
    std::array<double, kAsideWork> by_work = {};
    for (const StepWork& step : own.steps) {
      own.mean_seconds += step.total_excess / steps;
      for (std::size_t work = 0; work < by_work.size(); ++work)
        by_work[work] += step.excess[work] / steps;
    }
    const auto most =
        std::ranges::max_element(by_work, {}, [&](double seconds) {
          return own.mean_seconds < 0 ? -seconds : seconds;
        });
    own.work = static_cast<Work>(most - by_work.begin());
    own.work_seconds = *most;
    own.phase = PhaseOf(own.work, *lane.rank);
  }
  return all;
}

}  // namespace tfprof::analysis
