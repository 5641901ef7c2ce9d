#include "aggregator/server.h"

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>
#include <zmq_addon.hpp>

#include "absl/strings/str_cat.h"
#include "aggregator/job/clock_coordinator.h"
#include "aggregator/job/closing_messages.h"
#include "aggregator/job/job_start.h"
#include "aggregator/job/spool_reader.h"
#include "aggregator/live/live_desk.h"
#include "base/job_lock.h"
#include "base/local_socket.h"
#include "base/text.h"
#include "proto/contact.h"
#include "proto/wire.pb.h"
#include "proto/wire_timing.h"

namespace tfprof::aggregator {
namespace {

constexpr Millis kIdleInterval(500);
constexpr Millis kBusyInterval(10);
// So that a flood of messages cannot keep deadlines from being looked at.
constexpr int kMessagesPerTurn = 1024;
// Without a word for this long, an agent may be spooling, and then it is no
// longer waited for to measure its clock.
constexpr Millis kQuietAfter = 2 * wire::kHeartbeatInterval;
constexpr Millis kSilentAfter = 8 * wire::kHeartbeatInterval;

JobStart MakeJobStart(Intake& intake) {
  const wire::ClockPair first =
      intake.settled_start().value_or(intake.settings().start());
  JobStart start(intake.settings().reference_host(),
                 {first.wall_ns(), first.raw_ns()});
  if (intake.settled_start()) start.Keep(intake.job().windows());
  for (const wire::LiveWindow& window : intake.live().unfinished())
    start.Keep({WindowOf(window)});
  const wire::ClockSamples recent = intake.windows().recent_samples();
  for (const wire::ClockSample& sample : recent.samples())
    start.AddSample(sample);
  return start;
}

class Server {
 public:
  Server(const ServerOptions& options, const JobDirectory& directory,
         const File& lock, Intake& intake, zmq::socket_t socket)
      : socket_(std::move(socket)),
        lock_(lock),
        restarts_(options.restarts),
        timeout_(intake.settings().timeout_ms()),
        lifeline_fd_(options.lifeline_fd),
        is_external_(options.is_external),
        intake_(intake),
        agents_(intake.roster().agents()),
        job_(intake.job()),
        windows_(intake.windows()),
        links_(agents_.size()),
        spools_(directory.path()),
        start_(MakeJobStart(intake)),
        clocks_(intake.settings().reference_host(),
                options.try_mpi && restarts_ == 0, timeout_,
                {.order = [this](auto task,
                                 const auto& order) { Reply(task, &order); },
                 .sample =
                     [this](const auto& sample) {
                       intake_.Store(sample);
                       start_.AddSample(sample);
                     },
                 .notice = [this](const auto& text) { intake_.Notice(text); }}),
        live_(intake, start_, clocks_, restarts_) {}

  void Run() {
    while (!intake_.is_closed() || windows_.needs_clocks() ||
           windows_.publishing()) {
      Wait();
      now_ = clock_.Tick();
      if (is_external_) GiveWayIfDue();
      for (int i = 0; i < kMessagesPerTurn && ReceiveOne(); ++i) {
      }
      FollowSpools();
      FollowParent();
      if (!IsRegathering()) Advance();
      GiveOrders();
    }
    live_.Close();
    for (const std::string& line :
         ClosingMessages(job_, windows_.reported(), intake_.roster(), now_)) {
      Say(line);
    }
  }

 private:
  // An agent's connection.
  struct Link {
    std::optional<Millis> heard_at;
    std::uint64_t spooled = 0;
    // The latest time at which none of its spool was waiting to be read.
    Millis caught_up_at{0};
    bool has_skipped = false;  // Some of its spool.
    bool released = false;
    std::string deputy;  // Its identity, if the agent has one.
  };

  void Wait() {
    std::vector<zmq::pollitem_t> items = {{socket_.handle(), 0, ZMQ_POLLIN, 0}};
    if (lifeline_fd_ >= 0)
      items.push_back({nullptr, lifeline_fd_, ZMQ_POLLIN, 0});
    const bool busy = windows_.awaiting_clocks() || windows_.publishing() ||
                      !spools_are_read_ || live_.is_busy();
    // An interruption only makes this turn a short one.
    zmq_poll(items.data(), static_cast<int>(items.size()),
             (busy ? kBusyInterval : kIdleInterval).count());
  }

  bool ReceiveOne() {
    std::vector<zmq::message_t> frames;
    if (!zmq::recv_multipart(socket_, std::back_inserter(frames),
                             zmq::recv_flags::dontwait)) {
      return false;
    }
    frames.resize(3);
    wire::AgentMessage message;
    if (!message.ParseFromArray(frames[1].data(),
                                static_cast<int>(frames[1].size())))
      return true;
    const std::string sender = frames[0].to_string();
    if (message.has_deputy()) {
      HearDeputy(sender, message.deputy());
      return true;
    }
    if (message.has_query()) {
      Send(sender, IsRegathering() ? wire::Answer()
                                   : live_.Answer(message.query(), now_));
      return true;
    }
    const bool is_relayed = !message.relayed_for().empty();
    const std::optional<std::uint32_t> task =
        intake_.Receive(is_relayed ? message.relayed_for() : sender, message,
                        {frames[2].data<char>(), frames[2].size()}, now_);
    if (!task) return true;

    Link& link = links_[*task];
    link.deputy = is_relayed ? sender : "";
    if (is_external_ && *task == 0) start_.SetReferenceTime(message.raw_ns());
    if (const wire::Hello& hello = agents_[*task].hello;
        !link.heard_at && hello.keeps_clock()) {
      clocks_.AddHost(
          *task, hello.host(),
          {hello.clock_endpoints().begin(), hello.clock_endpoints().end()});
    }
    link.heard_at = now_;
    if (!IsBehind(*task)) link.caught_up_at = now_;
    link.spooled = message.spooled();
    if (link.has_skipped && message.has_farewell() && !IsBehind(*task)) {
      job_.Finish(*task, message.farewell().command_failed(), now_);
    }
    if (message.was_cut_off()) clocks_.OnReconnected(*task);
    if (message.has_clock()) clocks_.OnReport(*task, message.clock(), now_);
    if (message.report().has_batch()) clocks_.Wake();
    live_.Hear(*task, message, now_);
    Reply(*task);
    return true;
  }

  void HearDeputy(const std::string& identity,
                  const wire::DeputyStatus& status) {
    if (status.has_result()) windows_.host_orders().Deliver(status.result());
    if (status.is_busy()) {
      idle_deputies_.erase(identity);
    } else {
      idle_deputies_.insert(identity);
    }
    Send(identity, wire::AggregatorMessage());
  }

  void GiveOrders() {
    while (!idle_deputies_.empty()) {
      std::optional<wire::HostOrder> order = windows_.host_orders().Take();
      if (!order) return;
      wire::AggregatorMessage message;
      *message.mutable_host_order() = *std::move(order);
      Send(idle_deputies_.extract(idle_deputies_.begin()).value(), message);
    }
  }

  bool IsBehind(std::uint32_t task) const {
    return agents_[task].acknowledged < links_[task].spooled;
  }

  bool IsUnheardFor(std::uint32_t task, Millis time) const {
    return now_ - links_[task].heard_at.value_or(Millis(0)) > time;
  }

  // While all agents are heard, the shared file system is left alone.
  void FollowSpools() {
    if (spools_are_read_ && now_ - spools_read_at_ < kIdleInterval / 2) return;
    spools_read_at_ = now_;
    bool is_needed = !spools_are_read_;
    for (std::uint32_t task = 0; task < links_.size() && !is_needed; ++task) {
      is_needed = IsBehind(task) ||
                  (!job_.finished(task) && IsUnheardFor(task, kQuietAfter));
    }
    if (!is_needed) return;
    std::vector<std::uint64_t> before;
    before.reserve(agents_.size());
    for (const Roster::Agent& agent : agents_)
      before.push_back(agent.acknowledged);
    spools_are_read_ = spools_.Read(intake_, now_).value_or(true);
    for (std::uint32_t task = 0; task < links_.size(); ++task) {
      if (agents_[task].acknowledged > before[task] || !spools_are_read_) {
        links_[task].caught_up_at = now_;
        Reply(task);
      } else if (IsBehind(task) &&
                 now_ - links_[task].caught_up_at > timeout_) {
        agents_[task].acknowledged = links_[task].spooled;
        links_[task].has_skipped = true;
        intake_.Notice(absl::StrCat(
            "what ", agents_[task].hello.host(),
            " left in the logs directory cannot be read, so an unknown number "
            "of its events "
            "are missing. Check that all nodes see the same directory."));
      }
    }
  }

  // It has no parent to kill it. Rank 0's agent starts another.
  void GiveWayIfDue() const {
    if (now_ - touched_at_ < kIdleInterval) return;
    const bool is_stuck =
        now_ - pulsed_at_ > std::max<Millis>(timeout_, std::chrono::minutes(1));
    if (!is_stuck && !IsRemoved(lock_)) return;
    Say(is_stuck ? "the external aggregator is stuck, and ends. Check that the "
                   "logs directory responds."
                 : "the external aggregator ends, as another has taken its "
                   "place. Check why its node stalled.");
    // Its publishing thread cannot be waited for, and the folder is no longer
    // its own.
    std::_Exit(2);
  }

  void FollowParent() {
    if (now_ - touched_at_ >= kIdleInterval) {
      touched_at_ = now_;
      Touch(lock_);
    }
    if (now_ - pulsed_at_ >= kIdleInterval &&
        (!windows_.publishing() || windows_.progress() != progress_at_pulse_)) {
      pulsed_at_ = now_;
      progress_at_pulse_ = windows_.progress();
      if (lifeline_fd_ >= 0) SendPacket(lifeline_fd_, true);
    }
    if (bool unused = false;
        lifeline_fd_ >= 0
            ? ReceivePacket(lifeline_fd_, unused) != Received::kClosed
            : !job_.HasVanished(0, now_)) {
      return;
    }
    lifeline_fd_ = -1;
    if (!job_.finished(0)) {
      intake_.AddCause(
          "profiling on rank 0 was killed, and that ends it for all ranks. "
          "Check whether its node ran out of memory.");
    }
    job_.Finish(0, true, now_);
    clocks_.RemoveTask(0);
  }

  // After a restart, nothing is decided until the agents can have come back.
  bool IsRegathering() const {
    if (restarts_ == 0 || now_ > kQuietAfter + kIdleInterval) return false;
    for (std::uint32_t task = 0; task < links_.size(); ++task) {
      if (!links_[task].heard_at) return true;
    }
    return false;
  }

  void Advance() {
    if (!intake_.is_closed() && job_.IsOver(now_)) Close();
    intake_.Advance(now_);
    clocks_.Poll(now_, job_.Assembled(now_), windows_.awaiting_clocks());
    windows_.Poll([this](Millis time) { return clocks_.Covers(time); });
    const bool has_orders = live_.Poll(now_);
    const bool clocks_wanted =
        windows_.needs_clocks() || live_.wants_clocks() ||
        (!intake_.is_closed() && job_.ExpectsEvents(now_));
    if (!clocks_wanted) clocks_.Rest();
    const bool has_news =
        SettleStart() ||
        std::exchange(is_at_cap_, intake_.is_at_cap()) != intake_.is_at_cap();
    for (std::uint32_t task = 0; task < links_.size(); ++task) {
      if (!links_[task].heard_at || links_[task].released) continue;
      if (has_news || has_orders) Reply(task);
      if (MayLeave(task, clocks_wanted)) {
        links_[task].released = true;
        clocks_.RemoveTask(task);
        Reply(task);
      } else if (windows_.awaiting_clocks() &&
                 IsUnheardFor(task, kSilentAfter)) {
        clocks_.RemoveTask(task);
      }
    }
  }

  void Close() {
    while (!spools_.Read(intake_, now_).value_or(true)) {
    }
    intake_.Close(now_);
  }

  bool SettleStart() {
    if (start_.is_settled() || !job_.Assembled(now_) ||
        !clocks_.has_measured() ||
        intake_.roster().first_hello().time_windows().empty() ||
        !start_.Settle(job_.windows())) {
      return false;
    }
    intake_.StoreSettledStart(start_.start());
    return true;
  }

  bool IsNeeded(std::uint32_t deputy) const {
    if (deputy == 0) return false;
    if (windows_.needs_clocks() ||
        (windows_.publishing() && now_ - pulsed_at_ <= timeout_))
      return true;
    const std::string identity = wire::DeputyIdentity(deputy);
    for (std::uint32_t task = 0; task < links_.size() && !intake_.is_closed();
         ++task) {
      if (links_[task].deputy == identity && !job_.finished(task)) return true;
    }
    return false;
  }

  bool MayLeave(std::uint32_t task, bool clocks_wanted) const {
    // It takes our place if we die, and keeps the job from ending before us.
    if (is_external_ && task == 0)
      return intake_.is_closed() && !windows_.needs_clocks() &&
             !windows_.publishing();
    // Once the launcher hears of a failure, it may kill us.
    if (job_.failed(task)) {
      return (!windows_.needs_clocks() && !windows_.publishing()) ||
             job_.IsLeaving(task, now_);
    }
    const bool is_over = intake_.is_closed();
    if (!is_over && !job_.finished(task)) return false;
    if (IsNeeded(agents_[task].hello.starts_deputy()) &&
        (is_over || !job_.FinishedLongAgo(task, now_)))
      return false;
    return !agents_[task].hello.keeps_clock() || !clocks_wanted ||
           (!is_over && task != 0 && job_.FinishedLongAgo(task, now_));
  }

  void Reply(std::uint32_t task, const wire::ClockOrder* order = nullptr) {
    if (!links_[task].heard_at) return;
    Roster::Agent& agent = agents_[task];
    wire::AggregatorMessage message;
    message.set_acknowledged(agent.acknowledged);
    message.set_released(links_[task].released);
    message.set_restarts(restarts_);
    message.set_end_capture(intake_.is_at_cap());
    *message.mutable_live() = live_.orders();
    start_.Tell(agent.hello.host(), message);
    if (order != nullptr) *message.mutable_clock() = *order;
    const std::string& deputy = links_[task].deputy;
    if (deputy.empty()) return Send(agent.hello.identity(), message);
    message.set_relay_to(agent.hello.identity());
    if (const auto route = std::exchange(agent.route, std::nullopt))
      *message.mutable_route() = *route;
    Send(deputy, message);
  }

  // It is dropped if the peer cannot take it.
  void Send(const std::string& identity,
            const google::protobuf::Message& message) {
    socket_.send(zmq::buffer(identity), zmq::send_flags::sndmore);
    socket_.send(zmq::buffer(message.SerializeAsString()));
  }

  zmq::socket_t socket_;
  const File& lock_;
  const std::uint32_t restarts_;
  const Millis timeout_;
  int lifeline_fd_;
  const bool is_external_;
  Intake& intake_;
  std::vector<Roster::Agent>& agents_;
  JobState& job_;
  WindowPipeline& windows_;
  std::vector<Link> links_;  // By task.
  LoopClock clock_;
  Millis now_{0};
  Millis touched_at_{0};
  Millis pulsed_at_{0};
  // The identities of those that have no host to write.
  std::set<std::string> idle_deputies_;
  std::uint64_t progress_at_pulse_ = 0;
  SpoolReader spools_;
  Millis spools_read_at_{0};
  bool spools_are_read_ = true;
  bool is_at_cap_ = false;
  JobStart start_;
  ClockCoordinator clocks_;
  LiveDesk live_;
};

}  // namespace

void Serve(const ServerOptions& options, const JobDirectory& directory,
           const File& lock, Intake& intake, zmq::socket_t socket) {
  Server(options, directory, lock, intake, std::move(socket)).Run();
}

}  // namespace tfprof::aggregator
