#include "aggregator/recovery/recovery.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <thread>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "aggregator/ingest/aggregation.h"
#include "aggregator/ingest/spool_reader.h"
#include "base/files/folders.h"
#include "base/status_macros.h"
#include "base/text/text.h"
#include "launch/job_folder/job_directory.h"
#include "launch/job_folder/job_lock.h"

namespace tfprof::aggregator {
namespace {

// An aggregator touches its lock twice a second, and an agent that has no
// aggregator writes to its spool every 2 s.
constexpr Millis kWatchTime(2500);

// Each file's size and time of change.
using Snapshot = std::map<Path, std::tuple<off_t, time_t, std::int64_t>>;

void AddToSnapshot(const Path& folder, Snapshot& snapshot) {
  for (const Path& path : EntriesOf(folder)) {
    // The file is opened, as NFS would answer a plain stat from its cache.
    const auto file = File::Open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    struct stat info {};
    if (!file.ok() || fstat(file->fd(), &info) != 0) continue;
    snapshot[path] = {info.st_size, info.st_mtim.tv_sec, info.st_mtim.tv_nsec};
    if (S_ISDIR(info.st_mode)) AddToSnapshot(path, snapshot);
  }
}

Snapshot SnapshotOf(const Path& folder) {
  Snapshot snapshot;
  AddToSnapshot(folder, snapshot);
  return snapshot;
}

bool HasLockedFile(const Path& folder) {
  return std::ranges::any_of(EntriesOf(folder), IsLocked);
}

// Returns false if a window could not be published.
absl::StatusOr<bool> PublishJob(const JobDirectory& directory, const File& lock,
                                Recovery& recovery) {
  TFPROF_ASSIGN_OR_RETURN(const auto parts, Aggregation::Resume(directory));
  JobStore& store = parts->store;
  store.SetIsRecovery();
  SpoolReader spools(*parts);
  for (bool is_read = false; !is_read; Touch(lock)) {
    TFPROF_ASSIGN_OR_RETURN(is_read, spools.Read(Millis(0)));
  }
  TFPROF_RETURN_IF_ERROR(parts->ingest.refusal());
  for (std::uint32_t task = 0; task < store.settings().task_count(); ++task) {
    if (store.job().finished(task)) continue;
    store.AddCause(
        "the job was killed, and `tfprof recover` published this run. Events "
        "from the job's last second may be missing, and are not counted as "
        "lost. See the launcher's log for why it was killed.");
  }
  parts->Close(Millis(0));
  parts->Conclude([&] {
    Touch(lock);
    std::this_thread::sleep_for(Millis(20));
  });
  recovery.runs += parts->windows.published_runs();
  return !parts->windows.has_failed();
}

// Returns the list that the job belongs in.
std::vector<std::string>& RecoverJob(const JobDirectory& directory,
                                     Recovery& recovery) {
  absl::StatusOr<File> lock =
      File::Open(directory.lock_file(), O_RDWR | O_CREAT | O_NOFOLLOW, 0600);
  if (lock.ok() && !TryLock(*lock)) return recovery.running_jobs;
  directory.RemoveContact();
  const absl::StatusOr<bool> is_published =
      lock.ok() ? PublishJob(directory, *lock, recovery) : lock.status();
  if (!is_published.ok()) {
    Say(absl::StrCat(
        is_published.status().message(),
        ". The events that the job saved are kept, so you can try again. Check "
        "the permissions and the free space, and use the version of tfprof "
        "that ran the job, or a later one."));
  }
  if (!is_published.value_or(false)) return recovery.failed_jobs;
  lock->Close().IgnoreError();
  directory.Remove();
  return recovery.cleared_jobs;
}

}  // namespace

Recovery Recover(const std::vector<JobDirectory>& jobs) {
  Recovery recovery;
  std::vector<std::pair<JobDirectory, Snapshot>> quiet_jobs;
  for (const JobDirectory& job : jobs) {
    const absl::Status access = job.OpenIfPrivate().status();
    if (absl::IsPermissionDenied(access)) {
      recovery.other_users_jobs.push_back(job.name());
    } else if (access.ok() && HasLockedFile(job.path())) {
      recovery.running_jobs.push_back(job.name());
    } else if (access.ok()) {
      quiet_jobs.emplace_back(job, SnapshotOf(job.path()));
    }
  }
  // Some file systems keep their locks within a node.
  if (!quiet_jobs.empty()) std::this_thread::sleep_for(kWatchTime);
  for (const auto& [job, before] : quiet_jobs) {
    if (!Exists(job.path())) continue;
    const bool is_running =
        HasLockedFile(job.path()) || SnapshotOf(job.path()) != before;
    (is_running ? recovery.running_jobs : RecoverJob(job, recovery))
        .push_back(job.name());
  }
  return recovery;
}

}  // namespace tfprof::aggregator
