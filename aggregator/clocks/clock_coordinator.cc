#include "aggregator/clocks/clock_coordinator.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "proto/layouts/clock_protocol.h"

namespace tfprof::aggregator {
namespace {

// Drift is taken to be steady for this long.
constexpr Millis kRoundInterval(15'000);
// It takes two rounds to tell drift, and they say little if they are closer.
constexpr Millis kFirstRoundsApart(250);
// MPI must start, and a round must end, within this time.
constexpr Millis kMaxPatience(20'000);

}  // namespace

ClockCoordinator::ClockCoordinator(std::string reference_host, bool try_mpi,
                                   Millis timeout, Callbacks callbacks)
    : reference_host_(std::move(reference_host)),
      try_mpi_(try_mpi),
      patience_(std::min(timeout, kMaxPatience)),
      callbacks_(std::move(callbacks)) {}

void ClockCoordinator::AddHost(std::uint32_t task, const std::string& host,
                               std::vector<std::string> endpoints) {
  if (!names_.insert(host).second) return;
  indexes_[task] = hosts_.size();
  hosts_.push_back({task, host, std::move(endpoints)});
  // Nothing starts without the reference host, so this renumbers nobody.
  if (host == reference_host_) {
    std::rotate(hosts_.begin(), hosts_.end() - 1, hosts_.end());
    for (std::size_t index = 0; index < hosts_.size(); ++index)
      indexes_[hosts_[index].task] = index;
  }
  rounds_done_ = 0;  // The new host has had no round.
}

void ClockCoordinator::RemoveTask(std::uint32_t task) {
  Host* const host = HostOf(task);
  if (host == nullptr) return;
  host->silent = true;
  host->awaited = false;
  if (host->in_mpi_world) StopMpi();
}

void ClockCoordinator::OnReconnected(std::uint32_t task) {
  Host* const host = HostOf(task);
  if (host == nullptr) return;
  host->silent = false;
  if (!host->awaited) return;
  mpi_running_ ? FallBack("a connection broke")
               : OrderMeasurement(host - hosts_.data());
}

void ClockCoordinator::OnReport(std::uint32_t task,
                                const wire::ClockReport& report, Millis now) {
  Host* const host = HostOf(task);
  if (host == nullptr) return;
  if (report.has_measured()) {
    OnMeasured(*host, report.measured());
  } else if (report.has_mpi_failure()) {
    // Once MPI has worked, a failure is mostly a signal to the whole job, which
    // is no news. The summary names the method.
    if (rounds_done_ == 0) FallBack(report.mpi_failure());
    StopMpi();
  } else if (phase_ == Phase::kStartingMpi && report.has_mpi_joined()) {
    host->awaited = false;
    if (!AnyAwaited()) StartRound(now);
  } else if (phase_ == Phase::kStartingMpi && report.has_remote_command()) {
    const std::string& name = report.remote_command().host();
    const auto target = std::ranges::find(hosts_, name, &Host::name);
    if (target == hosts_.end() || target == hosts_.begin())
      return FallBack(absl::StrCat(
          "mpirun tried to start a process on an unexpected host, ", name));
    wire::ClockOrder order;
    *order.mutable_remote_command() = report.remote_command();
    callbacks_.order(target->task, order);
  }
}

void ClockCoordinator::Poll(Millis now, bool assembled,
                            std::optional<Millis> needed_after) {
  if (!HasPeers()) return;
  const bool needed = needed_after && !Covers(*needed_after);
  if (phase_ == Phase::kUnstarted) {
    if (needed || (assembled && !resting_)) Start(now);
    return;
  }
  const bool late = now - phase_started_at_ > patience_;
  if (phase_ != Phase::kIdle && late && AnyAwaited()) {
    FallBack(phase_ == Phase::kStartingMpi ? "it did not start in time"
                                           : "the clock program hung");
  }
  if (phase_ == Phase::kMeasuring && (late || !AnyAwaited())) {
    for (Host& host : hosts_)
      host.silent = host.silent || std::exchange(host.awaited, false);
    ++rounds_done_;
    last_round_at_ = phase_started_at_;
    phase_ = Phase::kIdle;
  }
  if (phase_ != Phase::kIdle || (resting_ && !needed)) return;
  const Millis pause = !needed            ? kRoundInterval
                       : rounds_done_ < 2 ? kFirstRoundsApart
                                          : Millis(0);
  if (rounds_done_ == 0 || now - last_round_at_ >= pause) StartRound(now);
}

void ClockCoordinator::Rest() {
  resting_ = true;
  StopMpi();
}

void ClockCoordinator::Wake() {
  if (!std::exchange(resting_, false) || phase_ != Phase::kIdle) return;
  phase_ = Phase::kUnstarted;
  rounds_done_ = 0;  // The earlier rounds may be hours old.
}

bool ClockCoordinator::Covers(Millis time) const {
  return !HasPeers() || (rounds_done_ >= 2 && last_round_at_ >= time);
}

ClockCoordinator::Host* ClockCoordinator::HostOf(std::uint32_t task) {
  const auto found = indexes_.find(task);
  return found != indexes_.end() ? &hosts_[found->second] : nullptr;
}

bool ClockCoordinator::HasPeers() const {
  return hosts_.size() > 1 && hosts_[0].name == reference_host_;
}

bool ClockCoordinator::AnyAwaited() const {
  return std::ranges::any_of(hosts_, &Host::awaited);
}

void ClockCoordinator::Start(Millis now) {
  if (!try_mpi_ || std::ranges::any_of(hosts_, &Host::silent))
    return StartRound(now);
  wire::ClockOrder order;
  for (Host& host : hosts_) {
    host.in_mpi_world = host.awaited = true;
    order.mutable_start_mpi()->add_hosts(host.name);
  }
  mpi_running_ = true;
  phase_ = Phase::kStartingMpi;
  phase_started_at_ = now;
  callbacks_.order(hosts_[0].task, order);
}

void ClockCoordinator::StartRound(Millis now) {
  ++round_;
  phase_ = Phase::kMeasuring;
  phase_started_at_ = now;
  // Over ZeroMQ, the reference host only answers.
  for (std::size_t index = mpi_running_ ? 0 : 1; index < hosts_.size(); ++index)
    OrderMeasurement(index);
}

void ClockCoordinator::OrderMeasurement(std::size_t index) {
  Host& host = hosts_[index];
  host.awaited = !host.silent;
  wire::ClockOrder order;
  wire::ClockOrder::Measure& measure = *order.mutable_measure();
  measure.set_round(round_);
  // A host that joined late is not in the MPI world.
  measure.set_method(host.in_mpi_world ? wire::MPI : wire::ZMQ);
  measure.set_host_index(static_cast<std::uint32_t>(index));
  if (index != 0) {
    const Host* peer = &hosts_[clock_protocol::ParentOf(measure.host_index())];
    if (!host.in_mpi_world && (peer->silent || host.parent_failed))
      peer = hosts_.data();
    measure.set_peer(peer->name);
    measure.mutable_peer_endpoints()->Add(peer->endpoints.begin(),
                                          peer->endpoints.end());
  }
  callbacks_.order(host.task, order);
}

void ClockCoordinator::OnMeasured(Host& host,
                                  const wire::ClockReport::Measured& measured) {
  host.silent = false;
  if (measured.round() == round_) host.awaited = false;
  if (measured.has_sample()) {
    callbacks_.sample(measured.sample());
  } else {
    host.parent_failed = true;
  }
}

void ClockCoordinator::FallBack(absl::string_view cause) {
  if (!mpi_running_) return;
  try_mpi_ = false;
  callbacks_.notice(absl::StrCat(
      "clocks are aligned over ZeroMQ, as MPI could not do it (", cause,
      "). That is less exact. Put a working mpirun on PATH, or set `clock: "
      "zmq` to skip the attempt."));
  StopMpi();
}

void ClockCoordinator::StopMpi() {
  if (!std::exchange(mpi_running_, false)) return;
  wire::ClockOrder order;
  order.set_stop_mpi(true);
  for (Host& host : hosts_) {
    if (host.in_mpi_world) callbacks_.order(host.task, order);
    host.in_mpi_world = host.awaited = false;
  }
  phase_ = Phase::kIdle;
}

}  // namespace tfprof::aggregator
