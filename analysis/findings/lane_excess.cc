#include "analysis/findings/lane_excess.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "analysis/job/statistics.h"
#include "analysis/wording/wording.h"

namespace tfprof::analysis {

void LaneExcess::Measure(const CountedSteps& counted) {
  const StepWork mean = counted.Mean(steps);
  mean_seconds = mean.total_excess;
  work = MainWorkOf(mean);
  work_seconds = mean.excess[work];
  phase = PhaseOf(work, *lane->rank);
  compute_seconds = mean.seconds[kComputeWork];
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

std::vector<LaneExcess> MeasureExcess(const Replay& replay, const Peers& peers,
                                      const CountedSteps& counted) {
  std::vector<LaneExcess> all;
  all.reserve(replay.lanes().size());
  for (const ReplayedLane& lane : replay.lanes()) {
    all.push_back({all.size(), &lane, peers.WorkOf(all.size())});
    all.back().Measure(counted);
  }
  return all;
}

Work MainWorkOf(const StepWork& step) {
  const std::span<const float> excess =
      std::span(step.excess).first(kAsideWork);
  const auto most = step.total_excess < 0 ? std::ranges::min_element(excess)
                                          : std::ranges::max_element(excess);
  return static_cast<Work>(most - excess.begin());
}

}  // namespace tfprof::analysis
