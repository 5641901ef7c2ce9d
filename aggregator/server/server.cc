#include "aggregator/server/server.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "aggregator/clocks/clock_coordinator.h"
#include "aggregator/clocks/job_start.h"
#include "aggregator/ingest/spool_reader.h"
#include "aggregator/job/closing_messages.h"
#include "aggregator/live/status_service.h"
#include "aggregator/server/departures.h"
#include "aggregator/server/relay_links.h"
#include "aggregator/server/watchdog.h"
#include "base/text/text.h"

namespace tfprof::aggregator {
namespace {

constexpr Millis kBusyInterval(10);
constexpr Millis kLateAfter(10'000);

// The lead aggregator's loop: passes each message to the parts that it
// concerns, gives every part its turn, and replies to the agents.
class Server {
 public:
  Server(const ServerOptions& options, const File& lock, Aggregation& parts,
         AgentSocket socket)
      : options_(options),
        socket_(std::move(socket)),
        parts_(parts),
        watchdog_(parts, lock, options.lifeline_fd, options.is_external),
        clocks_(store_.settings().reference_host(),
                options.try_mpi && options.restarts == 0, job_.timeout(),
                {.order = std::bind_front(&Server::SendClockOrder, this),
                 .sample = std::bind_front(&Server::StoreClockSample, this),
                 .notice = std::bind_front(&JobStore::Notice, &store_)}) {}

  Ending Run() {
    while (!store_.is_closed() || windows_.has_unpublished()) {
      if (!Listen() && !windows_.publishing()) {
        status_.SaveStepTimes();
        return Ending::kFolderIsLost;
      }
      for (const std::uint32_t task : spools_.Poll(now_)) Reply(task);
      FollowParent();
      AdvanceIfDue();
      if (HandOver()) return Ending::kHandedOver;
    }
    Conclude();
    return Ending::kJobIsOver;
  }

 private:
  // Returns false if the job's folder is gone. Nothing is acknowledged then.
  bool Listen() {
    relays_.GiveOrders(now_);
    relays_.Flush();
    socket_.Wait(std::min(Patience(), advance_in_.value_or(kIdleInterval)),
                 watchdog_.lifeline_fd());
    now_ = clock_.Tick();
    watchdog_.TendFolder(now_);
    if (!store_.directory().IsInPlace()) return false;
    const AgentSocket::Handler hear = std::bind_front(&Server::Hear, this);
    for (int i = 0; i < kMessagesPerTurn && socket_.Receive(hear); ++i) {
    }
    return true;
  }

  // How long the loop can sleep unless a message comes.
  Millis Patience() const {
    const Millis patience =
        windows_.awaiting_clocks() || spools_.is_busy() || status_.is_busy()
            ? kBusyInterval
            : kIdleInterval;
    const std::optional<Millis> since = windows_.publishing_since();
    if (!since) return patience;
    // Looking for the end of publishing adds a small share to its time.
    constexpr int kShare = 64;
    return std::min(
        patience, std::clamp((now_ - *since) / kShare, Millis(2), Millis(100)));
  }

  void Hear(const std::string& sender, const wire::AgentMessage& message,
            absl::string_view payload) {
    if (message.has_relay()) return relays_.Hear(sender, message.relay(), now_);
    if (message.bundle().empty()) return HearAgent(sender, message, payload);
    wire::AgentMessage each;
    for (const std::string& bytes : message.bundle()) {
      if (each.ParseFromString(bytes)) HearAgent(sender, each, "");
    }
    relays_.Flush();
  }

  void HearAgent(const std::string& sender, const wire::AgentMessage& message,
                 absl::string_view payload) {
    if (message.has_query()) {
      return socket_.Send(sender, IsAwaitingReconnections()
                                      ? wire::Answer()
                                      : status_.Answer(message.query(), now_));
    }
    const bool is_relayed = !message.relayed_for().empty();
    const auto receipt = parts_.ingest.Receive(
        is_relayed ? message.relayed_for() : sender, message, payload, now_);
    if (!receipt) return;
    const std::uint32_t task = receipt->task;
    connections_[task].relay = is_relayed ? sender : "";
    connections_[task].heard_at = now_;
    if (options_.is_external && task == 0)
      start_.SetReferenceTime(message.raw_ns());
    AddClockKeeper(task);
    spools_.Hear(task, message, now_);
    if (message.was_cut_off()) clocks_.OnReconnected(task);
    if (message.has_clock()) clocks_.OnReport(task, message.clock(), now_);
    if (message.report().has_batch()) clocks_.Wake();
    status_.Hear(task, message, now_);
    wire::AggregatorMessage reply;
    if (receipt->route && is_relayed) *reply.mutable_route() = *receipt->route;
    Reply(task, std::move(reply));
  }

  void AddClockKeeper(std::uint32_t task) {
    const wire::Hello& hello = store_.agents()[task].hello;
    // An heir keeps the clock of its host in place of a task that has ended.
    const bool is_superseded =
        task != job_.parent() && job_.finished(task) &&
        hello.host() == store_.agents()[job_.parent()].hello.host();
    if (!hello.keeps_clock() || is_superseded ||
        std::exchange(connections_[task].keeps_clock, true))
      return;
    clocks_.AddHost(
        task, hello.host(),
        {hello.clock_endpoints().begin(), hello.clock_endpoints().end()});
  }

  void SendClockOrder(std::uint32_t task, const wire::ClockOrder& order) {
    wire::AggregatorMessage message;
    *message.mutable_clock() = order;
    Reply(task, std::move(message));
  }

  void StoreClockSample(const wire::ClockSample& sample) {
    windows_.Store(sample);
    start_.OnClockSample(sample.host());
  }

  void FollowParent() {
    if (watchdog_.FollowParent(now_)) clocks_.RemoveTask(job_.parent());
  }

  // After a restart, nothing is decided until the agents can have come back.
  bool IsAwaitingReconnections() const {
    if (options_.restarts == 0 || now_ > kQuietAfter + kIdleInterval)
      return false;
    for (std::uint32_t task = 0; task < connections_.size(); ++task) {
      if (!connections_[task].heard_at && !job_.finished(task)) return true;
    }
    return false;
  }

  // Advance looks at every task. So that this takes little of the lead's time,
  // a large job has pauses between its turns.
  void AdvanceIfDue() {
    constexpr std::size_t kFewestTasks = 128;
    const Millis pause(connections_.size() < kFewestTasks
                           ? 0
                           : std::lround(std::sqrt(connections_.size())));
    advance_in_.reset();
    if (now_ - advanced_at_ < pause) {
      advance_in_ = advanced_at_ + pause - now_;
      return;
    }
    advanced_at_ = now_;
    if (!IsAwaitingReconnections()) Advance();
  }

  void Advance() {
    if (!store_.is_closed() && job_.IsOver(now_)) Close();
    TellOfAbsentTasks();
    departures_.PrepareHandoverIfDue(now_);
    const bool was_at_cap = windows_.is_at_cap();
    // Otherwise there might always be another window to publish first.
    if (!departures_.is_preparing_handover()) {
      store_.Poll(now_);
      windows_.CompleteDue(now_);
    }
    clocks_.Poll(now_, job_.Assembled(now_), windows_.awaiting_clocks());
    windows_.Poll([this](Millis time) { return clocks_.Covers(time); });
    if (status_.wants_clocks()) clocks_.Wake();
    const bool has_orders = status_.Poll(now_);
    const bool clocks_wanted =
        windows_.needs_clocks() || status_.wants_clocks() ||
        (!store_.is_closed() && job_.ExpectsEvents(now_));
    if (!clocks_wanted) clocks_.Rest();
    const bool settles = start_.awaits_settling() && job_.Assembled(now_) &&
                         clocks_.has_measured();
    if (settles) start_.Settle();
    const bool has_news =
        has_orders || settles || windows_.is_at_cap() != was_at_cap;
    for (std::uint32_t task = 0; task < connections_.size(); ++task) {
      Connection& connection = connections_[task];
      if (!connection.heard_at || connection.is_released) continue;
      if (has_news) Reply(task);
      connection.is_released =
          departures_.AllowsLeaving(task, clocks_wanted, now_);
      if (connection.is_released ||
          (windows_.awaiting_clocks() &&
           now_ - *connection.heard_at > wire::kSilentAfter))
        clocks_.RemoveTask(task);
      if (connection.is_released) Reply(task);
    }
  }

  void TellOfAbsentTasks() {
    if (now_ < kLateAfter || std::exchange(has_counted_tasks_, true)) return;
    if (const auto text = AbsenceMessage(job_, now_)) Say(*text);
  }

  bool HandOver() {
    const Departures::Handover handover = departures_.HandOver(now_);
    if (handover == Departures::Handover::kFailed) Close();
    if (handover != Departures::Handover::kDone) return false;
    clocks_.Rest();
    status_.SaveStepTimes();
    connections_[job_.parent()].is_released = true;
    wire::AggregatorMessage message;
    message.set_is_moving(true);
    for (std::uint32_t task = 0; task < connections_.size(); ++task)
      Reply(task, message);
    relays_.Flush();
    return true;
  }

  void Close() {
    spools_.ReadRest(now_);
    parts_.Close(now_);
  }

  void Conclude() {
    status_.SaveStepTimes();
    parts_.Conclude([this] {
      if (!windows_.publishing()) return;
      Listen();
      FollowParent();
    });
    for (const auto& line : ClosingMessages(store_, windows_.reported(), now_))
      Say(line);
    for (std::uint32_t task = 0; task < connections_.size(); ++task) {
      if (!std::exchange(connections_[task].is_released, true)) Reply(task);
    }
    relays_.Flush();
  }

  // Every reply repeats all that the agent must know, on top of `message`.
  void Reply(std::uint32_t task, wire::AggregatorMessage message = {}) {
    const Connection& connection = connections_[task];
    if (!connection.heard_at) return;
    const AgentRegistry::Agent& agent = store_.agents()[task];
    message.set_acknowledged(agent.acknowledged);
    message.set_released(connection.is_released);
    message.set_restarts(options_.restarts);
    message.set_end_capture(windows_.is_at_cap());
    message.set_has_unpublished(windows_.has_unpublished());
    message.set_disk_is_low(windows_.is_refusing());
    *message.mutable_live() = status_.orders();
    start_.Tell(agent.hello.host(), message);
    if (connection.relay.empty())
      return socket_.Send(agent.hello.identity(), message);
    message.set_relay_to(agent.hello.identity());
    relays_.Send(connection.relay, message);
  }

  const ServerOptions options_;
  AgentSocket socket_;
  Aggregation& parts_;
  JobStore& store_ = parts_.store;
  const JobState& job_ = store_.job();
  WindowPipeline& windows_ = parts_.windows;
  // By task.
  std::vector<Connection> connections_ =
      std::vector<Connection>(store_.settings().task_count());
  RelayLinks relays_{socket_, windows_.host_orders()};
  LoopClock clock_;
  Millis now_{0};
  Millis advanced_at_{0};
  std::optional<Millis> advance_in_;  // Set while a turn is put off.
  bool has_counted_tasks_ = options_.restarts > 0;
  Watchdog watchdog_;
  ClockCoordinator clocks_;
  SpoolReader spools_{parts_};
  Departures departures_{parts_, connections_, watchdog_};
  JobStart start_{store_};
  StatusService status_{parts_, start_, clocks_, options_.restarts};
};

}  // namespace

Ending Serve(const ServerOptions& options, const File& lock, Aggregation& parts,
             AgentSocket socket) {
  return Server(options, lock, parts, std::move(socket)).Run();
}

}  // namespace tfprof::aggregator
