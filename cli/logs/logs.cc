#include "cli/logs/logs.h"

#include <algorithm>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "aggregator/recovery/recovery.h"
#include "base/files/folders.h"
#include "base/status_macros.h"
#include "base/text/text.h"
#include "cli/import/import.h"
#include "cli/logs/unpack.h"
#include "cli/support/job_files.h"
#include "launch/job_folder/job_search.h"
#include "trace/read/torch_json/input_file.h"

namespace tfprof::cli {
namespace {

namespace fs = std::filesystem;

// Recovery would wait for ever if one of the journals were a FIFO.
bool CanBeRead(const JobDirectory& job) {
  for (const Path& entry : TreeBelow(job.path())) {
    if (std::error_code ignored; !fs::is_other(entry, ignored)) continue;
    SayLeftOut(job.path(),
               absl::StrCat(entry.filename().string(),
                            " in it is not a regular file. Remove that, and "
                            "run this again"));
    return false;
  }
  return true;
}

}  // namespace

std::optional<Path> LogdirAbove(const Path& folder) {
  Path plugins = folder;
  if (IsRun(folder)) plugins = folder.parent_path().parent_path();
  if (IsRun(folder / "run")) plugins = folder.parent_path();
  if (!IsRun(plugins / "profile" / "run") || !Exists(plugins / "profile"))
    return std::nullopt;
  return plugins.parent_path();
}

absl::StatusOr<Path> ResolveLogdir(const std::string& given,
                                   absl::string_view command) {
  std::error_code error;
  Path logdir = RealPath(given);
  if (given.empty() || logdir == "/" ||
      (!fs::is_directory(logdir, error) && FindJobDirectories(given).empty())) {
    return absl::NotFoundError(
        absl::StrCat(given, " is not a logs directory",
                     Exists(given) ? "" : ", as it does not exist",
                     ". Name the one that the job wrote to, as in `tfprof ",
                     command, " path/to/logs`."));
  }
  if (const std::optional<Path> above = LogdirAbove(logdir)) {
    return absl::InvalidArgumentError(
        absl::StrCat(given, " is inside a logs directory. Run `tfprof ",
                     command, " ", ShellQuote(above->string()), "`."));
  }
  return logdir;
}

absl::Status Gathered::NoProfile(const std::string& given) const {
  return absl::NotFoundError(absl::StrCat(
      "there is no profile in ", given,
      has_running_job
          ? " yet. A job is still running. Try again when it has passed the "
            "steps that it profiles."
          : ". See the lines that start with `tfprof:` in the job's log for "
            "why."));
}

absl::StatusOr<Gathered> GatherProfiles(const Path& logdir, Links links) {
  std::vector<JobDirectory> jobs = FindJobDirectories(logdir);
  std::erase_if(jobs, std::not_fn(CanBeRead));
  const aggregator::Recovery recovery = aggregator::Recover(jobs);
  std::erase_if(jobs, [&](const JobDirectory& job) {
    return std::ranges::count(recovery.failed_jobs, job.name()) == 0 ||
           !job.OpenIfPrivate().ok();
  });
  TFPROF_ASSIGN_OR_RETURN(Contents contents, ListContents(logdir, links));
  // The only run may have made way for a newer one during the listing.
  if (contents.runs.empty() && !recovery.running_jobs.empty()) {
    TFPROF_ASSIGN_OR_RETURN(contents, ListContents(logdir, links));
  }
  return Gathered{.contents = std::move(contents),
                  .unpublished_jobs = std::move(jobs),
                  .has_recovered_runs = recovery.runs > 0,
                  .has_running_job = !recovery.running_jobs.empty()};
}

absl::Status RetryIfRunsAreRemoved(const std::function<absl::Status()>& task) {
  constexpr int kTries = 5;
  absl::Status status;
  for (int tries = 0; tries < kTries; ++tries) {
    status = task();
    if (!absl::IsAborted(status)) return status;
  }
  return WithRemedy(status,
                    "The running job keeps only its latest runs. Try again, or "
                    "raise `keep` in the config of your next job.");
}

absl::Status Logs::MakeScratchFolder() {
  TFPROF_ASSIGN_OR_RETURN(scratch_, Temporary::MakeFolder());
  folder_ = scratch_->path();
  return absl::OkStatus();
}

absl::Status Logs::OpenFile(const std::string& given) {
  const absl::StatusOr<trace::torch_json::FileKind> kind =
      trace::torch_json::KindOf(given);
  const bool is_tarball =
      kind.ok() ? kind->format == trace::torch_json::FileKind::kTarball
                : !given.ends_with(".json.gz");
  if (!is_tarball && !given.ends_with(".pb")) return Import(given, given);
  TFPROF_RETURN_IF_ERROR(MakeScratchFolder());
  return is_tarball ? Unpack(given, folder_) : LinkAsRun(given, folder_);
}

absl::Status Logs::Import(const Path& source, const std::string& given) {
  // The source may lie in the earlier scratch folder, which must therefore
  // last.
  const std::unique_ptr<Temporary> unpacked = std::move(scratch_);
  TFPROF_RETURN_IF_ERROR(MakeScratchFolder());
  is_imported_ = true;
  TFPROF_ASSIGN_OR_RETURN(left_out_, ImportTorchTraces(source, given, folder_));
  return absl::OkStatus();
}

absl::StatusOr<Logs> Logs::Open(const std::string& given,
                                absl::string_view command) {
  Logs logs;
  if (std::error_code ignored; fs::is_regular_file(given, ignored)) {
    TFPROF_RETURN_IF_ERROR(logs.OpenFile(given));
  } else if (fs::is_other(given, ignored)) {
    return absl::InvalidArgumentError(absl::StrCat(
        given,
        " is a pipe or a device. Save its content to a file, and name that."));
  } else if (!Exists(given) &&
             (given.ends_with(".json") || given.ends_with(".gz") ||
              given.ends_with(".pb"))) {
    return absl::NotFoundError(
        absl::StrCat(given, " does not exist. Check its name."));
  } else {
    TFPROF_ASSIGN_OR_RETURN(logs.folder_, ResolveLogdir(given, command));
  }
  TFPROF_ASSIGN_OR_RETURN(Gathered gathered,
                          GatherProfiles(logs.folder_, Links::kFollowAll));
  if (gathered.contents.runs.empty() && !gathered.has_running_job) {
    const absl::Status status = logs.Import(Path(logs.folder_), given);
    if (absl::IsNotFound(status)) return gathered.NoProfile(given);
    TFPROF_RETURN_IF_ERROR(status);
    TFPROF_ASSIGN_OR_RETURN(gathered.contents, ListContents(logs.folder_));
  }
  if (gathered.contents.runs.empty()) return gathered.NoProfile(given);
  if (logs.is_unpacked() && gathered.has_recovered_runs) {
    Say(absl::StrCat(
        "the profile was recovered from events that a killed job left in ",
        given,
        ", and it is in a temporary folder. To keep it, unpack the tarball and "
        "run `tfprof recover` there."));
  }
  logs.contents_ = std::move(gathered.contents);
  return logs;
}

}  // namespace tfprof::cli
