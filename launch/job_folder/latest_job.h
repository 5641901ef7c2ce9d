// A note in ~/.local/state/tfprof/ of where the user's latest job writes, so
// that `tfprof doctor` can tell them from any folder.

#ifndef TFPROF_LAUNCH_JOB_FOLDER_LATEST_JOB_H_
#define TFPROF_LAUNCH_JOB_FOLDER_LATEST_JOB_H_

#include <filesystem>
#include <optional>

#include "base/files/files.h"

namespace tfprof {

struct LatestJob {
  Path logdir;
  std::filesystem::file_time_type started;
};

// Does nothing without a home that can be written to.
void NoteLatestJob(const Path& logdir);

std::optional<LatestJob> FindLatestJob();

}  // namespace tfprof

#endif  // TFPROF_LAUNCH_JOB_FOLDER_LATEST_JOB_H_
