#include "analysis/findings/counted_steps.h"

#include <algorithm>
#include <cstddef>

#include "analysis/job/statistics.h"

namespace tfprof::analysis {

CountedSteps::CountedSteps(const Replay& replay, LongSteps& long_steps)
    : long_steps_(long_steps), mask_(replay.steps(), true) {
  const ReplayedLane& lane = replay.lanes().front();
  for (std::uint32_t step = 0; step < replay.steps(); ++step) {
    if (const LongStep* paused =
            long_steps.PauseIn(lane.rank->steps[lane.first_step + step].number))
      pauses_.push_back({step, paused});
  }
}

void CountedSteps::LeaveOutPauses() {
  if (pauses_.size() == mask_.size()) return;
  for (const Pause& pause : pauses_) mask_[pause.step] = false;
}

bool CountedSteps::AddPausesIn(Work work, std::span<const StepWork> steps) {
  const double usual =
      MedianOf(steps, [&](const StepWork& step) { return step.excess[work]; });
  std::vector<std::uint32_t> own;
  double all_seconds = 0;
  double longest = 0;
  for (const Pause& pause : pauses_) {
    const double seconds = pause.long_step->pause_seconds;
    if (mask_[pause.step] ||
        steps[pause.step].excess[work] - usual < seconds / 2)
      continue;
    own.push_back(pause.step);
    all_seconds += seconds;
    longest = std::max(longest, seconds);
  }
  // A lone pause in compute or in Python may well have another cause, but these
  // two kinds of work are causes in themselves.
  if (work != kCollectionWork && work != kCompilationWork &&
      !Recurs(all_seconds, longest))
    return false;
  for (const std::uint32_t step : own) mask_[step] = true;
  return !own.empty();
}

void CountedSteps::ClaimPausesIn(std::span<const StepWork> steps) {
  for (const Pause& pause : pauses_) {
    if (mask_[pause.step] &&
        steps[pause.step].total_excess >= pause.long_step->pause_seconds / 2)
      long_steps_.Claim(*pause.long_step);
  }
}

StepWork CountedSteps::Mean(std::span<const StepWork> steps) const {
  const auto count = static_cast<double>(std::ranges::count(mask_, true));
  const auto mean_of = [&](const auto& get) {
    double sum = 0;
    for (std::size_t step = 0; step < steps.size(); ++step)
      sum += mask_[step] ? get(steps[step]) : 0;
    return static_cast<float>(sum / count);
  };
  StepWork mean;
  for (std::size_t work = 0; work < kAsideWork; ++work) {
    mean.seconds[work] =
        mean_of([&](const StepWork& step) { return step.seconds[work]; });
    mean.excess[work] =
        mean_of([&](const StepWork& step) { return step.excess[work]; });
  }
  mean.total_excess =
      mean_of([](const StepWork& step) { return step.total_excess; });
  return mean;
}

double CountedSteps::InAllSteps(double gain) const {
  return gain * static_cast<double>(mask_.size()) /
         static_cast<double>(std::ranges::count(mask_, true));
}

}  // namespace tfprof::analysis
