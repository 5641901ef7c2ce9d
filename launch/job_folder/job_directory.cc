#include "launch/job_folder/job_directory.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdio>

#include "absl/strings/str_cat.h"
#include "base/files/folders.h"
#include "base/os/clocks.h"
#include "base/status_macros.h"
#include "base/text/text.h"
#include "launch/job_folder/job_lock.h"

namespace tfprof {
namespace {

constexpr const char* kContactFile = "contact";
constexpr const char* kWayFile = "logdir";
constexpr const char* kGitIgnoreFile = ".gitignore";
constexpr const char* kKeysPointerFile = "keys-folder";
constexpr const char* kSeatsFolder = "seats";
constexpr std::size_t kMaxContactBytes = 65536;

std::string ContactName(std::uint32_t relay) {
  return relay == 0 ? kContactFile : absl::StrCat(kContactFile, "-", relay);
}

Path FolderAt(const JobPlace& place, const JobId& id) {
  return place.folder / (place.Prefix() +
                         SafeFileName(absl::StrCat(
                             id.job, id.launch.empty() ? "" : "-", id.launch)));
}

// Whether the file holds nothing of the job's profile.
bool IsBookkeeping(const Path& file) {
  const Path name = file.filename();
  return name == kWayFile || name == kKeysPointerFile || name == kContactFile ||
         name == kGitIgnoreFile || name == kSeatsFolder;
}

// The name is bound to the job folder's path, so that recovering a copy of that
// folder leaves the keys of the original alone.
std::string KeysFolderName(const Path& job_folder) {
  return absl::StrCat("tfprof-keys-",
                      absl::Hex(StableHash(RealPath(job_folder).string())));
}

absl::StatusOr<Path> ReadPathIn(const Path& path) {
  TFPROF_ASSIGN_OR_RETURN(File file,
                          File::Open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
  return file.ReadRest(PATH_MAX);
}

// NFS remembers that a name was missing until its directory is opened again,
// and the folder's own name may be such a one.
void ForgetMissingNames(const Path& folder) {
  const auto is_missing = [&] {
    return absl::IsNotFound(
        File::Open(folder, O_RDONLY | O_DIRECTORY).status());
  };
  if (!is_missing() || !folder.has_relative_path()) return;
  ForgetMissingNames(folder.parent_path());
  is_missing();
}

// An inherited NFSv4 ACL overrides mkdir's mode, but gives way to chmod.
absl::Status MakePrivateFolder(const Path& path) {
  if (mkdir(path.c_str(), 0700) != 0)
    return FileError("write to", path.parent_path());
  struct stat info {};
  if (lstat(path.c_str(), &info) != 0 || (info.st_mode & 0077) == 0)
    return absl::OkStatus();
  chmod(path.c_str(), info.st_mode & (S_IRWXU | S_ISGID));
  // Others could write there until now.
  for (const Path& entry : EntriesOf(path)) RemoveTree(entry);
  return absl::OkStatus();
}

absl::StatusOr<File> OpenOwnFolder(const Path& path) {
  TFPROF_ASSIGN_OR_RETURN(
      File directory, File::Open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
  struct stat info {};
  if (fstat(directory.fd(), &info) != 0) return FileError("inspect", path);
  if (info.st_uid != geteuid() || (info.st_mode & 0077) != 0) {
    return absl::PermissionDeniedError(
        absl::StrCat(path.string(), " is not private to this user"));
  }
  return directory;
}

absl::StatusOr<File> OpenPrivateFolder(const Path& path) {
  ForgetMissingNames(path.parent_path());
  return OpenOwnFolder(path);
}

// All nodes mostly share the user's state folder, and /tmp serves one host.
absl::StatusOr<Path> MakeKeysFolder(const Path& job_folder) {
  const Path logdir = job_folder.parent_path();
  for (const Path& parent :
       {UsersStateFolder(), Path("/tmp"), Path("/var/tmp")}) {
    if (parent.empty() || IsWithin(RealPath(parent), logdir) ||
        !MakeDirectories(parent).ok())
      continue;
    Path folder = parent / KeysFolderName(job_folder);
    if (OpenPrivateFolder(folder).ok()) RemoveTree(folder);
    if (MakePrivateFolder(folder).ok()) return folder;
  }
  return absl::FailedPreconditionError(
      absl::StrCat("there is no place outside ", logdir.string(),
                   " for the keys that encrypt the job's connections"));
}

// Files further down are those of runs, whose modes are the user's business.
void RestoreModesIn(const Path& folder, int levels_with_own_files) {
  for (const Path& entry : EntriesOf(folder)) {
    struct stat info {};
    if (lstat(entry.c_str(), &info) != 0) continue;
    if (S_ISDIR(info.st_mode)) {
      chmod(entry.c_str(), info.st_mode | S_IRWXU);
      RestoreModesIn(entry, levels_with_own_files - 1);
    } else if (S_ISREG(info.st_mode) && levels_with_own_files > 0) {
      chmod(entry.c_str(), 0600);
    }
  }
}

}  // namespace

absl::StatusOr<JobDirectory> JobDirectory::Create(const JobId& id) {
  for (const JobPlace& place : PlacesFor(id.logdir)) {
    const JobDirectory earlier(FolderAt(place, id), id.logdir);
    if (!Exists(earlier.path_)) continue;
    if (IsLocked(earlier.lock_file())) {
      return absl::AlreadyExistsError(absl::StrCat(
          "another job is running as ", id.job, " in ", id.logdir.string()));
    }
    earlier.RemoveContact();
    if (std::ranges::all_of(EntriesOf(earlier.path_), IsBookkeeping))
      earlier.Remove();
    Rename(earlier.path_,
           absl::StrCat(earlier.path_.string(), ".before-", WallNs()))
        .IgnoreError();
  }
  absl::Status status = absl::NotFoundError(
      absl::StrCat("no folder above ", id.logdir.string(), " can be used"));
  // The script has started, and can remove a parent of its logs at any moment.
  for (int tries = 0; tries < 3 && absl::IsNotFound(status); ++tries) {
    for (const JobPlace& place : PlacesToCreateIn(id.logdir)) {
      JobDirectory directory(FolderAt(place, id), id.logdir);
      status = MakePrivateFolder(directory.path_);
      if (!status.ok()) continue;
      status = directory.WriteBookkeeping(place);
      if (status.ok()) return directory;
      directory.Remove();
    }
  }
  return status;
}

absl::Status JobDirectory::WriteBookkeeping(const JobPlace& place) {
  // Scripts record, or insist, that their checkout has no changes.
  TFPROF_ASSIGN_OR_RETURN(File ignore, File::Open(path_ / kGitIgnoreFile,
                                                  O_WRONLY | O_CREAT, 0600));
  TFPROF_RETURN_IF_ERROR(ignore.Write("*\n"));
  TFPROF_RETURN_IF_ERROR(
      WriteFileAtomically(path_ / kWayFile, place.way_to_logs.string(), 0600));
  if (place.way_to_logs != ".") return absl::OkStatus();
  TFPROF_ASSIGN_OR_RETURN(own_keys_folder_, MakeKeysFolder(path_));
  return WriteFileAtomically(path_ / kKeysPointerFile,
                             own_keys_folder_.string(), 0600);
}

absl::StatusOr<JobDirectory> JobDirectory::Find(const JobId& id) {
  absl::Status status = absl::NotFoundError(absl::StrCat(
      "the job's working folder was not found near ", id.logdir.string()));
  // Each place is above the one before, so going backwards reopens each folder
  // ahead of the look-up in it.
  std::vector<JobPlace> places = PlacesFor(id.logdir);
  std::ranges::reverse(places);
  for (const JobPlace& place : places) {
    JobDirectory directory(FolderAt(place, id), id.logdir);
    if (absl::IsNotFound(
            File::Open(place.folder, O_RDONLY | O_DIRECTORY).status()))
      continue;
    const absl::Status found = OpenOwnFolder(directory.path_).status();
    if (found.ok()) return directory;
    if (!absl::IsNotFound(found) && Exists(directory.path_)) status = found;
  }
  return status;
}

absl::StatusOr<JobDirectory> JobDirectory::At(const Path& path) {
  const Path parent = path.parent_path();
  if (parent.filename().string() == kJobsFolder)
    return JobDirectory(path, parent.parent_path());
  TFPROF_ASSIGN_OR_RETURN(const Path way, ReadPathIn(path / kWayFile));
  if (way.empty() || way.is_absolute() || std::ranges::count(way, "..") > 0)
    return absl::DataLossError((path / kWayFile).string() + " is damaged");
  return JobDirectory(path, way == "." ? parent : parent / way);
}

std::string JobDirectory::name() const {
  const std::string job = JobInFolderName(path_);
  return job.empty() ? path_.filename().string() : job;
}

Path JobDirectory::SpoolFile(std::uint32_t task, std::uint64_t number) const {
  // Padded, so that one task's files sort in order.
  return path_ / absl::StrCat("task-", task, "-",
                              absl::Dec(number, absl::kZeroPad6), kSpoolSuffix);
}

absl::StatusOr<File> JobDirectory::OpenIfPrivate() const {
  return OpenPrivateFolder(path_);
}

bool JobDirectory::TakeSeat(std::uint32_t task) const {
  const Path seats = path_ / kSeatsFolder;
  if (!Exists(seats)) MakePrivateFolder(seats).IgnoreError();
  return !absl::IsAlreadyExists(
      File::Open(seats / absl::StrCat(task), O_WRONLY | O_CREAT | O_EXCL, 0600)
          .status());
}

bool JobDirectory::IsInPlace() const {
  // Other errors come from modes or from the network, and pass.
  return access((path_ / kWayFile).c_str(), F_OK) == 0 ||
         (errno != ENOENT && errno != ENOTDIR && errno != ESTALE);
}

void JobDirectory::RestoreModes() const {
  const auto has_mode = [](const Path& path, mode_t mode) {
    struct stat info {};
    return lstat(path.c_str(), &info) != 0 || (info.st_mode & 0777) == mode;
  };
  if (has_mode(path_, 0700) && has_mode(path_ / kWayFile, 0600)) return;
  chmod(path_.c_str(), 0700);
  RestoreModesIn(path_, 2);
}

Path JobDirectory::KeysFolder() const {
  if (!own_keys_folder_.empty()) return own_keys_folder_;
  return ReadPathIn(path_ / kKeysPointerFile).value_or(path_);
}

absl::Status JobDirectory::WriteContact(absl::string_view bytes,
                                        std::uint32_t relay) const {
  const Path path = (relay == 0 ? KeysFolder() : path_) / ContactName(relay);
  absl::Status status = WriteFileAtomically(path, bytes, 0600);
  if (!absl::IsResourceExhausted(status) || !Exists(path)) return status;
  // The earlier file's block is all the room that a full disk has. A reader
  // that comes in between reads the file again later.
  TFPROF_ASSIGN_OR_RETURN(File file, File::Open(path, O_WRONLY));
  TFPROF_RETURN_IF_ERROR(file.Write(bytes));
  if (ftruncate(file.fd(), static_cast<off_t>(bytes.size())) != 0)
    return FileError("write", path);
  return file.Close();
}

absl::StatusOr<std::string> JobDirectory::ReadContact(
    std::uint32_t relay) const {
  TFPROF_ASSIGN_OR_RETURN(File folder, OpenIfPrivate());
  if (const Path keys = relay == 0 ? KeysFolder() : path_; keys != path_) {
    TFPROF_ASSIGN_OR_RETURN(folder, OpenPrivateFolder(keys));
  }
  const std::string name = ContactName(relay);
  UniqueFd fd(openat(folder.fd(), name.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) return FileError("open", folder.path() / name);
  return File(std::move(fd), folder.path() / name).ReadRest(kMaxContactBytes);
}

void JobDirectory::RemoveContact() const {
  const Path keys = KeysFolder();
  if (keys != path_ && keys.filename() != KeysFolderName(path_)) return;
  if (const absl::StatusOr<File> folder = OpenPrivateFolder(keys); folder.ok())
    unlinkat(folder->fd(), kContactFile, 0);
  if (keys != path_) rmdir(keys.c_str());
}

void JobDirectory::TakeJournalsOf(const JobDirectory& other) const {
  for (const Path& entry : EntriesOf(other.path_)) {
    if (!IsBookkeeping(entry))
      Rename(entry, path_ / entry.filename()).IgnoreError();
  }
  other.Remove();
}

void JobDirectory::Remove() const {
  RestoreModes();
  RemoveContact();
  // The way to the logs goes last, or `tfprof recover` could not find what a
  // kill leaves of the rest.
  for (const Path& entry : EntriesOf(path_)) {
    if (entry.filename() != kWayFile) RemoveTree(entry);
  }
  RemoveTree(path_);
  if (path_.parent_path().filename().string() == kJobsFolder)
    rmdir(path_.parent_path().c_str());
}

}  // namespace tfprof
