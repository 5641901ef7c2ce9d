#include "analysis/job/step_budget.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace tfprof::analysis {
namespace {

// Copies what belongs to some of a rank's steps, and forgets whatever leads out
// of them.
class StepCutter {
 public:
  StepCutter(const Dependencies& all, std::uint32_t first_step,
             std::uint32_t steps_end)
      : all_(all),
        kept_{.types = all.types,
              .lanes = all.lanes,
              .backward_seconds_by_step = all.backward_seconds_by_step,
              .first_step = first_step,
              .steps_end = steps_end},
        exchanges_(InKeptSteps(std::span(all.exchanges))),
        new_stops_(all.stops.size(), kNone) {}

  Dependencies Cut() && {
    std::uint32_t count = 0;
    for (Lane& lane : kept_.lanes) NumberStops(lane, count);
    kept_.stops.reserve(count);
    for (std::uint32_t stop = 0; stop < all_.stops.size(); ++stop) {
      if (new_stops_[stop] != kNone) CopyStop(stop);
    }
    kept_.links.shrink_to_fit();
    kept_.exchanges.assign(exchanges_.begin(), exchanges_.end());
    for (Exchange& each : kept_.exchanges) {
      for (std::uint32_t& stop : each.stops) stop = NewStop(stop);
      each.wait_stop = NewStop(each.wait_stop);
      each.follows = NewExchange(each.follows);
      each.queued_behind = NewExchange(each.queued_behind);
      each.same_end_as = NewExchange(each.same_end_as);
    }
    return std::move(kept_);
  }

 private:
  template <typename T>
  std::span<const T> InKeptSteps(std::span<const T> items) const {
    return {std::ranges::lower_bound(items, kept_.first_step, {}, &T::step),
            std::ranges::lower_bound(items, kept_.steps_end, {}, &T::step)};
  }

  // A lane starts with the stop before its first step.
  void NumberStops(Lane& lane, std::uint32_t& count) {
    const std::span<const Stop> stops =
        InKeptSteps(std::span(all_.stops)
                        .subspan(lane.first_stop + 1,
                                 lane.stops_end - lane.first_stop - 1));
    const std::size_t start = stops.data() - all_.stops.data() - 1;
    lane.first_stop = count;
    for (std::size_t i = 0; i <= stops.size(); ++i)
      new_stops_[start + i] = count++;
    lane.stops_end = count;
  }

  void CopyStop(std::uint32_t stop) {
    for (Link link : all_.LinksOf(stop)) {
      link.from = link.kind == digest::Link::EXCHANGE ? NewExchange(link.from)
                                                      : NewStop(link.from);
      if (link.from != kNone) kept_.links.push_back(link);
    }
    kept_.stops.emplace_back(all_.stops[stop]).links_end = kept_.links.size();
  }

  std::uint32_t NewStop(std::uint32_t stop) const {
    return stop == kNone ? kNone : new_stops_[stop];
  }

  std::uint32_t NewExchange(std::uint32_t exchange) const {
    const std::size_t index =
        exchange - (exchanges_.data() - all_.exchanges.data());
    return exchange != kNone && index < exchanges_.size() ? index : kNone;
  }

  const Dependencies& all_;
  Dependencies kept_;
  const std::span<const Exchange> exchanges_;
  std::vector<std::uint32_t> new_stops_;
};

// A quarter goes at a time, so that all the copying stays linear.
bool GiveUpSteps(const Rank& rank, std::optional<summary::Steps>& kept) {
  const std::span<const Step> steps = rank.replayed_steps();
  if (steps.size() <= kFewestStepsToCompare) return false;
  const std::size_t dropped = std::max<std::size_t>(steps.size() / 4, 1);
  // Of an odd number, the end that has lost fewer loses one more.
  const bool is_start_due = rank.dependencies.first_step <=
                            rank.steps.size() - rank.dependencies.steps_end;
  const std::span<const Step> rest = steps.subspan(
      (dropped + (is_start_due ? 1 : 0)) / 2, steps.size() - dropped);
  kept.emplace().set_first(rest.front().number);
  kept->set_last(rest.back().number + rest.back().count - 1);
  return true;
}

// Returns the exchanges and stops that are left.
std::size_t KeepSteps(const std::optional<summary::Steps>& kept, Rank& rank) {
  Dependencies& own = rank.dependencies;
  if (kept && rank.has_marks) {
    own = StepCutter(own, rank.FirstStepFrom(kept->first()),
                     rank.FirstStepFrom(kept->last() + 1))
              .Cut();
  }
  return own.exchanges.size() + own.stops.size();
}

}  // namespace

void StepBudget::FitLastRank(Profile& profile) {
  std::optional<summary::Steps>& kept = profile.replayed_steps;
  held_ += KeepSteps(kept, profile.ranks.back());
  while (held_ > most_ && GiveUpSteps(profile.ranks.back(), kept)) {
    held_ = 0;
    for (Rank& rank : profile.ranks) held_ += KeepSteps(kept, rank);
  }
}

void EstimateOtherSteps(Rank& rank) {
  const std::span<const Step> replayed = rank.replayed_steps();
  if (std::ranges::none_of(replayed, &Step::has_met_others)) return;
  double transfer_seconds = 0;
  double late_seconds = 0;
  const double count = rank.ReplayedStepCount();
  for (const Step& step : replayed) {
    transfer_seconds += (step.phases[kCommunication] - step.waiting_seconds) *
                        step.count / count;
    late_seconds += step.late_seconds * step.count / count;
  }
  for (Step& step : rank.steps) {
    if (&step >= &replayed.front() && &step <= &replayed.back()) continue;
    step.waiting_seconds =
        std::max(step.phases[kCommunication] - transfer_seconds, 0.0);
    step.late_seconds = late_seconds;
  }
}

}  // namespace tfprof::analysis
