// Runs the job's steps again on paper, from the time that each piece of work
// and each transfer took. Waits are not given: they follow from who needs whom.

#ifndef TFPROF_ANALYSIS_REPLAY_REPLAY_H_
#define TFPROF_ANALYSIS_REPLAY_REPLAY_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "analysis/job/profile.h"
#include "analysis/replay/graph.h"

namespace tfprof::analysis {

// A replay that is further off than this share of a step predicts nothing.
inline constexpr double kLargestReplayError = 0.05;

// The part of a lane that is replayed.
struct ReplayedLane {
  const Rank* rank;
  const Lane* lane;
  bool is_device;
  // The index among the rank's own of the first step that all ranks have.
  std::uint32_t first_step;
  std::span<const Stop> stops;
  Node first_node;  // That of the first of those stops. The others follow it.

  Node NodeOf(const Stop& stop) const {
    return first_node + (&stop - stops.data());
  }
};

struct PathPoint {
  std::uint32_t rank;
  std::int64_t time_ns;
};

class Replay {
 public:
  // Null if nothing depends on anything, or the ranks have no steps in common.
  // The profile must outlast the replay.
  static std::unique_ptr<Replay> Of(const Profile& profile);

  // By how much the ranks' replayed steps differ from the measured, as a share.
  double error() const { return error_; }
  bool can_predict() const {
    return error_ <= kLargestReplayError && profile_.communication.is_matched();
  }
  // The chain of work that has decided when the last step ended, from its
  // start.
  const std::vector<PathPoint>& critical_path() const { return critical_path_; }

  const Profile& profile() const { return profile_; }
  const std::vector<ReplayedLane>& lanes() const { return lanes_; }
  std::uint32_t steps() const { return steps_; }
  // An execution, of which `steps` counts, can be several of the script's
  // steps.
  double step_count() const { return step_count_; }
  // What was measured, without evaluation and checkpoints.
  const Durations& measured() const { return measured_; }
  Node TransferOf(Party party) const;
  // `step` counts from the first one that is replayed.
  float& ShareLeft(const ReplayedLane& lane, std::uint32_t step,
                   std::size_t work, Durations& durations) const {
    return durations.shares_left[FirstShareOf(lane, step) + work];
  }
  // Keeps a change of the durations only in the steps that are true in `steps`.
  void UndoOutside(const std::vector<bool>& steps, const Durations& before,
                   Durations& after) const;

  double step_seconds() const { return step_seconds_; }
  double StepSeconds(const Durations& durations) const;
  double Gain(const Durations& durations) const {
    return step_seconds_ - StepSeconds(durations);
  }

 private:
  // A rank's nodes are its stops, then two for each exchange, and then its end.
  struct RankNodes {
    Node first = kNone;
    std::uint32_t first_step = 0;
    std::uint32_t stops = 0;
    Node end = kNone;
  };

  explicit Replay(const Profile& profile) : profile_(profile) {}

  std::size_t FirstShareOf(const ReplayedLane& lane, std::uint32_t step) const {
    return ((&lane - lanes_.data()) * steps_ + step) * kAsideWork;
  }
  bool ChooseSteps();
  void AddStops(std::uint32_t index);
  void AddExchanges(std::uint32_t index);
  void AddMeetings();
  bool IsReplayed(Party party) const;
  Node ArrivalOf(Party party) const;
  std::vector<double> RunFromMeasuredStart(const Durations& durations) const;
  void CheckAgainstMeasured();
  void FindCriticalPath(Node last, const Durations& durations,
                        const std::vector<double>& times);

  const Profile& profile_;
  Graph graph_;
  std::vector<RankNodes> ranks_;
  std::vector<ReplayedLane> lanes_;
  Node first_meeting_ = 0;
  std::uint32_t steps_ = 0;
  double step_count_ = 0;
  std::int64_t origin_ns_ = 0;
  Durations measured_;
  double step_seconds_ = 0;
  double error_ = 0;
  std::vector<PathPoint> critical_path_;
};

}  // namespace tfprof::analysis

#endif  // TFPROF_ANALYSIS_REPLAY_REPLAY_H_
