#include "node_agent/uplink/uplink.h"

#include <algorithm>
#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/files/folders.h"
#include "base/status_macros.h"
#include "launch/job_folder/job_lock.h"
#include "proto/contact.h"
#include "proto/wire_timing.h"

namespace tfprof::agent {
namespace {

constexpr Millis kFirstDialPatience(2000);
// A new connection also escapes TCP's ever longer pauses between its tries.
constexpr Millis kRedialAfter(5000);
constexpr Millis kLongestSearchInterval(2000);
// Longer than any dial is waited for.
constexpr Millis kRelayPatience(15'000);
constexpr Millis kResendAfter(5000);
constexpr Millis kSpoolInterval(200);
// How long a flush is awaited while rings wait to be read, and when the agent
// ends. The second time is less than any `timeout`, after which the supervisor
// kills the worker.
constexpr Millis kFlushPatience(20);
constexpr Millis kLastFlushPatience(2000);
// Bounds what the aggregator has to hold for each agent.
constexpr std::size_t kMaxInFlight = 4;
// About 20 s of a rank's events at TensorFlow's most detailed level.
constexpr std::size_t kMaxQueuedBytes = std::size_t{16} << 20;

std::string RandomIdentity() {
  std::random_device random;
  return absl::StrCat("agent-", random(), "-", random());
}

}  // namespace

Uplink::Uplink(const Task& task, std::uint32_t relay, Greeter greeter,
               Describer describer)
    : task_(task),
      search_interval_(std::clamp(Millis(task.placement.world_size / 2),
                                  Millis(5), kLongestSearchInterval)),
      relay_(relay),
      greeter_(std::move(greeter)),
      describer_(std::move(describer)),
      identity_(RandomIdentity()) {}

void Uplink::Send(wire::Report report, std::string payload) {
  if (released_) return;
  Unacknowledged queued;
  // The state comes before the sequence number, as describing the ranks can
  // send further reports.
  if (report.has_task_exit()) *queued.message.mutable_state() = describer_();
  report.set_sequence(next_sequence_++);
  if (report.has_batch()) latest_batch_ = report.sequence();
  if (report.has_task_exit()) task_exit_ = report.task_exit();
  *queued.message.mutable_report() = std::move(report);
  queued.payload = std::move(payload);
  queued_bytes_ += queued.bytes();
  queue_.push_back(std::move(queued));
}

void Uplink::Send(wire::Stacks stacks) {
  wire::AgentMessage message;
  *message.mutable_stacks() = std::move(stacks);
  if (connected_) Transmit(message);
}

void Uplink::Send(const wire::ClockReport& report) {
  wire::AgentMessage message;
  *message.mutable_clock() = report;
  if (connected_) Transmit(message);
}

std::vector<wire::ClockOrder> Uplink::Poll(Millis now,
                                           std::uint64_t steps_done) {
  steps_done_ = steps_done;
  std::vector<wire::ClockOrder> orders;
  if (socket_) Receive(now, orders);
  if (connected_ && now - last_heard_ > kRedialAfter) {
    connected_ = false;
    dials_ = 0;
    contact_seen_at_ = now;
    socket_.close();
  }
  if (released_) {
    socket_.close();
    path_.reset();
    if (connected_) RemoveSpool();
    return orders;
  }
  if (connected_) {
    // The heartbeat precedes the reports, as the aggregator may end at the last
    // report.
    if (std::exchange(is_state_due_, false) ||
        now - last_heartbeat_ >= wire::kHeartbeatInterval) {
      last_heartbeat_ = now;
      wire::AgentMessage heartbeat;
      *heartbeat.mutable_state() = describer_();
      heartbeat.mutable_state()->set_status_poll(live_orders_.status_poll());
      Transmit(heartbeat);
    }
    SendReports(now);
  } else {
    Search(now);
  }
  TendSpool(now);
  return orders;
}

Millis Uplink::patience(Millis now) const {
  const Millis longest = (queue_.empty() && !flush_) || released_
                             ? wire::kHeartbeatInterval
                             : kSpoolInterval;
  return connected_ || released_
             ? longest
             : std::clamp(next_search_ - now, Millis(1), longest);
}

void Uplink::Leave(Millis now) {
  if (released_ || queue_.empty()) return;
  flush_.reset();
  SpoolReports(now);
  FollowFlush(now, kLastFlushPatience);
  // The kernel writes the rest when this process has ended.
  Forget(appended_);
}

void Uplink::GreetAgain() {
  *hello_.mutable_hello() = greeter_(network_);
  hello_.mutable_hello()->set_identity(identity_);
  connected_ = false;
  socket_.close();
}

std::optional<std::uint32_t> Uplink::inherited_restarts() const {
  if (!contact_.has_heir() || contact_.heir() != task_.placement.task)
    return std::nullopt;
  return contact_.restarts() + 1;
}

bool Uplink::congested() const { return queued_bytes_ > kMaxQueuedBytes; }

std::uint64_t Uplink::undelivered_events() const {
  std::uint64_t events = 0;
  for (const Unacknowledged& queued : queue_) {
    const wire::Batch& batch = queued.message.report().batch();
    events += batch.event_count() +
              std::count_if(batch.steps().begin(), batch.steps().end(),
                            [](const auto& step) { return step.count() > 0; });
  }
  return events;
}

// The contact file is read again until the aggregator answers, as another may
// have taken its place.
void Uplink::Search(Millis now) {
  if (now < next_search_) return;
  // The search is quick at first, and then easy on a file system that many
  // agents share.
  next_search_ = now + std::clamp((now - last_heard_) / 4, search_interval_,
                                  kLongestSearchInterval);
  if (relay_ != 0 && network_ != nullptr &&
      now - std::max(last_heard_, relay_heard_at_) > kRelayPatience)
    LeaveRelay();
  if (absl::Status status = ReadContact(now); !status.ok()) {
    // The aggregator removes the contact file when it ends.
    released_ = absl::IsNotFound(status) && absl::IsNotFound(trouble_) &&
                (was_ever_connected_ || spool_.is_open()) &&
                now - contact_seen_at_ > kFirstDialPatience;
    trouble_ = std::move(status);
    return;
  }
  contact_seen_at_ = now;
  if (relay_ != 0 && !ReadRelaysContact().ok()) return;
  if (!path_)
    path_.emplace(*network_, wire::EndpointsOf(contact_),
                  wire::KnockFor(relay_));
  // Each dial allows more time, for a busy aggregator.
  if (path_->Poll(now) || !socket_ ||
      now - dialed_at_ >= kFirstDialPatience * std::min(dials_, 5))
    Dial(now);
}

absl::Status Uplink::ReadRelaysContact() {
  trouble_ = absl::UnavailableError(
      absl::StrCat("no answer from aggregator ", relay_));
  TFPROF_ASSIGN_OR_RETURN(std::string bytes, directory_->ReadContact(relay_));
  if (bytes == relays_contact_bytes_) return absl::OkStatus();
  wire::Contact contact;
  if (!contact.ParseFromString(bytes) || contact.endpoints().empty())
    return trouble_;
  relays_contact_bytes_ = std::move(bytes);
  *contact_.mutable_endpoints() = contact.endpoints();
  socket_.close();
  path_.reset();
  dials_ = 0;
  return absl::OkStatus();
}

void Uplink::LeaveRelay() {
  relay_ = 0;
  contact_bytes_.clear();
  connected_ = false;
  next_search_ = Millis(0);
  socket_.close();
  path_.reset();
}

absl::Status Uplink::ReadContact(Millis now) {
  if (!directory_ || !directory_->IsInPlace()) {
    TFPROF_ASSIGN_OR_RETURN(directory_, JobDirectory::Find(task_.job_id()));
  }
  TFPROF_ASSIGN_OR_RETURN(std::string bytes, directory_->ReadContact());
  if (bytes == contact_bytes_ && network_ != nullptr) return absl::OkStatus();
  wire::Contact contact;
  if (!contact.ParseFromString(bytes) ||
      contact.protocol() != wire::PROTOCOL_CURRENT ||
      contact.endpoints().empty()) {
    return absl::FailedPreconditionError(
        "rank 0 runs another version of tfprof");
  }
  const bool has_new_keys =
      contact.server_public_key() != contact_.server_public_key();
  contact_bytes_ = std::move(bytes);
  relays_contact_bytes_.clear();
  contact_ = std::move(contact);
  socket_.close();
  path_.reset();
  dials_ = 0;
  if (network_ != nullptr && !has_new_keys) return absl::OkStatus();
  network_ = std::make_shared<JobNetwork>(wire::KeysOf<JobKeys>(contact_));
  touched_at_ns_ = TouchedAtNs(directory_->lock_file());
  // Without this delay, every agent would open a spool at once after a late
  // start of rank 0.
  relay_heard_at_ = now;
  spooled_at_ =
      now - kSpoolInterval + (relay_ != 0 ? 2 * search_interval_ : Millis(0));
  GreetAgain();
  return absl::OkStatus();
}

void Uplink::Dial(Millis now) {
  dialed_at_ = now;
  in_flight_ = 0;
  hello_.set_was_cut_off(was_ever_connected_);
  trouble_ = absl::UnavailableError(absl::StrCat(
      "no answer from ", absl::StrJoin(contact_.endpoints(), " or ")));
  socket_ = network_->MakeClient(zmq::socket_type::dealer);
  socket_.set(zmq::sockopt::routing_id, identity_);
  socket_.set(zmq::sockopt::sndhwm, 64);
  ++dials_;
  path_->OnDialed(now);
  if (Connect(socket_, path_->endpoint())) Transmit(hello_);
}

void Uplink::Receive(Millis now, std::vector<wire::ClockOrder>& orders) {
  zmq::message_t frame;
  wire::AggregatorMessage message;
  while (socket_.recv(frame, zmq::recv_flags::dontwait)) {
    if (!message.ParseFromArray(frame.data(), static_cast<int>(frame.size()))) {
      continue;
    }
    path_->OnAnswered();
    if (message.relay_news() == wire::AggregatorMessage::IS_LEAVING) {
      contact_seen_at_ = now;
      return LeaveRelay();
    }
    if (message.relay_news() != wire::AggregatorMessage::NONE) {
      relay_heard_at_ = now;
      continue;
    }
    connected_ = was_ever_connected_ = true;
    last_heard_ = now;
    released_ = released_ || message.released();
    must_end_capture_ = must_end_capture_ || message.end_capture();
    has_unpublished_ = message.has_unpublished();
    if (std::exchange(restarts_, message.restarts()) != message.restarts()) {
      in_flight_ = 0;
      orders.emplace_back().set_stop_mpi(true);
    }
    if (message.acknowledged() > acknowledged_) {
      acknowledged_ = message.acknowledged();
      last_progress_ = sent_at_ = now;
      Forget(acknowledged_);
    }
    if (message.has_job_start_raw_ns())
      job_start_raw_ns_ = message.job_start_raw_ns();
    if (message.has_job_start_wall_ns())
      job_start_raw_ns_ = message.job_start_wall_ns() - WallNs() + RawNs();
    if (message.live().status_poll() != live_orders_.status_poll())
      SendStateSoon();
    live_orders_ = message.live();
    if (message.has_clock()) orders.push_back(message.clock());
    if (message.is_moving()) {
      connected_ = false;
      contact_seen_at_ = next_search_ = now;
      return socket_.close();
    }
  }
}

void Uplink::SendReports(Millis now) {
  // The aggregator takes reports only in order, so it must read the spool
  // first.
  if (acknowledged_ < spooled_) return;
  // What was under way when a connection broke is gone.
  if (now - sent_at_ >= kResendAfter) in_flight_ = 0;
  if (in_flight_ == 0) sent_at_ = now;
  while (in_flight_ < std::min(queue_.size(), kMaxInFlight) &&
         Transmit(queue_[in_flight_].message, queue_[in_flight_].payload)) {
    ++in_flight_;
  }
}

void Uplink::TendSpool(Millis now) {
  FollowFlush(now, Millis(0));
  if (connected_ && acknowledged_ >= appended_) RemoveSpool();
  const bool is_waiting = acknowledged_ + 1 < next_sequence_;
  if (!std::exchange(was_waiting_, is_waiting)) last_progress_ = now;
  // A spool without reports still shows that the task is alive, and how far the
  // task has come.
  if (queue_.empty()
          ? !connected_ && now - spooled_at_ > kFirstDialPatience
          : now - spooled_at_ >= kSpoolInterval &&
                (now - last_progress_ >= wire::kSpoolAfter || congested())) {
    SpoolReports(now);
  }
}

void Uplink::SpoolReports(Millis now) {
  spooled_at_ = now;
  if (!spool_.is_open() && (network_ == nullptr || !IsFolderServed() ||
                            !spool_.Open(*directory_, hello_).ok())) {
    return;
  }
  const bool has_room = HasRoomToSpool();
  for (Unacknowledged& queued : queue_) {
    if (queued.sequence() <= appended_) continue;
    Stamp(queued.message);
    if ((!has_room && !queued.payload.empty()) ||
        !spool_.Append(queued.message, queued.payload).ok())
      break;
    appended_ = queued.sequence();
  }
  if (queue_.empty() || !has_room) {
    wire::AgentMessage heartbeat;
    Stamp(heartbeat);
    spool_.Append(heartbeat, "").IgnoreError();
  }
  if (flush_) return;
  flush_ = spool_.StartFlush();
  flushing_ = appended_;
  FollowFlush(now, kFlushPatience);
}

// Otherwise the folder may be one that an earlier job left. Some file systems
// keep a lock to its node, but all show that the lock's file is being touched.
bool Uplink::IsFolderServed() const {
  const Path lock = directory_->lock_file();
  if (was_ever_connected_ || IsLocked(lock)) return true;
  const std::int64_t touched_at_ns = TouchedAtNs(lock);
  return touched_at_ns != 0 && touched_at_ns != touched_at_ns_;
}

// All tasks may be spooling, and the runs are several times as large. Without
// room, reports wait, and then the rings count what they drop.
bool Uplink::HasRoomToSpool() const {
  constexpr std::uint64_t kRunBytesPerByte = 4;
  const std::uint64_t written = spool_.bytes() * task_.placement.world_size;
  return (written + queued_bytes_) * kRunBytesPerByte <=
         ShareOfRoom(FreeBytes(directory_->path()) + written,
                     task_.config.leave_free_bytes);
}

void Uplink::FollowFlush(Millis now, Millis patience) {
  const std::optional<absl::Status> status =
      flush_ ? flush_->Await(patience) : std::nullopt;
  if (!status) return;
  flush_.reset();
  if (status->ok()) {
    spooled_ = flushing_;
    Forget(spooled_);
  } else {
    appended_ = spooled_;  // All must be written again.
    spooled_at_ = now + kResendAfter;
  }
}

void Uplink::RemoveSpool() {
  flush_.reset();
  if (spool_.is_open()) spool_.Remove();
}

void Uplink::Forget(std::uint64_t up_to) {
  while (!queue_.empty() && queue_.front().sequence() <= up_to) {
    queued_bytes_ -= queue_.front().bytes();
    queue_.pop_front();
    if (in_flight_ > 0) --in_flight_;
  }
}

void Uplink::Stamp(wire::AgentMessage& message) const {
  message.set_steps_done(steps_done_);
  message.set_acknowledged(acknowledged_);
  message.set_spooled(spooled_);
  message.set_raw_ns(RawNs());
  // While reports are still to be sent, the aggregator must go on waiting.
  if (task_exit_ && queue_.empty()) *message.mutable_task_exit() = *task_exit_;
}

bool Uplink::Transmit(wire::AgentMessage& message, const std::string& payload) {
  if (!socket_) return false;
  Stamp(message);
  const auto now = zmq::send_flags::dontwait;
  const std::string header = message.SerializeAsString();
  if (payload.empty())
    return socket_.send(zmq::buffer(header), now).has_value();
  return socket_.send(zmq::buffer(header), now | zmq::send_flags::sndmore) &&
         socket_.send(zmq::buffer(payload), now);
}

}  // namespace tfprof::agent
