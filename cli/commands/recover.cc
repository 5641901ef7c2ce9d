// tfprof recover: publishes what killed jobs left, and says what it found.

#include <memory>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "aggregator/recovery/recovery.h"
#include "base/status_macros.h"
#include "base/text/text.h"
#include "cli/commands/commands.h"
#include "cli/logs/logs.h"
#include "launch/job_folder/job_search.h"

namespace tfprof::cli {
namespace {

absl::Status Recover(const std::string& logdir) {
  TFPROF_ASSIGN_OR_RETURN(const Path folder, ResolveLogdir(logdir, "recover"));
  const aggregator::Recovery found =
      aggregator::Recover(FindJobDirectories(folder));
  if (!found.running_jobs.empty()) {
    Say(absl::StrCat("these jobs are still running, and were left alone: ",
                     absl::StrJoin(found.running_jobs, ", "),
                     ". A running job writes its profile itself."));
  }
  if (!found.other_users_jobs.empty()) {
    Say(absl::StrCat(
        "these jobs were left alone, because their folders belong to another "
        "user or are open to others: ",
        absl::StrJoin(found.other_users_jobs, ", "),
        ". The owner can recover a job if its folder has the mode 700."));
  }
  if (!found.failed_jobs.empty()) {
    return absl::UnavailableError(absl::StrCat(
        "could not recover all of ", absl::StrJoin(found.failed_jobs, ", "),
        ". Fix the error that is shown above, and run this command again."));
  }
  if (found.runs > 0) {
    Say(absl::StrCat("recovered ", Count(found.runs, "run"),
                     ". See `tfprof report ", ShellQuote(logdir), "`."));
  } else if (!found.cleared_jobs.empty()) {
    Say(absl::StrCat("removed the temporary files of ",
                     absl::StrJoin(found.cleared_jobs, ", "),
                     ". They held no step that still had to be written. See "
                     "the job's log for how far it got."));
  } else if (found.running_jobs.empty() && found.other_users_jobs.empty()) {
    Say(absl::StrCat("there is nothing to recover in ", logdir,
                     ": no killed job has left recorded events there."));
  }
  return absl::OkStatus();
}

}  // namespace

Command RecoverCommand() {
  const auto logdir = std::make_shared<std::string>("logs");
  return {
      "recover",
      "Write the profile of a job that was killed",
      {{"logdir", logdir.get(), "The job's logs directory (default: logs)"}},
      "A job saves its events as it goes. If it is killed before it has "
      "written its profile, as at its time limit, this command makes the "
      "profile from those events. It leaves running jobs alone.\n\nExample:\n  "
      "tfprof recover logs",
      [logdir] { return Outcome{Recover(*logdir)}; }};
}

}  // namespace tfprof::cli
