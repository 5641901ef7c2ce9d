#include "base/job_directory.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "absl/strings/str_cat.h"
#include "base/clocks.h"
#include "base/status_macros.h"
#include "base/text.h"

namespace tfprof {
namespace {

constexpr const char* kContactFile = "contact";
constexpr std::size_t kMaxContactBytes = 65536;

}  // namespace

JobDirectory::JobDirectory(const Path& logdir, absl::string_view job)
    : path_(logdir / std::string(kJobsFolder) / SafeFileName(job)) {}

absl::Status JobDirectory::Create() const {
  Retire();
  const std::string aside = absl::StrCat(path_.string(), ".before-", WallNs());
  std::rename(path_.c_str(), aside.c_str());
  // Another job that ends just now removes the parent if it is empty.
  for (int attempt = 0; attempt < 3; ++attempt) {
    TFPROF_RETURN_IF_ERROR(MakeDirectories(path_.parent_path()));
    if (mkdir(path_.c_str(), 0700) == 0) return absl::OkStatus();
    if (errno != ENOENT) break;
  }
  return FileError("create", path_);
}

absl::Status JobDirectory::WriteContact(absl::string_view bytes) const {
  return WriteFileAtomically(path_ / kContactFile, bytes, 0600);
}

absl::StatusOr<std::string> JobDirectory::ReadContact() const {
  // NFS remembers that a name was missing until its directory is opened again.
  File::Open(path_.parent_path().parent_path(), O_RDONLY).IgnoreError();
  File::Open(path_.parent_path(), O_RDONLY).IgnoreError();
  TFPROF_ASSIGN_OR_RETURN(
      const File directory,
      File::Open(path_, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
  struct stat info {};
  if (fstat(directory.fd(), &info) != 0) return FileError("inspect", path_);
  if (info.st_uid != geteuid() || (info.st_mode & 0077) != 0) {
    return absl::PermissionDeniedError(
        absl::StrCat(path_.string(), " is not private to this user"));
  }
  UniqueFd fd(openat(directory.fd(), kContactFile, O_RDONLY | O_CLOEXEC));
  if (!fd) return FileError("open", path_ / kContactFile);
  return File(std::move(fd), path_ / kContactFile).ReadRest(kMaxContactBytes);
}

void JobDirectory::Retire() const {
  unlink((path_ / kContactFile).c_str());
  rmdir(path_.c_str());
  rmdir(path_.parent_path().c_str());
}

}  // namespace tfprof
