#include "node_agent/worker/worker.h"

#include <sys/prctl.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/os/patient_wakeups.h"
#include "base/process/address_space.h"
#include "base/process/helper_process.h"
#include "base/process/spare_cores.h"
#include "base/text/text.h"
#include "launch/placement/host_share.h"
#include "launch/placement/relay_roles.h"
#include "node_agent/clock/clock_keeper.h"
#include "node_agent/clock/mpi_world.h"
#include "node_agent/ranks/ranks.h"
#include "node_agent/uplink/hello.h"
#include "node_agent/uplink/uplink.h"
#include "node_agent/worker/command_watch.h"
#include "node_agent/worker/membership.h"
#include "proto/wire_timing.h"

namespace tfprof::agent {
namespace {

// How often the ring and the clock's threads are looked at while in use.
constexpr Millis kBusyInterval(10);
// A ring of this size takes far longer than that to fill. Each waking can take
// a core from the job, and a sampler's thread has its own.
constexpr std::uint64_t kRoomyRingBytes = std::uint64_t{32} << 20;
constexpr Millis kRoomyRingInterval(20);
// A look-back has far fewer events, and nobody waits for them.
constexpr Millis kLookBackInterval(100);
// A job that publishes for longer than this after its command's end may well be
// cancelled.
constexpr Millis kSlowPublishing(3000);

// The event loop, which passes orders and reports between the agent's parts,
// and decides when the agent is done.
class Worker {
 public:
  Worker(const Task& task, Ranks::Door door, const SupervisorLink& supervisor)
      : task_(task),
        roles_(FindRelayRoles(task.placement, task.config.aggregators,
                              MaxOpenFiles())),
        uplink_(
            task, roles_.uses,
            [this](const auto& network) { return Greet(network); },
            [this] { return ranks_.Describe(); }),
        ranks_(
            std::move(door), task,
            [this](wire::Report report, std::string payload) {
              uplink_.Send(std::move(report), std::move(payload));
            },
            supervisor.MemoryOpener()),
        command_(supervisor, ranks_, uplink_),
        membership_(task, roles_.starts) {}

  // Returns a task if this agent is to start over as that one.
  std::optional<Task> Run(const Regrouper& regrouper) {
    for (;;) {
      const Millis now = clock_.Tick();
      for (const pid_t newcomer : ranks_.Accept()) {
        if (task_.placement.world_size > 1 || ranks_.has_trained()) break;
        if (std::optional<Task> task = regrouper(newcomer)) return task;
      }
      if (task_.config.helpers_leave_cores) spare_cores_.Poll(now);
      ranks_.Poll(now, !uplink_.congested());
      command_.Poll(now);
      AdviseOfRecovery(now);
      membership_.Search(now);
      if (!membership_.search()) PollUplink(now);
      ranks_.SetJobStart(uplink_.job_start_raw_ns());
      ranks_.Obey(uplink_.live_orders());
      for (wire::Stacks& stacks : ranks_.TakeStacks())
        uplink_.Send(std::move(stacks));
      if (keeper_) keeper_->Poll();
      const bool inherits_lead =
          membership_.Poll(uplink_, now, command_.ended_at().has_value());
      // The lead's host needs a clock keeper, and its earlier one may have
      // ended.
      if (inherits_lead && !keeper_) uplink_.GreetAgain();
      if (IsAtCap(now)) EndCapture();
      if (IsReleased()) {
        ranks_.Finish();
        keeper_.reset();
      }
      if (command_.has_reported_exit() && IsDone(now)) break;
      Wait(now);
    }
    if (!IsReleased()) Leave();
    return std::nullopt;
  }

  Ranks::Door TakeDoor() { return ranks_.TakeDoor(); }

 private:
  using State = AggregatorProcess::State;

  void PollUplink(Millis now) {
    for (const auto& order : uplink_.Poll(now, ranks_.steps_done())) {
      if (keeper_) keeper_->Obey(order);
    }
  }

  wire::Hello Greet(const std::shared_ptr<JobNetwork>& network) {
    wire::Hello hello = HelloOf(task_);
    hello.set_starts_relay(roles_.starts);
    if ((task_.placement.local_task == 0 || membership_.lead() != nullptr) &&
        !task_.placement.single_host) {
      keeper_.emplace(task_, network, [this](const wire::ClockReport& report) {
        uplink_.Send(report);
      });
      hello.set_keeps_clock(true);
      for (const std::string& endpoint : keeper_->endpoints()) {
        hello.add_clock_endpoints(endpoint);
      }
      for (const std::string& complaint : keeper_->complaints()) {
        wire::Report report;
        report.set_notice(complaint);
        uplink_.Send(std::move(report), "");
      }
    }
    return hello;
  }

  // A kill can come at any moment, and leaves no time for a last word. The
  // agent gives this advice because the aggregator may be waiting for the disk.
  void AdviseOfRecovery(Millis now) {
    const std::optional<Millis>& ended_at = command_.ended_at();
    const bool may_be_killed = command_.was_told_to_end() ||
                               (ended_at && now - *ended_at > kSlowPublishing);
    if (has_advised_ || !membership_.is_responsible() || !may_be_killed ||
        !(uplink_.has_unpublished() || ranks_.is_recording_a_run()))
      return;
    has_advised_ = true;
    Say(
        absl::StrCat("the profile is not published yet. If the job is killed "
                     "before it is, run `tfprof recover ",
                     ShellQuote(task_.config.logdir.string()), "`."));
  }

  // With no aggregator to add up the job's output, each task has its share.
  bool IsAtCap(Millis now) const {
    const Config& config = task_.config;
    const std::uint64_t share =
        config.max_output_bytes /
        (config.ranks.empty() ? task_.placement.world_size : 1);
    return uplink_.must_end_capture() ||
           (config.max_output_bytes != 0 && uplink_.spool().bytes() > share &&
            now - uplink_.last_heard() > config.timeout);
  }

  void EndCapture() {
    if (std::exchange(capture_has_ended_, true)) return;
    ranks_.CutWindows(
        "recording stopped when the job's profiles reached the size limit "
        "`max_output`. Raise that limit in the config, or choose fewer steps "
        "or ranks.");
    ranks_.Finish();
    wire::Report report;
    report.set_capture_ended(true);
    uplink_.Send(std::move(report), "");
  }

  // Whether the aggregator needs nothing more from this agent.
  bool IsReleased() const {
    const AggregatorProcess* lead = membership_.lead();
    return uplink_.released() ||
           (lead != nullptr && lead->state() == State::kEnded);
  }

  bool IsDone(Millis now) const {
    if (const AggregatorProcess* lead = membership_.lead())
      return lead->state() != State::kRunning;
    if (membership_.is_responsible()) return uplink_.released();
    return uplink_.released() ||
           now - uplink_.last_heard() > task_.config.timeout ||
           (command_.has_failed() &&
            now - *command_.ended_at() > wire::kStayAfterFailure);
  }

  void Wait(Millis now) {
    std::vector<int> fds = ranks_.fds();
    if (command_.fd() >= 0) fds.push_back(command_.fd());
    if (keeper_) keeper_->AppendFds(fds);
    membership_.AppendFds(fds);
    const std::optional<FolderSearch>& search = membership_.search();
    Millis patience =
        search ? std::min(search->patience(now), wire::kHeartbeatInterval)
               : uplink_.patience(now);
    if (ranks_.has_open_window()) {
      const bool can_wait = !ranks_.needs_thread_samples() &&
                            task_.config.buffer_bytes >= kRoomyRingBytes;
      const bool is_light =
          !ranks_.is_recording_a_run() && !task_.config.sets_host_tracer_level;
      const Millis longest = is_light ? kLookBackInterval : kRoomyRingInterval;
      patience = std::min(patience, can_wait ? longest : kBusyInterval);
    }
    if ((keeper_ && keeper_->busy()) ||
        (command_.ended_at() && !command_.has_reported_exit())) {
      patience = std::min(patience, kBusyInterval);
    }
    if (const AggregatorProcess* lead = membership_.lead();
        lead != nullptr && lead->is_ending())
      patience = Millis(1);
    std::vector<zmq::pollitem_t> items;
    items.reserve(fds.size() + 1);
    for (const int fd : fds) items.push_back({nullptr, fd, ZMQ_POLLIN, 0});
    if (void* socket = uplink_.socket()) {
      items.push_back({socket, 0, ZMQ_POLLIN, 0});
    }
    // A rank wakes this thread at a window's edges, and must keep its core.
    std::optional<PatientWakeups> patient;
    if (!ranks_.has_open_window() || !ranks_.needs_thread_samples())
      patient.emplace();
    // An interruption only makes this turn a short one.
    zmq_poll(items.data(), static_cast<int>(items.size()), patience.count());
  }

  void Leave() {
    uplink_.Leave(clock_.Tick());
    if (task_.placement.local_task != 0) return;
    const std::optional<FolderSearch>& search = membership_.search();
    if (const std::uint64_t lost = uplink_.undelivered_events()) {
      Say(absl::StrCat(
          HostName(), " could not reach the aggregator, so it lost at least ",
          Count(lost, "event"), " (",
          (search ? search->trouble() : uplink_.trouble()).message(),
          "). Check that all nodes see the logs directory, and can open TCP "
          "connections to rank 0's node."));
    } else if (membership_.lead() != nullptr ||
               (uplink_.spool().is_open() && uplink_.spool().bytes() > 0)) {
      Say(absl::StrCat(HostName(),
                       " could not reach the aggregator, so it has saved its "
                       "events near the logs directory. If they are missing "
                       "from the profile, run `tfprof recover ",
                       ShellQuote(task_.config.logdir.string()), "`."));
    }
  }

  const Task& task_;
  LoopClock clock_;
  SpareCores spare_cores_{MayShareHost(task_.environment, HostCores())};
  const RelayRoles roles_;
  Uplink uplink_;
  Ranks ranks_;
  CommandWatch command_;
  std::optional<ClockKeeper> keeper_;
  Membership membership_;
  bool capture_has_ended_ = false;
  bool has_advised_ = false;
};

void LeaveNothingBehind() {
  KillAllDescendants();
  RemoveMpiFolders();
}

}  // namespace

void RunWorker(const Task& task, UniqueFd listener,
               const SupervisorLink& supervisor, const Regrouper& regrouper) {
  // MPI's daemons leave their parents, and must not outlive the job.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  SpareAddressSpace();
  std::optional<Worker> worker(std::in_place, task,
                               Ranks::Door{std::move(listener)}, supervisor);
  const std::optional<Task> regrouped = worker->Run(regrouper);
  Ranks::Door door = worker->TakeDoor();
  worker.reset();
  LeaveNothingBehind();
  if (!regrouped) return;
  // The lone job's aggregator is dead by now, and had nothing to publish.
  if (const auto directory = JobDirectory::Find(task.job_id()); directory.ok())
    directory->Remove();
  Worker(*regrouped, std::move(door), supervisor).Run(regrouper);
  LeaveNothingBehind();
}

}  // namespace tfprof::agent
