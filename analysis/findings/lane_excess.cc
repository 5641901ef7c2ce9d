#include "analysis/findings/lane_excess.h"

#include <algorithm>
#include <array>
#include <functional>

#include "absl/strings/str_cat.h"
#include "analysis/job/statistics.h"
#include "analysis/wording/wording.h"

namespace tfprof::analysis {
namespace {

template <typename Get>
double MeanOf(std::span<const StepWork> steps, const Get& get) {
  double sum = 0;
  for (const StepWork& step : steps) sum += std::invoke(get, step);
  return sum / static_cast<double>(steps.size());
}

// `share_of` gives a step's excess as a share of the limit.
template <typename Get>
bool IsSteadyBy(std::span<const StepWork> steps, const Get& share_of) {
  constexpr double kMostSteps = 0.75;
  return MedianOf(steps, share_of) >= 1 &&
         MeanOf(steps, [&](const StepWork& step) {
           return share_of(step) >= 0.5 ? 1 : 0;
         }) >= kMostSteps;
}

}  // namespace

void LaneExcess::Measure(const CountedSteps& counted) {
  const std::vector<StepWork> own = counted.Of(steps);
  mean_seconds = MeanOf(own, &StepWork::total_excess);
  work = MainWorkOf(own);
  work_seconds =
      MeanOf(own, [&](const StepWork& step) { return step.excess[work]; });
  phase = PhaseOf(work, *lane->rank);
  compute_seconds = MeanOf(
      own, [](const StepWork& step) { return step.seconds[kComputeWork]; });
}

std::size_t LaneExcess::StepsAbove(double seconds) const {
  return std::ranges::count_if(steps, [&](const StepWork& step) {
    return std::max(step.total_excess, step.excess[work]) >= seconds;
  });
}

bool LaneExcess::IsSteady(double seconds, const CountedSteps& counted) const {
  return IsSteadyBy(counted.Of(steps), [&](const StepWork& step) {
    return step.total_excess / seconds;
  });
}

bool LaneExcess::IsSteadyInWork(double seconds,
                                const CountedSteps& counted) const {
  return IsSteadyBy(counted.Of(steps), [&](const StepWork& step) {
    return step.excess[work] / seconds;
  });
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

Work MainWorkOf(std::span<const StepWork> steps) {
  std::array<double, kAsideWork> by_work = {};
  for (std::size_t work = 0; work < by_work.size(); ++work) {
    by_work[work] =
        MeanOf(steps, [&](const StepWork& step) { return step.excess[work]; });
  }
  const auto most = MeanOf(steps, &StepWork::total_excess) < 0
                        ? std::ranges::min_element(by_work)
                        : std::ranges::max_element(by_work);
  return static_cast<Work>(most - by_work.begin());
}

}  // namespace tfprof::analysis
