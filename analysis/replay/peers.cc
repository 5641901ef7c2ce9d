#include "analysis/replay/peers.h"

#include <algorithm>
#include <numeric>

#include "analysis/job/statistics.h"

namespace tfprof::analysis {
namespace {

double Total(const WorkSeconds& seconds) {
  return std::reduce(seconds.begin(), seconds.begin() + kAsideWork, 0.0);
}

// One lane in one step, of which `stops` has what is still to be levelled.
struct Cursor {
  const ReplayedLane* lane;
  std::span<const Stop> stops;
  bool is_chosen;
};

// Takes the stops up to that stretch's end off the cursor.
std::span<const Stop> TakeStretch(std::uint32_t stretch, Cursor& cursor) {
  const auto end = std::ranges::find_if(
      cursor.stops, [&](const Stop& stop) { return stop.stretch > stretch; });
  const std::span<const Stop> taken(cursor.stops.begin(), end);
  cursor.stops = cursor.stops.subspan(taken.size());
  return taken;
}

// The kinds of work in which the lane exceeds its peers shrink most.
void SetWork(const Replay& replay, const ReplayedLane& lane,
             std::span<const Stop> stops, double wanted, Durations& durations) {
  if (stops.empty()) {
    // Two exchanges have started together, so the stop before gets the work.
    if (stops.data() != lane.stops.data())
      durations.seconds[lane.NodeOf(*(stops.data() - 1))] +=
          static_cast<float>(wanted);
    return;
  }
  const auto usual = [&](const Stop& stop) {
    double seconds = 0;
    for (std::size_t work = 0; work < kAsideWork; ++work) {
      seconds +=
          stop.seconds[work] *
          replay.ShareLeft(lane, stop.step - lane.first_step, work, durations);
    }
    return seconds;
  };
  double own = 0;
  for (const Stop& stop : stops) own += usual(stop);
  for (const Stop& stop : stops) {
    durations.seconds[lane.NodeOf(stop)] = static_cast<float>(
        own > 0 ? usual(stop) * wanted / own
                : wanted / static_cast<double>(stops.size()));
    durations.is_fed[lane.NodeOf(stop)] = true;
  }
}

}  // namespace

Peers::Peers(const Replay& replay)
    : replay_(replay), work_(replay.lanes().size() * replay.steps()) {
  const std::uint32_t steps = replay.steps();
  for (std::size_t index = 0; index < replay.lanes().size(); ++index) {
    const ReplayedLane& lane = replay.lanes()[index];
    sets_[{lane.rank->stage, lane.is_device}].push_back(index);
    for (const Stop& stop : lane.stops) {
      WorkSeconds& sums =
          work_[index * steps + stop.step - lane.first_step].seconds;
      for (std::size_t work = 0; work < kAsideWork; ++work)
        sums[work] += stop.seconds[work] /
                      static_cast<float>(lane.rank->steps[stop.step].count);
    }
  }
  for (const auto& [key, set] : sets_) {
    for (std::uint32_t step = 0; step < steps; ++step) {
      const auto of = [&](std::size_t lane) -> StepWork& {
        return work_[lane * steps + step];
      };
      for (std::size_t work = 0; work < kAsideWork; ++work) {
        const double usual = MedianOf(
            set, [&](std::size_t lane) { return of(lane).seconds[work]; });
        for (const std::size_t lane : set)
          of(lane).excess[work] =
              static_cast<float>(of(lane).seconds[work] - usual);
      }
      const double usual = MedianOf(
          set, [&](std::size_t lane) { return Total(of(lane).seconds); });
      for (const std::size_t lane : set)
        of(lane).total_excess =
            static_cast<float>(Total(of(lane).seconds) - usual);
    }
  }
}

double Peers::MedianNorm(std::span<const double> seconds) {
  return Median({seconds.begin(), seconds.end()});
}

double Peers::MeanNorm(std::span<const double> seconds) {
  return std::reduce(seconds.begin(), seconds.end()) /
         static_cast<double>(seconds.size());
}

void Peers::Level(const std::vector<std::size_t>& set,
                  const std::vector<bool>& chosen, const Norm& norm,
                  Durations& durations) const {
  if (std::ranges::none_of(set, [&](std::size_t lane) { return chosen[lane]; }))
    return;
  std::vector<Cursor> cursors;
  std::vector<std::span<const Stop>> stretches(set.size());
  std::vector<double> seconds(set.size());
  for (std::uint32_t step = 0; step < replay_.steps(); ++step) {
    cursors.clear();
    std::uint32_t exchanges = kNone;
    bool are_alike = true;
    for (const std::size_t index : set) {
      const ReplayedLane& lane = replay_.lanes()[index];
      const auto stops = std::ranges::equal_range(
          lane.stops, lane.first_step + step, {}, &Stop::step);
      cursors.push_back({&lane, {stops.begin(), stops.end()}, chosen[index]});
      const std::uint32_t own =
          lane.lane->exchanges_by_step[lane.first_step + step];
      are_alike = are_alike && (exchanges == kNone || exchanges == own);
      exchanges = own;
      const StepWork& has = WorkOf(index)[step];
      for (std::size_t work = 0; chosen[index] && work < kAsideWork; ++work) {
        if (has.seconds[work] > 0)
          replay_.ShareLeft(lane, step, work, durations) =
              1 - has.excess[work] / has.seconds[work];
      }
    }
    // Lanes with different exchanges can only be compared by whole steps.
    for (std::uint32_t stretch = are_alike ? 0 : exchanges;
         stretch <= exchanges; ++stretch) {
      for (std::size_t i = 0; i < cursors.size(); ++i) {
        stretches[i] =
            TakeStretch(stretch == exchanges ? kNone : stretch, cursors[i]);
        seconds[i] = 0;
        for (const Stop& stop : stretches[i]) seconds[i] += Total(stop.seconds);
      }
      const double wanted = norm(seconds);
      for (std::size_t i = 0; i < cursors.size(); ++i) {
        if (cursors[i].is_chosen)
          SetWork(replay_, *cursors[i].lane, stretches[i], wanted, durations);
      }
    }
  }
}

void Peers::Level(const std::vector<bool>& chosen, const Norm& norm,
                  Durations& durations) const {
  for (const auto& [key, set] : sets_) Level(set, chosen, norm, durations);
}

void ChargeLatenessToItsStart(const Replay& replay, const Peers& peers,
                              Profile& profile) {
  std::vector<double> excess(replay.steps());
  for (std::size_t index = 0; index < replay.lanes().size(); ++index) {
    const ReplayedLane& lane = replay.lanes()[index];
    if (!lane.is_device) std::ranges::fill(excess, 0);
    for (std::uint32_t step = 0; step < replay.steps(); ++step)
      excess[step] = std::max<double>(excess[step],
                                      peers.WorkOf(index)[step].total_excess);
    if (lane.lane != &lane.rank->dependencies.lanes.back()) continue;
    Rank& rank = profile.ranks[lane.rank - profile.ranks.data()];
    for (std::uint32_t step = 0; step < replay.steps(); ++step) {
      double& late = rank.steps[lane.first_step + step].late_seconds;
      late = std::min(late, excess[step]);
    }
  }
}

}  // namespace tfprof::analysis
