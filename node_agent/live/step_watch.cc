#include "node_agent/live/step_watch.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace tfprof::agent {
namespace {

constexpr std::size_t kRecentSteps = 32;
// Caches, allocators and autotuners settle within these.
constexpr std::size_t kWarmUpSteps = 20;
// The scheduler alone can hold a process up by less.
constexpr double kLeastExcessSeconds = 0.02;

}  // namespace

std::optional<wire::Incident> StepWatch::Add(const ring::StepTime& time) {
  steps_per_execution_ = std::max<std::uint64_t>(time.steps, 1);
  timed_steps_ += steps_per_execution_;
  timed_ns_ += time.duration_ns;
  const auto count = static_cast<double>(steps_per_execution_);
  const double seconds = static_cast<double>(time.duration_ns) / 1e9 / count;
  const bool may_be_slow = factor_ > 0 && time.is_excused == 0 &&
                           recent_seconds_.size() >= kWarmUpSteps &&
                           seconds * count > kLeastExcessSeconds;
  const double median = may_be_slow ? Median() : 0;
  recent_seconds_.push_back(seconds);
  if (recent_seconds_.size() > kRecentSteps) recent_seconds_.pop_front();
  if (!may_be_slow || seconds <= factor_ * median ||
      (seconds - median) * count < kLeastExcessSeconds)
    return std::nullopt;
  // At a steady interval, it is an epoch or a checkpoint that no hook has seen.
  const std::uint64_t interval =
      time.last_step - std::exchange(slow_step_, time.last_step);
  if (std::exchange(slow_interval_, interval) == interval) return std::nullopt;
  wire::Incident incident;
  incident.set_trigger(wire::SLOW_STEP);
  incident.set_step(time.last_step);
  incident.set_seconds(seconds);
  incident.set_median_seconds(median);
  return incident;
}

void StepWatch::Describe(wire::RankState& state) const {
  state.set_steps_per_execution(steps_per_execution_);
  state.set_timed_steps(timed_steps_);
  state.set_timed_ns(timed_ns_);
  if (recent_seconds_.empty()) return;
  state.set_median_seconds(Median());
  state.set_quickest_seconds(std::ranges::min(recent_seconds_));
}

double StepWatch::Median() const {
  std::vector<double> seconds(recent_seconds_.begin(), recent_seconds_.end());
  const auto middle = seconds.begin() + std::ssize(seconds) / 2;
  std::ranges::nth_element(seconds, middle);
  return *middle;
}

}  // namespace tfprof::agent
