#include "aggregator/publish/logs_directory.h"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "base/files/folders.h"
#include "base/status_macros.h"
#include "base/text/text.h"
#include "launch/job_folder/job_place.h"

namespace tfprof::aggregator {
namespace {

namespace fs = std::filesystem;

// The hook in tfprof_hooks/script/logs_directory.py looks for this name.
constexpr const char* kMark = ".made-by-tfprof";

// Makes the folder and its missing parents, and marks each one that it makes.
// The caller learns of a failure when it goes on to use the folder.
void MakeMarkedFolders(const Path& folder) {
  if (Exists(folder) || !folder.has_relative_path()) return;
  MakeMarkedFolders(folder.parent_path());
  if (mkdir(folder.c_str(), ACCESSPERMS) == 0)
    WriteFileAtomically(folder / kMark, folder.string()).IgnoreError();
}

// What is made in a project's shared folder gets its group, but not what is
// moved there.
void InheritGroup(const Path& from, const Path& parent) {
  struct stat info {};
  if (stat(parent.c_str(), &info) != 0 || (info.st_mode & S_ISGID) == 0) return;
  std::vector<Path> paths = EntriesOf(from);
  paths.push_back(from);
  for (const Path& path : paths) {
    if (lchown(path.c_str(), -1, info.st_gid) != 0) return;
  }
}

// Returns errno's value. Like a rename, it never replaces a folder that has
// files.
int Move(const Path& from, const Path& to, const Path& logdir) {
  InheritGroup(from, to.parent_path());
  int error = std::rename(from.c_str(), to.c_str()) == 0 ? 0 : errno;
  // The script has made the logs a link to another disk, or they have a quota
  // of their own.
  for (const JobPlace& place : PlacesToCreateIn(logdir)) {
    if (error != EXDEV) break;
    if (access(place.folder.c_str(), W_OK) != 0) continue;
    const Path copy =
        place.folder / absl::StrCat(".tfprof-copy-", syscall(SYS_gettid));
    std::error_code failure;
    fs::copy(from, copy, failure);
    InheritGroup(copy, to.parent_path());
    if (!failure) fs::rename(copy, to, failure);
    error = failure.value();
    RemoveTree(copy);
  }
  if (error == 0) RemoveTree(from);
  return error;
}

void LinkFiles(const Path& from, const Path& to) {
  std::error_code ignored;
  fs::create_directories(to, ignored);
  for (const Path& file : EntriesOf(from))
    fs::create_hard_link(file, to / file.filename(), ignored);
}

// Returns whether anything was missing.
absl::StatusOr<bool> PutBack(const Path& links, const Path& logdir) {
  const Path run = RunsFolder(logdir) / links.filename();
  if (!Exists(run)) {
    if (EntriesOf(links).empty())
      return absl::UnimplementedError("its file system has no hard links");
    TFPROF_RETURN_IF_ERROR(PlaceRun(links, logdir, {}).status());
    return true;
  }
  bool was_missing = false;
  for (const Path& file : EntriesOf(links)) {
    const Path target = run / file.filename();
    if (Exists(target) || errno != ENOENT) continue;
    errno = Move(file, target, logdir);
    if (errno != 0) return FileError("create", target);
    was_missing = true;
  }
  return was_missing;
}

}  // namespace

Path RunsFolder(const Path& logdir) { return logdir / "plugins" / "profile"; }

absl::StatusOr<Path> PlaceRun(const Path& staged, const Path& logdir,
                              const Path& kept) {
  const std::string name = staged.filename();
  std::error_code ignored;
  if (!kept.empty()) MakeMarkedFolders(RealPath(logdir));
  TFPROF_RETURN_IF_ERROR(MakeDirectories(RealPath(RunsFolder(logdir))));
  for (int copy = 1;; ++copy) {
    Path run =
        RunsFolder(logdir) / (copy == 1 ? name : absl::StrCat(name, "_", copy));
    const Path links = kept / run.filename();
    if (Exists(run) || (!kept.empty() && Exists(links) &&
                        !fs::equivalent(links / "summary.json",
                                        staged / "summary.json", ignored)))
      continue;
    // First, as the script can remove the run as soon as it is there.
    if (!kept.empty()) LinkFiles(staged, links);
    const int error = Move(staged, run, logdir);
    if (error == 0) return run;
    if (!kept.empty()) RemoveTree(links);
    errno = error;
    if (error != ENOTEMPTY && error != EEXIST) return FileError("create", run);
  }
}

void RemoveRun(const std::string& name, const Path& logdir, const Path& kept) {
  if (name != SafeFileName(name)) return;
  const Path run = RunsFolder(logdir) / name;
  RemoveTree(kept / name);
  // A run leaves by one rename, so that no reader sees half of it.
  const Path aside = kept.parent_path() / "removed-run";
  RemoveTree(aside);
  RemoveTree(Rename(run, aside).ok() ? aside : run);
}

std::vector<std::string> PutBackRuns(const Path& logdir, const Path& kept) {
  std::vector<std::string> lines;
  std::uint64_t count = 0;
  for (const Path& links : EntriesOf(kept)) {
    const absl::StatusOr<bool> was_missing = PutBack(links, logdir);
    if (was_missing.value_or(false)) ++count;
    if (was_missing.ok()) continue;
    lines.push_back(absl::StrCat(
        "the run ", links.filename().string(), " was removed from ",
        logdir.string(),
        " and cannot be put back: ", was_missing.status().message(),
        ". Give --logdir a directory that the script leaves alone."));
  }
  if (count > 0) {
    lines.push_back(absl::StrCat("put back ", Count(count, "run"),
                                 " that had been removed from ",
                                 logdir.string(), " while the job ran."));
  }
  return lines;
}

void RemoveMarks(const Path& logdir) {
  for (Path folder = RealPath(logdir); folder.has_relative_path();
       folder = folder.parent_path())
    unlink((folder / kMark).c_str());
}

absl::Status ShowFile(const Path& file, const Path& folder,
                      const Path& logdir) {
  const Path target = folder / file.filename();
  std::error_code error;
  if (fs::equivalent(file, target, error)) return absl::OkStatus();
  TFPROF_RETURN_IF_ERROR(MakeDirectories(RealPath(folder)));
  const Path staged = file.parent_path() / "shown";
  RemoveTree(staged);
  fs::create_hard_link(file, staged, error);
  if (error) fs::copy_file(file, staged, error);
  errno = error ? error.value() : Move(staged, target, logdir);
  return errno == 0 ? absl::OkStatus() : FileError("create", target);
}

UnlockedLogs::UnlockedLogs(const Path& logdir,
                           const std::vector<Path>& folders) {
  const auto unlock = [this](const Path& folder) {
    struct stat info {};
    if (stat(folder.c_str(), &info) == 0 && S_ISDIR(info.st_mode) &&
        access(folder.c_str(), R_OK | W_OK | X_OK) != 0 &&
        chmod(folder.c_str(), info.st_mode | S_IRWXU) == 0)
      modes_.emplace_back(folder, info.st_mode);
  };
  unlock(NearestExisting(logdir));
  for (const Path& folder : folders) {
    Path path = logdir;
    unlock(path);
    for (const Path& part : folder.lexically_relative(logdir))
      unlock(path /= part);
  }
}

UnlockedLogs::~UnlockedLogs() {
  for (auto each = modes_.rbegin(); each != modes_.rend(); ++each)
    chmod(each->first.c_str(), each->second);
}

}  // namespace tfprof::aggregator
