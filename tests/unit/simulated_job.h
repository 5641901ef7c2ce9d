// A parallel job whose ranks follow programs, on paper. It shares no code with
// the replay, so a second simulation tells what a fix really gains.

#ifndef TFPROF_TESTS_UNIT_SIMULATED_JOB_H_
#define TFPROF_TESTS_UNIT_SIMULATED_JOB_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "analysis/digest/host_digest.h"
#include "analysis/summary/run.h"
#include "proto/layouts/exchange_stats.h"

namespace tfprof {

// Times are in milliseconds.
struct Action {
  enum Kind : std::uint8_t {
    kLoad,
    kCompute,
    kBackward,
    // A GPU stands still, for no reason that an event shows.
    kMystery,
    kAllReduce,
    kSend,
    kReceive
  };

  Kind kind;
  double length;
  // The members are `first`, and `size` - 1 more at that stride. Of a message,
  // `first` is the peer.
  int first = 0;
  int size = 2;
  int stride = 1;
  std::uint32_t bytes = 1'000'000;
};
using Program = std::vector<Action>;

class SimulatedJob {
 public:
  struct Options {
    int ranks = 4;
    int ranks_per_host = 1;
    int steps = 8;
    bool uses_gpus = false;
    // All ranks are then GPUs of one process.
    bool is_one_process = false;
    bool tells_identities = true;
    std::size_t most_exchanges_and_stops = analysis::kMostExchangesAndStops;
    std::function<bool(int rank)> is_recorded = [](int) { return true; };
    std::function<Program(int rank, int step)> program;
    // A GPU's counters in the middle of each of its actions, by their names.
    std::function<std::map<std::string, double>(int rank, Action::Kind)>
        gpu_counters;
  };

  explicit SimulatedJob(Options options)
      : options_(std::move(options)), ranks_(options_.ranks) {
    for (bool has_moved = true; std::exchange(has_moved, false);) {
      for (int rank = 0; rank < options_.ranks; ++rank) {
        while (Advance(rank)) has_moved = true;
      }
    }
  }

  // Leaves out the first step, in which the ranks start together.
  double StepMs() const {
    double longest = 0;
    for (const Rank& rank : ranks_)
      longest =
          std::max(longest, rank.step_ends.back() - rank.step_ends.front());
    return longest / (options_.steps - 1);
  }

  int hosts() const {
    return options_.is_one_process ? 1
                                   : options_.ranks / options_.ranks_per_host;
  }

  absl::StatusOr<digest::HostDigest> Digest(int host) const {
    Trace trace(*this, host);
    return analysis::DigestHost(trace, {ranks_.size()});
  }

  analysis::Run Analyse() const {
    return Merge([&](const Path&, std::uint32_t host) {
      return Digest(static_cast<int>(host));
    });
  }

  analysis::Run Merge(const analysis::DigestOf& digest_of) const {
    summary::Summary known;
    known.set_format(1);
    for (int host = 0; host < hosts(); ++host)
      known.add_hosts()->mutable_clock()->set_error_bound_ns(10'000);
    for (int rank = 0; rank < options_.ranks; ++rank)
      known.add_ranks()->set_rank(rank);
    for (summary::Rank& rank : *known.mutable_ranks())
      rank.set_framework("python");
    return analysis::Merge(std::vector<Path>(hosts()), known, digest_of,
                           options_.most_exchanges_and_stops);
  }

 private:
  static constexpr double kLaunch = 0.01;

  struct Done {
    Action action;
    std::uint32_t number;
    double host_start;
    double start;
    double end;
  };
  // A group by its first member, size and stride, or a message's two ends.
  using Channel = std::array<int, 3>;
  struct Rank {
    Program program;
    std::size_t next = 0;
    bool has_arrived = false;
    double host = 0;
    double device = 0;
    std::map<Channel, std::uint32_t> counts;
    std::vector<Done> done;
    std::vector<double> step_ends;
  };
  struct Meeting {
    int arrived = 0;
    int left = 0;
    double last = 0;
  };

  static std::int64_t Ns(double ms) { return std::llround(ms * 1e6); }

  bool Advance(int number) {
    Rank& rank = ranks_[number];
    if (rank.next == rank.program.size()) {
      if (!rank.program.empty())
        rank.step_ends.push_back(rank.host = std::max(rank.host, rank.device) +
                                             kLaunch);
      rank.next = 0;
      rank.program =
          std::ssize(rank.step_ends) < options_.steps
              ? options_.program(number,
                                 static_cast<int>(rank.step_ends.size()) + 1)
              : Program();
      return !rank.program.empty();
    }
    const Action& action = rank.program[rank.next];
    const bool is_on_gpu = options_.uses_gpus && action.kind != Action::kLoad;
    const double start =
        is_on_gpu ? std::max(rank.device, rank.host + kLaunch) : rank.host;
    Done done{action, 0, rank.host, start, start + action.length};
    if (action.kind >= Action::kAllReduce && !Meet(number, done))
      return !std::exchange(rank.has_arrived, true);
    rank.has_arrived = false;
    rank.host = is_on_gpu ? rank.host + kLaunch : done.end;
    if (is_on_gpu) rank.device = done.end;
    rank.done.push_back(done);
    ++rank.next;
    return true;
  }

  bool Meet(int number, Done& done) {
    Rank& rank = ranks_[number];
    const Action& action = done.action;
    const Channel channel =
        action.kind == Action::kAllReduce
            ? Channel{action.first, action.size, action.stride}
        : action.kind == Action::kSend ? Channel{number, action.first}
                                       : Channel{action.first, number};
    done.number = rank.counts[channel] + 1;
    Meeting& meeting = meetings_[{channel, done.number}];
    if (!rank.has_arrived)
      meeting = {meeting.arrived + 1, 0, std::max(meeting.last, done.start)};
    if (meeting.arrived < action.size) return false;
    done.end = meeting.last + action.length;
    ++rank.counts[channel];
    if (++meeting.left == action.size) meetings_.erase({channel, done.number});
    return true;
  }

  // Each simulated rank has a thread and two streams.
  class Trace : public trace::HostTrace {
   public:
    Trace(const SimulatedJob& job, int host)
        : job_(job), options_(job.options_) {
      description().host = absl::StrCat("node", host);
      const int count = options_.is_one_process ? 1 : options_.ranks_per_host;
      for (int number = host * count; number < (host + 1) * count; ++number) {
        if (!options_.is_recorded(number)) continue;
        trace::RankOutline& rank = description().ranks.emplace_back();
        rank.number = number;
        for (const int part : PartsOf(rank)) {
          rank.tracks.push_back(
              {.name = "thread", .has_steps = part == number});
          for (int i = 0; i < 2; ++i) {
            rank.tracks.push_back({.name = "stream",
                                   .gpu = part,
                                   .kernels = options_.uses_gpus ? 1U : 0U});
          }
        }
        double start = 0;
        for (const double end : job.ranks_[number].step_ends)
          rank.steps.push_back({rank.steps.size() + 1,
                                1,
                                {Ns(std::exchange(start, end)), Ns(end)}});
      }
    }

    absl::Status ReadInOrderOfTime(const trace::RankOutline& rank,
                                   const Visit& visit) override {
      events_.clear();
      facts_.clear();
      std::size_t thread = 0;
      for (const int part : PartsOf(rank)) {
        for (const Done& done : job_.ranks_[part].done) Add(part, thread, done);
        thread += 3;
      }
      for (const trace::Step& step : rank.steps) {
        if (options_.uses_gpus) AddSynchronisation(step.host);
      }
      std::ranges::stable_sort(events_, {}, [](const auto& each) {
        return each.second.time.start_ns;
      });
      for (const auto& [track, event] : events_) visit(track, event);
      return absl::OkStatus();
    }
    absl::Status ReadTrack(const trace::RankOutline&, std::size_t, trace::Depth,
                           const Visit&) override {
      return absl::UnimplementedError("a digest needs no single track");
    }
    absl::Status ReadCounters(const VisitCounter& visit) override {
      if (!options_.gpu_counters) return absl::OkStatus();
      for (const trace::RankOutline& rank : description().ranks) {
        for (const int part : PartsOf(rank)) {
          for (const Done& done : job_.ranks_[part].done) {
            const std::int64_t time_ns = Ns((done.start + done.end) / 2);
            for (const auto& [name, value] :
                 options_.gpu_counters(part, done.action.kind)) {
              visit(rank.number, {.time = {time_ns, time_ns},
                                  .name = absl::StrCat("GPU ", part, " ", name),
                                  .value = value});
            }
          }
        }
      }
      return absl::OkStatus();
    }

   private:
    std::vector<int> PartsOf(const trace::RankOutline& rank) const {
      std::vector<int> parts = {static_cast<int>(rank.number)};
      while (options_.is_one_process && std::ssize(parts) < options_.ranks)
        parts.push_back(parts.back() + 1);
      return parts;
    }

    trace::Event& AddEvent(std::size_t track, trace::Kind kind,
                           const char* name, trace::Span time) {
      return events_
          .emplace_back(track,
                        trace::Event{.time = time, .name = name, .kind = kind})
          .second;
    }

    void AddSynchronisation(trace::Span step) {
      std::int64_t free_ns = step.start_ns;
      for (const auto& [track, event] : events_) {
        if (track % 3 == 0 && step.Holds(event.time.start_ns))
          free_ns = std::max(free_ns, event.time.end_ns);
      }
      AddEvent(0, trace::Kind::kGpuCall, "cudaDeviceSynchronize",
               {free_ns, step.end_ns});
    }

    const trace::ExchangeFacts* FactsOf(int rank, const Done& done) {
      const Action& action = done.action;
      const bool is_message = action.kind != Action::kAllReduce;
      const Channel group =
          is_message ? Channel{0, options_.ranks, 1}
                     : Channel{action.first, action.size, action.stride};
      const auto [members, is_new] = members_.try_emplace(group);
      if (is_new)
        members->second = absl::StrCat("[", group[0], "-",
                                       group[0] + (group[1] - 1) * group[2],
                                       ":", group[2], "]");
      trace::ExchangeFacts& facts = facts_.emplace_back(trace::ExchangeFacts{
          .group = options_.is_one_process ? absl::string_view(members->second)
                                           : "group",
          .members =
              options_.is_one_process ? absl::string_view() : members->second,
          .size = static_cast<std::uint32_t>(group[1]),
          .self = rank,
          .number = done.number,
          .bytes = done.action.bytes,
          .handle = 1,
          .flags = options_.uses_gpus
                       ? std::uint32_t{exchange_stats::kRunsOnGpu}
                       : 0});
      if (is_message) facts.peer = action.first;
      return &facts;
    }

    void Add(int rank, std::size_t thread, const Done& done) {
      using trace::Kind;
      constexpr std::array kNames = {"load",       "forward", "backward", "",
                                     "all_reduce", "send",    "recv"};
      const Action::Kind kind = done.action.kind;
      const char* const name = kNames[kind];
      const bool is_exchange = kind >= Action::kAllReduce;
      const trace::Span time = {Ns(done.start), Ns(done.end)};
      const std::int64_t call_ns = Ns(done.host_start);
      if (kind == Action::kMystery) return;
      if (is_exchange && options_.tells_identities)
        AddEvent(thread, Kind::kExchangeCall, name, {call_ns, call_ns})
            .exchange = FactsOf(rank, done);
      if (kind == Action::kLoad) {
        AddEvent(thread, Kind::kInputWait, name, time);
      } else if (options_.uses_gpus) {
        AddEvent(thread, Kind::kGpuCall, "cudaLaunchKernel",
                 {call_ns, call_ns + Ns(kLaunch)})
            .correlation = ++correlation_;
        trace::Event& kernel = AddEvent(
            thread + (is_exchange ? 2 : 1),
            is_exchange ? Kind::kCollectiveKernel : Kind::kKernel, name, time);
        kernel.correlation = correlation_;
        kernel.is_backward = kind == Action::kBackward;
      } else if (!is_exchange) {
        trace::Event& op = AddEvent(thread, Kind::kOp, name, time);
        op.op = name;
        op.is_backward = kind == Action::kBackward;
      } else if (options_.tells_identities) {
        AddEvent(thread, Kind::kExchangeWait, "wait", time).exchange =
            &facts_.back();
      } else {
        AddEvent(thread, Kind::kCollective, name, time);
      }
    }

    const SimulatedJob& job_;
    const Options& options_;
    std::vector<std::pair<std::size_t, trace::Event>> events_;
    std::deque<trace::ExchangeFacts> facts_;
    std::map<Channel, std::string> members_;
    std::uint32_t correlation_ = 0;
  };

  const Options options_;
  std::vector<Rank> ranks_;
  std::map<std::pair<Channel, std::uint32_t>, Meeting> meetings_;
};

// A grid of tensor by data parallelism, with `layers` all-reduces in each
// tensor group and one across them.
inline Program GridProgram(int rank, int ranks, int tensor_size, int layers,
                           double compute) {
  Program program = {{Action::kLoad, 1}};
  for (int layer = 0; layer < layers; ++layer) {
    program.push_back({Action::kCompute, compute / layers});
    program.push_back({Action::kAllReduce, 2.0 / layers,
                       rank - rank % tensor_size, tensor_size});
  }
  program.push_back({Action::kAllReduce, 2, rank % tensor_size,
                     ranks / tensor_size, tensor_size});
  return program;
}

}  // namespace tfprof

#endif  // TFPROF_TESTS_UNIT_SIMULATED_JOB_H_
