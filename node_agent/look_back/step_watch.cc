#include "node_agent/look_back/step_watch.h"

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "trace/model/xla_pairing.h"

namespace tfprof::agent {
namespace {

// JAX dispatches so many steps before it waits for the first.
constexpr std::size_t kQueuedSteps = trace::kMostQueuedXlaRuns;
constexpr std::size_t kBlock = 2 * kQueuedSteps;
constexpr std::size_t kKeptSteps = 3 * kBlock;
// Caches, allocators and autotuners settle within these.
constexpr std::size_t kWarmUpSteps = 20;
// The scheduler alone can cause a shorter delay than this.
constexpr double kLeastExcessSeconds = 0.02;

// The longest step is left out, as it may be a validation or a hang.
double TrimmedMean(std::span<const double> seconds) {
  if (seconds.size() < 2) return seconds.front();
  return (std::reduce(seconds.begin(), seconds.end()) -
          std::ranges::max(seconds)) /
         static_cast<double>(seconds.size() - 1);
}

}  // namespace

std::optional<wire::Incident> StepWatch::Add(const ring::StepTime& time,
                                             bool queues_work) {
  steps_per_execution_ = std::max<std::uint64_t>(time.steps, 1);
  timed_steps_ += steps_per_execution_;
  timed_ns_ += time.duration_ns;
  const auto count = static_cast<double>(steps_per_execution_);
  const double seconds = static_cast<double>(time.duration_ns) / 1e9 / count;
  // Only after a script has waited for its queue is the pace of its work known.
  const bool may_be_slow =
      factor_ > 0 && time.is_excused == 0 &&
      recent_seconds_.size() >= (queues_work ? kBlock : kWarmUpSteps) &&
      seconds * count > kLeastExcessSeconds;
  Pace pace = may_be_slow ? RecentPace() : Pace();
  if (may_be_slow && queues_work)
    pace.normal_seconds =
        std::max(pace.normal_seconds, QueuedSeconds(pace.usual_seconds));
  recent_seconds_.push_back(seconds);
  if (recent_seconds_.size() > kKeptSteps) recent_seconds_.pop_front();
  if (!may_be_slow || seconds <= factor_ * pace.normal_seconds ||
      (seconds - pace.normal_seconds) * count < kLeastExcessSeconds)
    return std::nullopt;
  // A slow step at a steady interval is an epoch's end or a checkpoint that no
  // hook has seen.
  const std::uint64_t interval =
      time.last_step - std::exchange(slow_step_, time.last_step);
  if (std::exchange(slow_interval_, interval) == interval) return std::nullopt;
  wire::Incident incident;
  incident.set_trigger(wire::SLOW_STEP);
  incident.set_step(time.last_step);
  incident.set_seconds(seconds);
  incident.set_usual_seconds(pace.usual_seconds);
  incident.set_queued_steps(queues_work ? kQueuedSteps : 0);
  return incident;
}

void StepWatch::Describe(wire::RankState& state) const {
  state.set_steps_per_execution(steps_per_execution_);
  state.set_timed_steps(timed_steps_);
  state.set_timed_ns(timed_ns_);
  if (recent_seconds_.empty()) return;
  const Pace pace = RecentPace();
  state.set_usual_seconds(pace.usual_seconds);
  state.set_burst_steps(pace.burst_steps * steps_per_execution_);
  state.set_quickest_seconds(QuickestSeconds());
}

StepWatch::Pace StepWatch::RecentPace() const {
  std::vector<double> seconds(
      recent_seconds_.end() -
          std::min<std::ptrdiff_t>(std::ssize(recent_seconds_), kBlock),
      recent_seconds_.end());
  std::ranges::sort(seconds);
  const double median = seconds[seconds.size() / 2];
  const double mean = TrimmedMean(seconds);
  if (mean <= 4 * median) return {median, median, 0};
  // Most steps only dispatch their work, and now and then one waits for it all.
  return {mean, seconds[seconds.size() - 2],
          static_cast<std::uint64_t>(
              std::ranges::lower_bound(seconds, mean / 4) - seconds.begin())};
}

// The work of the longest recent series of steps that have only dispatched. An
// ordinary wait can last that long.
double StepWatch::QueuedSeconds(double usual_seconds) const {
  const double work_seconds =
      std::max(usual_seconds,
               std::reduce(recent_seconds_.begin(), recent_seconds_.end()) /
                   static_cast<double>(recent_seconds_.size()));
  std::size_t series = 0;
  std::size_t longest = 0;
  for (const double seconds : recent_seconds_) {
    series = seconds < work_seconds / 4 ? series + 1 : 0;
    longest = std::max(longest, series);
  }
  return static_cast<double>(std::min(longest, kQueuedSteps)) * work_seconds;
}

double StepWatch::QuickestSeconds() const {
  const std::vector<double> seconds(recent_seconds_.begin(),
                                    recent_seconds_.end());
  // Steps that really are quicker fill a block in no time.
  constexpr double kLeastEarlySeconds = 0.002;
  if (seconds.size() < kBlock)
    return std::max(std::ranges::min(seconds), kLeastEarlySeconds);
  double quickest = TrimmedMean(std::span(seconds).last(kBlock));
  for (std::size_t i = 0; i + kBlock <= seconds.size(); i += kBlock / 2)
    quickest =
        std::min(quickest, TrimmedMean(std::span(seconds).subspan(i, kBlock)));
  constexpr double kMargin = 1.5;
  return quickest / kMargin;
}

}  // namespace tfprof::agent
