#include "aggregator/ingest/aggregation.h"

#include <algorithm>
#include <string>
#include <vector>

#include "aggregator/publish/logs_directory.h"
#include "base/status_macros.h"
#include "base/text/text.h"

namespace tfprof::aggregator {

absl::StatusOr<std::unique_ptr<Aggregation>> Aggregation::Resume(
    const JobDirectory& directory) {
  constexpr std::uint32_t kMaxTasks = 1 << 20;
  TFPROF_ASSIGN_OR_RETURN(const std::vector<wire::JobRecord> records,
                          JobJournal(directory).Read());
  wire::JobSettings settings;
  if (!records.empty()) settings = records.front().settings();
  settings.set_task_count(std::min(settings.task_count(), kMaxTasks));
  auto parts = std::make_unique<Aggregation>(directory, settings);
  parts->windows.Adopt(parts->store.Replay(records));
  parts->curve.Resume();
  return parts;
}

absl::StatusOr<std::unique_ptr<Aggregation>> Aggregation::Start(
    const JobDirectory& directory, const wire::JobSettings& settings) {
  auto parts = std::make_unique<Aggregation>(directory, settings);
  TFPROF_RETURN_IF_ERROR(parts->store.StartJournal());
  return parts;
}

void Aggregation::Close(Millis now) {
  store.Close();
  windows.CompleteAll(now);
}

void Aggregation::Conclude(const std::function<void()>& wait) {
  const Path& logdir = store.directory().logdir();
  const UnlockedLogs unlocked(logdir,
                              {RunsFolder(logdir), curve.folder_in_logs()});
  windows.StartLastTries();
  while (windows.has_unpublished()) {
    windows.Poll([](Millis) { return true; });
    wait();
  }
  for (const std::string& line :
       PutBackRuns(logdir, KeptRuns(store.directory())))
    Say(line);
  RemoveMarks(logdir);
  // A job that fails before its window is often started again, and a script may
  // take a logs directory for a sign that it can resume.
  const Config& config = store.config();
  if (!store.job().has_failure() || Exists(logdir) ||
      (config.windows.empty() && config.time_windows.empty()))
    curve.Show(true);
}

absl::Status Aggregation::RescueTo(const JobDirectory& directory) const {
  windows.RescueTo(directory);
  curve.RescueTo(directory);
  return store.RescueTo(directory);
}

}  // namespace tfprof::aggregator
