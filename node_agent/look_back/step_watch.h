#ifndef TFPROF_NODE_AGENT_LOOK_BACK_STEP_WATCH_H_
#define TFPROF_NODE_AGENT_LOOK_BACK_STEP_WATCH_H_

#include <cstdint>
#include <deque>
#include <optional>

#include "proto/layouts/ring_layout.h"
#include "proto/live.pb.h"

namespace tfprof::agent {

// Follows one rank's step times, and notices a slow step.
class StepWatch {
 public:
  // A slow step takes more than `factor` times the recent median. 0 finds none.
  explicit StepWatch(double factor) : factor_(factor) {}

  // `queues_work` is for JAX, whose scripts can be many steps ahead of their
  // work.
  std::optional<wire::Incident> Add(const ring::StepTime& time,
                                    bool queues_work = false);
  void Describe(wire::RankState& state) const;

 private:
  struct Pace {
    double usual_seconds = 0;
    // What a slow step is a multiple of.
    double normal_seconds = 0;
    std::uint64_t burst_steps = 0;
  };

  Pace RecentPace() const;
  double QueuedSeconds(double usual_seconds) const;
  double QuickestSeconds() const;

  const double factor_;
  std::deque<double> recent_seconds_;  // Of a step.
  std::uint64_t steps_per_execution_ = 1;
  std::uint64_t timed_steps_ = 0;
  std::uint64_t timed_ns_ = 0;
  // The latest slow step, and its distance from the slow step before.
  std::uint64_t slow_step_ = 0;
  std::uint64_t slow_interval_ = 0;
};

}  // namespace tfprof::agent

#endif  // TFPROF_NODE_AGENT_LOOK_BACK_STEP_WATCH_H_
