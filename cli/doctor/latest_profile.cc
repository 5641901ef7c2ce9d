#include "cli/doctor/latest_profile.h"

#include <chrono>
#include <optional>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "base/files/folders.h"
#include "base/text/text.h"
#include "launch/job_folder/job_search.h"
#include "launch/job_folder/latest_job.h"

namespace tfprof::cli {
namespace {

using FileTime = std::filesystem::file_time_type;

struct DatedRun {
  Path folder;
  FileTime published;
};

std::optional<DatedRun> NewestRun(const Path& logdir) {
  std::optional<DatedRun> newest;
  for (const Path& run : EntriesOf(logdir / "plugins" / "profile")) {
    // The folder's own time changes when XProf writes a cache.
    std::error_code error;
    const FileTime time =
        std::filesystem::last_write_time(run / "summary.json", error);
    if (!error && (!newest || time > newest->published)) newest = {run, time};
  }
  return newest;
}

std::chrono::minutes AgeOf(FileTime time) {
  return std::chrono::floor<std::chrono::minutes>(FileTime::clock::now() -
                                                  time);
}

std::string AgoText(FileTime time) {
  constexpr std::int64_t kHour = 60;
  constexpr std::int64_t kDay = 24 * kHour;
  const std::int64_t minutes = AgeOf(time).count();
  if (minutes < 1) return "just now";
  if (minutes < 2 * kHour) return Count(minutes, "minute") + " ago";
  if (minutes < 2 * kDay) return Count(minutes / kHour, "hour") + " ago";
  return Count(minutes / kDay, "day") + " ago";
}

}  // namespace

void CheckLatestProfile(const Path& logdir, Checklist& list) {
  const std::optional<LatestJob> job = FindLatestJob();
  const Path folder = job ? job->logdir : AbsolutePath(logdir);
  const std::string quoted = ShellQuote(folder.string());
  if (const std::optional<DatedRun> run = NewestRun(folder);
      run && (!job || run->published >= job->started)) {
    return list.Pass(
        "profile",
        absl::StrCat("Your latest profile was written ",
                     AgoText(run->published), ", to ", run->folder.string(),
                     ". Read it with `tfprof report ", quoted,
                     "`, or open it with `tfprof view ", quoted, "`."));
  }
  // After a day, the user has more likely removed the profile than missed it.
  if (!job || AgeOf(job->started) > std::chrono::days(1)) return;
  const std::string opening =
      absl::StrCat("Your latest job, which started ", AgoText(job->started),
                   ", has no profile in ", folder.string());
  if (!FindOwnJobDirectories(folder).empty()) {
    return list.Warn(
        "profile",
        absl::StrCat(
            opening, " yet. If it is still running, `tfprof status ", quoted,
            "` shows how far it is. If it was killed, `tfprof recover ", quoted,
            "` saves what it had recorded."));
  }
  list.Warn("profile",
            opening +
                ". It may have ended before the steps to profile. The lines "
                "that start with `tfprof:` in its log give the reason.");
}

std::string HintAtLatestProfile(const Path& given) {
  const std::optional<LatestJob> job = FindLatestJob();
  if (!job || RealPath(job->logdir) == RealPath(given) ||
      !NewestRun(job->logdir))
    return "";
  return absl::StrCat(" Your latest job's logs directory is ",
                      job->logdir.string(), ".");
}

}  // namespace tfprof::cli
