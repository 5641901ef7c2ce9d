// Sets each lane beside those that do the same work: the hosts, or the devices,
// of one stage. Only work is compared, so a wait that was passed on is no
// excess.

#ifndef TFPROF_ANALYSIS_REPLAY_PEERS_H_
#define TFPROF_ANALYSIS_REPLAY_PEERS_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "analysis/replay/replay.h"

namespace tfprof::analysis {

// A lane's work in one of the script's steps.
struct StepWork {
  WorkSeconds seconds = {};
  // Beyond the median peer's. It is negative for a lane that has less.
  WorkSeconds excess = {};
  float total_excess = 0;
};

class Peers {
 public:
  // Gets the peers' work between two exchanges, and returns what it should be.
  using Norm = std::function<double(std::span<const double> seconds)>;
  // Each has indices of the replay's lanes. The key is their stage, and whether
  // they are devices.
  using Sets =
      std::map<std::pair<std::uint32_t, bool>, std::vector<std::size_t>>;

  explicit Peers(const Replay& replay);

  const Sets& sets() const { return sets_; }
  std::span<const StepWork> WorkOf(std::size_t lane) const {
    return std::span(work_).subspan(lane * replay_.steps(), replay_.steps());
  }

  static double MedianNorm(std::span<const double> seconds);
  static double MeanNorm(std::span<const double> seconds);
  // Gives the lanes of a set that are `chosen` the norm's work, from each
  // exchange to the next. `chosen` has an entry for each lane of the replay.
  void Level(const std::vector<std::size_t>& set,
             const std::vector<bool>& chosen, const Norm& norm,
             Durations& durations) const;
  // Does that in all sets.
  void Level(const std::vector<bool>& chosen, const Norm& norm,
             Durations& durations) const;

 private:
  const Replay& replay_;
  Sets sets_;
  std::vector<StepWork> work_;  // By lane, and then by step.
};

// Takes from each step's lateness what the rank has only passed on.
void ChargeLatenessToItsStart(const Replay& replay, const Peers& peers,
                              Profile& profile);

}  // namespace tfprof::analysis

#endif  // TFPROF_ANALYSIS_REPLAY_PEERS_H_
