#include "aggregator/server/departures.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "aggregator/listener/agent_socket.h"
#include "base/text/text.h"
#include "proto/contact.h"
#include "proto/wire_timing.h"

namespace tfprof::aggregator {

bool Departures::AllowsLeaving(std::uint32_t task, bool clocks_wanted,
                               Millis now) {
  // The parent's agent replaces this aggregator if it dies, and keeps the job
  // from ending first.
  if (task == job_.parent()) return false;
  // Once the launcher hears of a failure, it may kill this aggregator.
  if (job_.failed(task)) {
    if (!windows_.has_unpublished()) return true;
    if (!job_.IsLeaving(task, now)) return false;
    if (!std::exchange(has_advised_, true))
      AdviseRecovery(task, "other ranks are still being profiled");
    return true;
  }
  const bool is_over = store_.is_closed();
  if (!is_over && !job_.finished(task)) return false;
  if (!is_over && job_.FinishedLongAgo(task, now)) return true;
  return !IsRelayNeeded(store_.agents()[task].hello.starts_relay(), now) &&
         !(connections_[task].keeps_clock && clocks_wanted);
}

bool Departures::IsRelayNeeded(std::uint32_t relay, Millis now) const {
  if (relay == 0) return false;
  if (windows_.needs_clocks() ||
      (windows_.publishing() &&
       watchdog_.TimeSincePulse(now) <= job_.timeout()))
    return true;
  if (store_.is_closed()) return false;
  const std::string identity = wire::RelayIdentity(relay);
  for (std::uint32_t task = 0; task < connections_.size(); ++task) {
    if (connections_[task].relay == identity && !job_.finished(task))
      return true;
  }
  return false;
}

// The launcher must hear of the parent's end, and cannot until this aggregator
// has ended too. On hearing of a failure, the launcher may kill the job, so
// what has been recorded is published first.
void Departures::PrepareHandoverIfDue(Millis now) {
  const std::optional<Millis> waited = job_.TimeSinceParent(now);
  if (is_preparing_handover_ || store_.is_closed() ||
      waited <= wire::kPatienceAfterEnd)
    return;
  const bool has_failed = job_.failed(job_.parent());
  if (!has_failed && windows_.needs_clocks() && waited <= job_.timeout())
    return;
  is_preparing_handover_ = ChooseHeir(now).has_value();
  if (is_preparing_handover_ && has_failed)
    windows_.CompleteAll(now, /*is_cut=*/true);
}

// An heir on the reference host is best, as the clocks then keep their
// reference.
std::optional<std::uint32_t> Departures::ChooseHeir(Millis now) const {
  std::optional<std::uint32_t> heir;
  for (std::uint32_t task = 0; task < connections_.size(); ++task) {
    if (!job_.IsHealthy(task, now)) continue;
    if (store_.agents()[task].hello.host() ==
        store_.settings().reference_host())
      return task;
    if (!heir) heir = task;
  }
  return heir;
}

Departures::Handover Departures::HandOver(Millis now) {
  if (!is_preparing_handover_ || windows_.awaiting_clocks() ||
      windows_.publishing())
    return Handover::kNotNow;
  is_preparing_handover_ = false;
  const std::optional<std::uint32_t> heir = ChooseHeir(now);
  if (!heir) return Handover::kNotNow;  // The other tasks have ended meanwhile.
  wire::Contact contact = ContactIn(store_.directory());
  contact.set_heir(*heir);
  if (contact.endpoints().empty() ||
      !store_.directory().WriteContact(contact.SerializeAsString()).ok()) {
    store_.Notice(
        absl::StrCat("capture ends with the command of task ", job_.parent(),
                     ", as the job's folder cannot be written to. Check the "
                     "free space and quota of the logs directory."));
    return Handover::kFailed;
  }
  if (job_.failed(job_.parent()))
    AdviseRecovery(job_.parent(), "capture goes on for the other ranks");
  return Handover::kDone;
}

void Departures::AdviseRecovery(std::uint32_t failed_task,
                                const char* state) const {
  Say(absl::StrCat("rank ", failed_task, " has failed, and ", state,
                   ". If the launcher now kills them, run `tfprof recover ",
                   ShellQuote(store_.directory().logdir().string()), "`."));
}

}  // namespace tfprof::aggregator
