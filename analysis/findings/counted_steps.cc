#include "analysis/findings/counted_steps.h"

#include <algorithm>
#include <cstddef>
#include <set>
#include <utility>

#include "analysis/job/statistics.h"

namespace tfprof::analysis {

CountedSteps::CountedSteps(const Replay& replay, const LongSteps& long_steps)
    : replay_(&replay), mask_(replay.steps(), true) {
  const ReplayedLane& lane = replay.lanes().front();
  for (std::uint32_t step = 0; step < replay.steps(); ++step) {
    if (const LongStep* found =
            long_steps.Find(lane.rank->steps[lane.first_step + step].number))
      long_.push_back({step, found});
  }
}

CountedSteps CountedSteps::WithoutPauses() const {
  return Without(/*only_pauses=*/true);
}

CountedSteps CountedSteps::WithoutLongSteps() const {
  return Without(/*only_pauses=*/false);
}

CountedSteps CountedSteps::Without(bool only_pauses) const {
  CountedSteps rest = *this;
  for (const auto [step, found] : long_) {
    if (!only_pauses || found->pause_seconds > 0) rest.mask_[step] = false;
  }
  return std::ranges::count(rest.mask_, true) > 0 ? rest : *this;
}

bool CountedSteps::AddPausesIn(Work work, std::span<const StepWork> steps,
                               std::size_t fewest_ranks) {
  const double usual =
      MedianOf(steps, [&](const StepWork& step) { return step.excess[work]; });
  std::vector<std::uint32_t> own;
  std::set<std::uint32_t> ranks;
  double all_seconds = 0;
  double longest = 0;
  for (const auto [step, found] : long_) {
    if (mask_[step] ||
        steps[step].excess[work] - usual < found->pause_seconds / 2)
      continue;
    own.push_back(step);
    ranks.insert(found->busiest_rank);
    all_seconds += found->pause_seconds;
    longest = std::max(longest, found->pause_seconds);
  }
  // A lone pause in compute or in Python may well have another cause, but these
  // two kinds of work are causes in themselves.
  if (work != kCollectionWork && work != kCompilationWork &&
      (!Recurs(all_seconds, longest) || ranks.size() < fewest_ranks))
    return false;
  for (const std::uint32_t step : own) mask_[step] = true;
  return !own.empty();
}

void CountedSteps::ClaimPausesIn(std::span<const StepWork> steps,
                                 LongSteps& long_steps) const {
  for (const auto [step, found] : long_) {
    if (mask_[step] && found->pause_seconds > 0 &&
        steps[step].total_excess >= found->pause_seconds / 2)
      long_steps.Claim(*found);
  }
}

std::vector<StepWork> CountedSteps::Of(std::span<const StepWork> steps) const {
  std::vector<StepWork> counted;
  for (std::size_t step = 0; step < steps.size(); ++step) {
    if (mask_[step]) counted.push_back(steps[step]);
  }
  return counted;
}

Fix CountedSteps::Restrict(Fix fix) const {
  return [this, fix = std::move(fix)](Durations& durations) {
    // The copy would be large in a large job.
    if (std::ranges::count(mask_, false) == 0) return fix(durations);
    const Durations before = durations;
    fix(durations);
    replay_->UndoOutside(mask_, before, durations);
  };
}

double CountedSteps::InAllSteps(double gain) const {
  return gain * static_cast<double>(mask_.size()) /
         static_cast<double>(std::ranges::count(mask_, true));
}

}  // namespace tfprof::analysis
