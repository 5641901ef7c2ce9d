#include "analysis/findings/lane_excess.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "analysis/job/statistics.h"
#include "analysis/wording/wording.h"

namespace tfprof::analysis {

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
