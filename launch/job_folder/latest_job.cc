#include "launch/job_folder/latest_job.h"

#include <climits>
#include <string>
#include <system_error>

#include "base/files/folders.h"

namespace tfprof {
namespace {

Path LatestJobFile() {
  const Path state = UsersStateFolder();
  return state.empty() ? state : state / "latest-job";
}

}  // namespace

void NoteLatestJob(const Path& logdir) {
  const Path file = LatestJobFile();
  if (file.empty() || !MakeDirectories(file.parent_path()).ok()) return;
  WriteFileAtomically(file, AbsolutePath(logdir).string(), 0600).IgnoreError();
}

std::optional<LatestJob> FindLatestJob() {
  const Path file = LatestJobFile();
  const std::string logdir = ReadFile(file, PATH_MAX).value_or("");
  std::error_code error;
  const auto started = std::filesystem::last_write_time(file, error);
  if (logdir.empty() || error) return std::nullopt;
  return LatestJob{logdir, started};
}

}  // namespace tfprof
