#include "analysis/replay/replay.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

namespace tfprof::analysis {

std::unique_ptr<Replay> Replay::Of(const Profile& profile) {
  std::unique_ptr<Replay> replay(new Replay(profile));
  if (!profile.has_steps || !profile.has_split || !replay->ChooseSteps())
    return nullptr;
  for (std::uint32_t index = 0; index < profile.ranks.size(); ++index) {
    if (replay->ranks_[index].first == kNone) continue;
    replay->AddStops(index);
    replay->AddExchanges(index);
  }
  replay->AddMeetings();
  replay->graph_.Order();
  replay->measured_.shares_left.assign(
      replay->lanes_.size() * replay->steps_ * kAsideWork, 1);
  replay->CheckAgainstMeasured();
  replay->step_seconds_ = replay->StepSeconds(replay->measured_);
  return replay;
}

bool Replay::ChooseSteps() {
  const auto takes_part = [](const Rank& rank) {
    return rank.has_marks && !rank.dependencies.lanes.empty();
  };
  std::uint64_t first = 0;
  std::uint64_t last = UINT64_MAX;
  for (const Rank& rank : profile_.ranks) {
    if (!takes_part(rank)) continue;
    const std::span<const Step> steps = rank.replayed_steps();
    if (steps.empty()) return false;
    first = std::max(first, steps.front().number);
    last = std::min(last, steps.back().number);
  }
  std::size_t edges = profile_.communication.parties.size();
  for (const Rank& rank : profile_.ranks) {
    RankNodes& nodes = ranks_.emplace_back();
    if (!takes_part(rank)) continue;
    const Dependencies& own = rank.dependencies;
    nodes = {first_meeting_, rank.FirstStepFrom(first),
             static_cast<std::uint32_t>(own.stops.size())};
    nodes.end = nodes.first + nodes.stops + 2 * own.exchanges.size();
    first_meeting_ = nodes.end + 1;
    edges += own.stops.size() + own.links.size() + 4 * own.exchanges.size();
    const std::uint32_t end = rank.FirstStepFrom(last + 1);
    if (end <= nodes.first_step ||
        (steps_ != 0 && steps_ != end - nodes.first_step))
      return false;
    steps_ = end - nodes.first_step;
    step_count_ = 0;
    for (std::uint32_t i = nodes.first_step; i < end; ++i)
      step_count_ += rank.steps[i].count;
    origin_ns_ = rank.steps[nodes.first_step].time.start_ns;
  }
  const std::size_t nodes =
      first_meeting_ + profile_.communication.meetings.size();
  graph_.Reserve(nodes, edges);
  measured_.seconds.resize(nodes);
  measured_.is_fed.resize(nodes);
  return steps_ > 0;
}

bool Replay::IsReplayed(Party party) const {
  const RankNodes& nodes = ranks_[party.rank];
  return nodes.first != kNone &&
         profile_.ranks[party.rank]
                     .dependencies.exchanges[party.exchange]
                     .step -
                 nodes.first_step <
             steps_;
}

Node Replay::ArrivalOf(Party party) const {
  return ranks_[party.rank].first + ranks_[party.rank].stops +
         2 * party.exchange;
}

Node Replay::TransferOf(Party party) const {
  if (ranks_[party.rank].first == kNone) return kNone;
  const std::uint32_t shared = profile_.ranks[party.rank]
                                   .dependencies.exchanges[party.exchange]
                                   .same_end_as;
  return ArrivalOf({party.rank, shared != kNone ? shared : party.exchange}) + 1;
}

void Replay::UndoOutside(const std::vector<bool>& steps,
                         const Durations& before, Durations& after) const {
  for (const ReplayedLane& lane : lanes_) {
    for (const Stop& stop : lane.stops) {
      if (steps[stop.step - lane.first_step]) continue;
      const Node node = lane.NodeOf(stop);
      after.seconds[node] = before.seconds[node];
      after.is_fed[node] = before.is_fed[node];
    }
    for (std::uint32_t step = 0; step < steps_; ++step) {
      const std::size_t first = FirstShareOf(lane, step);
      if (!steps[step])
        std::copy_n(&before.shares_left[first], kAsideWork,
                    &after.shares_left[first]);
    }
  }
  for (Party party{}; party.rank < ranks_.size(); ++party.rank) {
    const std::vector<Exchange>& exchanges =
        profile_.ranks[party.rank].dependencies.exchanges;
    for (party.exchange = 0; party.exchange < exchanges.size();
         ++party.exchange) {
      if (IsReplayed(party) && !steps[exchanges[party.exchange].step -
                                      ranks_[party.rank].first_step])
        after.seconds[TransferOf(party)] = before.seconds[TransferOf(party)];
    }
  }
}

// Stops outside the replayed steps are starts that stay at minus infinity.
void Replay::AddStops(std::uint32_t index) {
  const Rank& rank = profile_.ranks[index];
  const Dependencies& own = rank.dependencies;
  const RankNodes& nodes = ranks_[index];
  for (const Lane& lane : own.lanes) {
    const std::span all = std::span(own.stops).subspan(
        lane.first_stop + 1, lane.stops_end - lane.first_stop - 1);
    const std::span stops(
        std::ranges::lower_bound(all, nodes.first_step, {}, &Stop::step),
        std::ranges::lower_bound(all, nodes.first_step + steps_, {},
                                 &Stop::step));
    const auto first =
        static_cast<std::uint32_t>(stops.data() - own.stops.data());
    lanes_.push_back({&rank, &lane, &lane != own.lanes.data(), nodes.first_step,
                      stops, nodes.first + first});
    for (std::uint32_t stop = lane.first_stop; stop < lane.stops_end; ++stop) {
      const bool is_replayed = stop - first < stops.size();
      graph_.AddNode(is_replayed ? Graph::Kind::kWork : Graph::Kind::kStart);
      if (!is_replayed) continue;
      const WorkSeconds& work = own.stops[stop].seconds;
      measured_.seconds[nodes.first + stop] =
          std::reduce(work.begin(), work.begin() + kAsideWork);
      // A wait that found its exchange done has still taken a little time.
      double brief_wait = 0;
      for (const Link& link : own.LinksOf(stop)) {
        if (link.kind != digest::Link::EXCHANGE ||
            !own.exchanges[link.from].end_is_bound)
          continue;
        const Exchange& done = own.exchanges[link.from];
        brief_wait = trace::Span{done.awaited_ns, done.time.end_ns}.seconds();
      }
      graph_.AddEdge(nodes.first + stop - 1, static_cast<float>(brief_wait));
      for (const Link& link : own.LinksOf(stop)) {
        graph_.AddEdge(link.kind == digest::Link::EXCHANGE
                           ? TransferOf({index, link.from})
                           : nodes.first + link.from,
                       link.delay_seconds, link.kind == digest::Link::LOADER);
      }
    }
  }
}

void Replay::AddExchanges(std::uint32_t index) {
  const Communication& all = profile_.communication;
  const Dependencies& own = profile_.ranks[index].dependencies;
  std::multimap<std::uint32_t, std::uint32_t> companions;
  for (std::uint32_t i = 0; i < own.exchanges.size(); ++i) {
    if (own.exchanges[i].same_end_as != kNone)
      companions.emplace(own.exchanges[i].same_end_as, i);
  }
  for (Party party{index, 0}; party.exchange < own.exchanges.size();
       ++party.exchange) {
    const Exchange& exchange = own.exchanges[party.exchange];
    const Graph::Kind kind =
        IsReplayed(party) ? Graph::Kind::kTransfer : Graph::Kind::kStart;
    graph_.AddNode(kind);
    if (kind == Graph::Kind::kStart) {
      graph_.AddNode(kind);
      continue;
    }
    measured_.seconds[ArrivalOf(party)] = exchange.delay_seconds;
    for (const std::uint32_t stop : exchange.stops) {
      if (stop != kNone) graph_.AddEdge(ranks_[index].first + stop);
    }
    if (exchange.follows != kNone)
      graph_.AddEdge(TransferOf({index, exchange.follows}));
    graph_.AddNode(kind);
    if (exchange.same_end_as == kNone)
      measured_.seconds[ArrivalOf(party) + 1] = exchange.transfer_seconds;
    graph_.AddEdge(ArrivalOf(party));
    if (exchange.awaited_party != kNone) {
      if (exchange.awaited_party ==
          all.meetings[exchange.meeting].first_party) {
        graph_.AddEdge(first_meeting_ + exchange.meeting);
      } else if (IsReplayed(all.parties[exchange.awaited_party])) {
        graph_.AddEdge(ArrivalOf(all.parties[exchange.awaited_party]));
      }
    }
    if (exchange.queued_behind != kNone)
      graph_.AddEdge(TransferOf({index, exchange.queued_behind}));
    for (auto [each, end] = companions.equal_range(party.exchange); each != end;
         ++each)
      graph_.AddEdge(ArrivalOf({index, each->second}) + 1);
  }
  graph_.AddNode(Graph::Kind::kTransfer);
  for (const ReplayedLane& lane : std::span(lanes_).last(own.lanes.size()))
    graph_.AddEdge(lane.first_node + lane.stops.size() - 1);
}

void Replay::AddMeetings() {
  for (const Meeting& meeting : profile_.communication.meetings) {
    graph_.AddNode(Graph::Kind::kTransfer);
    for (const Party party : profile_.communication.PartiesOf(meeting)) {
      if (IsReplayed(party)) graph_.AddEdge(ArrivalOf(party));
    }
  }
}

std::vector<double> Replay::RunFromMeasuredStart(
    const Durations& durations) const {
  std::vector<double> times(graph_.size(), -HUGE_VAL);
  for (const ReplayedLane& lane : lanes_) {
    times[lane.first_node - 1] =
        trace::Span{origin_ns_, (lane.stops.data() - 1)->time_ns +
                                    lane.rank->clock_shift_ns}
            .seconds();
  }
  graph_.Run(durations, times);
  return times;
}

// How far the ranks were apart at the start is a result of what is to be
// changed. So the steps are run twice in a row, and only the second time
// counts.
double Replay::StepSeconds(const Durations& durations) const {
  std::vector<double> times = RunFromMeasuredStart(durations);
  std::vector<double> first_ends;
  first_ends.reserve(ranks_.size());
  for (const RankNodes& nodes : ranks_)
    first_ends.push_back(nodes.end != kNone ? times[nodes.end] : 0);
  for (const ReplayedLane& lane : lanes_)
    times[lane.first_node - 1] = times[lane.first_node + lane.stops.size() - 1];
  graph_.Run(durations, times);
  double longest = 0;
  for (std::size_t i = 0; i < ranks_.size(); ++i) {
    if (ranks_[i].end != kNone)
      longest = std::max(longest, times[ranks_[i].end] - first_ends[i]);
  }
  return longest / step_count_;
}

void Replay::CheckAgainstMeasured() {
  Durations with_asides = measured_;
  for (const ReplayedLane& lane : lanes_) {
    for (const Stop& stop : lane.stops)
      with_asides.seconds[lane.NodeOf(stop)] += stop.seconds[kAsideWork];
  }
  const std::vector<double> times = RunFromMeasuredStart(with_asides);
  double missed_seconds = 0;
  double all_seconds = 0;
  Node last = kNone;
  for (std::size_t i = 0; i < ranks_.size(); ++i) {
    const RankNodes& nodes = ranks_[i];
    if (nodes.end == kNone) continue;
    const Rank& rank = profile_.ranks[i];
    const trace::Span time = {
        rank.steps[nodes.first_step].time.start_ns,
        rank.steps[nodes.first_step + steps_ - 1].time.end_ns};
    all_seconds += time.seconds();
    missed_seconds += std::abs(
        times[nodes.end] -
        trace::Span{origin_ns_, time.end_ns + rank.clock_shift_ns}.seconds());
    if (last == kNone || times[nodes.end] > times[last]) last = nodes.end;
  }
  error_ = all_seconds > 0 ? std::min(missed_seconds / all_seconds, 1.0) : 1;
  FindCriticalPath(last, with_asides, times);
}

void Replay::FindCriticalPath(Node last, const Durations& durations,
                              const std::vector<double>& times) {
  std::map<Node, std::uint32_t> by_end;
  for (std::uint32_t i = 0; i < ranks_.size(); ++i) {
    if (ranks_[i].end != kNone) by_end[ranks_[i].end] = i;
  }
  for (Node node = last, later = kNone; node != later;
       later = std::exchange(node, graph_.CauseOf(node, durations, times))) {
    if (node >= first_meeting_ || by_end.contains(node)) continue;
    const std::uint32_t index = by_end.lower_bound(node)->second;
    const Rank& rank = profile_.ranks[index];
    const std::uint32_t offset = node - ranks_[index].first;
    PathPoint point{rank.number};
    if (const std::uint32_t stops = ranks_[index].stops; offset < stops) {
      point.time_ns = rank.dependencies.stops[offset].time_ns;
    } else {
      const trace::Span time =
          rank.dependencies.exchanges[(offset - stops) / 2].time;
      point.time_ns = (offset - stops) % 2 == 0 ? time.start_ns : time.end_ns;
    }
    // Only the points where the path comes to a rank or leaves it are kept.
    const std::size_t size = critical_path_.size();
    if (size >= 2 && critical_path_[size - 1].rank == point.rank &&
        critical_path_[size - 2].rank == point.rank)
      critical_path_.pop_back();
    critical_path_.push_back(point);
  }
  std::ranges::reverse(critical_path_);
}

}  // namespace tfprof::analysis
