// All that tfprof does to the logs directory, which belongs to the script. That
// may make, remove, rename or lock the directory at any time, so things are
// built elsewhere and arrive whole.

#ifndef TFPROF_AGGREGATOR_PUBLISH_LOGS_DIRECTORY_H_
#define TFPROF_AGGREGATOR_PUBLISH_LOGS_DIRECTORY_H_

#include <sys/types.h>

#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/files/files.h"

namespace tfprof::aggregator {

Path RunsFolder(const Path& logdir);

// Moves a run's folder into the logs, under a name that is free. Unless `kept`
// is empty, hard links to its files stay in a folder of that name in `kept`,
// and the folders that are made down to the logs directory get a mark. With
// that, the script can still create each of them once.
absl::StatusOr<Path> PlaceRun(const Path& staged, const Path& logdir,
                              const Path& kept);

// Removes it from both places.
void RemoveRun(const std::string& name, const Path& logdir, const Path& kept);

// Puts back what has been removed of the kept runs. Returns the lines for the
// job's log.
std::vector<std::string> PutBackRuns(const Path& logdir, const Path& kept);

// Takes PlaceRun's marks away, once the script has ended.
void RemoveMarks(const Path& logdir);

// Gives a file that is still growing a second name in `folder`, which lies in
// the logs. Where links cannot reach, that is a copy.
absl::Status ShowFile(const Path& file, const Path& folder, const Path& logdir);

// While it lives, the owner can write to those folders of the logs that the
// script has locked. It is for when the script has ended.
class UnlockedLogs {
 public:
  // Of each of these folders and their parents, which need not exist.
  UnlockedLogs(const Path& logdir, const std::vector<Path>& folders);
  UnlockedLogs(const UnlockedLogs&) = delete;
  UnlockedLogs& operator=(const UnlockedLogs&) = delete;
  ~UnlockedLogs();

 private:
  std::vector<std::pair<Path, mode_t>> modes_;
};

}  // namespace tfprof::aggregator

#endif  // TFPROF_AGGREGATOR_PUBLISH_LOGS_DIRECTORY_H_
