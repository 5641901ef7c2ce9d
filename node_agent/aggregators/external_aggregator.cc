#include "node_agent/aggregators/external_aggregator.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/network/network.h"
#include "base/text/text.h"
#include "launch/job_folder/job_lock.h"
#include "launch/placement/hostlist.h"
#include "proto/journal.pb.h"
#include "proto/wire_timing.h"

namespace tfprof::agent {
namespace {

constexpr Millis kMaxPatience(20'000);

wire::JobSettings SettingsOf(const Task& task) {
  wire::JobSettings settings;
  settings.set_job(task.placement.job);
  settings.set_task_count(task.placement.world_size);
  settings.set_reference_host(HostName());
  for (const std::string& node : ExpandHostlist(task.placement.nodes))
    settings.add_nodes(node);
  settings.set_max_file_bytes(task.config.max_file_bytes);
  settings.set_max_output_bytes(task.config.max_output_bytes);
  settings.set_leave_free_bytes(task.config.leave_free_bytes);
  settings.set_timeout_ms(task.config.timeout.count());
  settings.set_avoids_mpi(!task.config.align_over_mpi);
  settings.set_allocation(task.placement.allocation.id);
  settings.set_interface(task.config.interface);
  settings.set_ports(task.config.ports.ToString());
  const ClockPair now = ReadClockPair();
  settings.mutable_start()->set_wall_ns(now.wall_ns);
  settings.mutable_start()->set_raw_ns(now.raw_ns);
  return settings;
}

}  // namespace

ExternalAggregator::ExternalAggregator(const Task& task)
    : id_(task.job_id()),
      directory_(JobDirectory::Create(id_)),
      patience_(std::min(task.config.timeout / 2, kMaxPatience)),
      has_asked_(directory_.ok() &&
                 WriteFileAtomically(directory_->request_file(),
                                     SettingsOf(task).SerializeAsString(), 0600)
                     .ok()) {}

bool ExternalAggregator::IsMissing(Millis now, Millis last_heard) {
  // The aggregator that runs instead will report what is wrong with the logs
  // directory.
  if (!has_asked_) return true;
  // A fresh time tells this request from one that a killed job has left.
  if (last_heard == Millis(0))
    utimensat(AT_FDCWD, directory_->request_file().c_str(), nullptr, 0);
  alive_at_ = std::max(alive_at_, last_heard);
  if (now - std::max(alive_at_, looked_at_) <= wire::kHeartbeatInterval * 3 / 2)
    return false;
  looked_at_ = now;
  if (!directory_->IsInPlace()) {
    // The aggregator has left a new folder for its successor, unless the job is
    // over.
    const absl::StatusOr<JobDirectory> found = JobDirectory::Find(id_);
    if (found.ok()) directory_ = found;
    if (found.ok() ? has_served() : last_heard == Millis(0)) return true;
  }
  // An aggregator that still touches its lock is only cut off from this node.
  const std::int64_t touched_ns = TouchedAtNs(directory_->lock_file());
  if (std::exchange(touched_ns_, touched_ns) != touched_ns) alive_at_ = now;
  if (now - alive_at_ <= patience_) return false;
  // Without a contact file the aggregator has ended well, as the uplink is
  // about to find.
  if (last_heard > Millis(0) &&
      absl::IsNotFound(directory_->ReadContact().status()))
    return false;
  if (unlink(directory_->request_file().c_str()) == 0) {
    Say(absl::StrCat(
        "no external aggregator has answered, so tfprof has started one on "
        "this job's first node. Next time, start `tfprof-aggregator --logdir ",
        ShellQuote(directory_->logdir().string()), "` before the job."));
    return true;
  }
  // An aggregator may have taken the request just now.
  if (touched_ns == 0 && !std::exchange(was_taken_up_, true)) {
    alive_at_ = now;
    return false;
  }
  // An aggregator that was only stopped finds its lock file gone on waking, and
  // ends. Its lock is then not in its successor's way.
  unlink(directory_->lock_file().c_str());
  Say("the external aggregator has stopped answering. A new one on this job's "
      "first node continues from the saved events, so nothing is lost. Check "
      "whether the external aggregator's node failed or ran out of memory.");
  return true;
}

}  // namespace tfprof::agent
