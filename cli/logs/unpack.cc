#include "cli/logs/unpack.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <ctime>
#include <memory>
#include <optional>
#include <string>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text/text.h"
#include "cli/support/job_files.h"

namespace tfprof::cli {
namespace {

constexpr std::size_t kBlockBytes = std::size_t{1} << 20;
constexpr std::size_t kMaxNameBytes = 2048;
constexpr std::uint64_t kMaxEntries = 1'000'000;
constexpr std::uint64_t kMaxFileBytes = std::uint64_t{4} << 30;
// Profiles shrink about fivefold. This limit applies only beyond the first GiB.
constexpr std::uint64_t kMaxExpansion = 200;

bool StaysInside(const Path& name) {
  return !name.empty() && !name.is_absolute() &&
         std::find(name.begin(), name.end(), "..") == name.end();
}

// Unlike with MakeDirectories, each new folder gets the mode 0700.
absl::Status MakePrivateFolders(const Path& folder, const Path& way) {
  Path path = folder;
  for (const Path& part : way) {
    path /= part;
    if (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST)
      return FileError("create", path);
  }
  return absl::OkStatus();
}

class Unpacker {
 public:
  Unpacker(const File& file, const Path& folder, std::uint64_t size)
      : file_(file),
        folder_(folder),
        bytes_left_(std::max(size * kMaxExpansion, std::uint64_t{1} << 30)) {}

  absl::Status Run() {
    archive_read_support_filter_gzip(archive_.get());
    archive_read_support_format_tar(archive_.get());
    if (archive_read_open_fd(archive_.get(), file_.fd(), kBlockBytes) !=
        ARCHIVE_OK)
      return Damaged();
    for (std::uint64_t count = 0; count < kMaxEntries; ++count) {
      archive_entry* entry = nullptr;
      const int result = archive_read_next_header(archive_.get(), &entry);
      if (result == ARCHIVE_EOF) return absl::OkStatus();
      if (result != ARCHIVE_OK && result != ARCHIVE_WARN) return Damaged();
      TFPROF_RETURN_IF_ERROR(Take(entry));
    }
    return Refused(
        absl::StrCat("it has more than ", Count(kMaxEntries, "file")));
  }

 private:
  absl::Status Take(archive_entry* entry) {
    const char* text = archive_entry_pathname(entry);
    const Path name = text != nullptr ? text : "";
    if (name.native().size() > kMaxNameBytes)
      return Refused("a name in it is longer than 2,048 bytes");
    if (!StaysInside(name)) {
      return Refused(
          absl::StrCat("`", name.string(), "` would lie outside its folder"));
    }
    // Skipped entries count against the limit, as they take time too, and so
    // does each link to a large file.
    const Path original = OriginalOf(entry);
    std::error_code ignored;
    const auto size =
        original.empty() ? static_cast<std::uint64_t>(archive_entry_size(entry))
                         : std::filesystem::file_size(original, ignored);
    if (size > kMaxFileBytes || size > bytes_left_) {
      return Refused(absl::StrCat("with `", name.string(), "`, of ",
                                  SizeText(size),
                                  ", it is too large to be a profile"));
    }
    bytes_left_ -= size;
    const absl::Status status = Place(entry, name, original);
    return status.ok() || absl::IsDataLoss(status)
               ? status
               : WithRemedy(status,
                            "Set TMPDIR to a folder with room, or unpack it "
                            "yourself.");
  }

  // The unpacked file that a hard link names. Empty for any other entry.
  Path OriginalOf(archive_entry* entry) const {
    const char* name = archive_entry_hardlink(entry);
    std::error_code ignored;
    return name != nullptr && StaysInside(name) &&
                   std::filesystem::is_regular_file(folder_ / name, ignored)
               ? folder_ / name
               : Path();
  }

  absl::Status Place(archive_entry* entry, const Path& name,
                     const Path& original) {
    const std::optional<Path> way_in_job = WayInJobFolder(name);
    const auto type = archive_entry_filetype(entry);
    if (type == AE_IFDIR && way_in_job)
      return MakePrivateFolders(folder_, name);
    const bool is_file = archive_entry_hardlink(entry) != nullptr
                             ? !original.empty()
                             : type == AE_IFREG;
    if (!is_file || (way_in_job && !IsNeededForRecovery(*way_in_job)))
      return absl::OkStatus();
    TFPROF_RETURN_IF_ERROR(MakePrivateFolders(folder_, name.parent_path()));
    const Path target = folder_ / name;
    if (original.empty()) return Copy(target, archive_entry_mtime(entry));
    return link(original.c_str(), target.c_str()) == 0 || errno == EEXIST
               ? absl::OkStatus()
               : FileError("create", target);
  }

  // The time of change orders the runs that do not record their own.
  absl::Status Copy(const Path& target, std::time_t modified) {
    TFPROF_ASSIGN_OR_RETURN(
        File file,
        File::Open(target, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW));
    for (;;) {
      const la_ssize_t count =
          archive_read_data(archive_.get(), block_.data(), block_.size());
      if (count < 0) return Damaged();
      if (count == 0) break;
      TFPROF_RETURN_IF_ERROR(
          file.Write({block_.data(), static_cast<std::size_t>(count)}));
    }
    const std::array<timespec, 2> times = {{{modified, 0}, {modified, 0}}};
    futimens(file.fd(), times.data());
    return file.Close();
  }

  absl::Status Damaged() const {
    const char* cause = archive_error_string(archive_.get());
    return absl::DataLossError(
        absl::StrCat(file_.path().string(), " is not a whole .tar.gz (",
                     cause != nullptr ? cause : "cut off",
                     "). Copy it again, or name a logs directory."));
  }

  absl::Status Refused(absl::string_view cause) const {
    return absl::InvalidArgumentError(
        absl::StrCat(file_.path().string(), " is not opened, as ", cause,
                     ". Make the tarball with `tfprof pack`."));
  }

  const File& file_;
  const Path& folder_;
  std::uint64_t bytes_left_;
  std::string block_ = std::string(kBlockBytes, '\0');
  std::unique_ptr<archive, decltype(&archive_read_free)> archive_{
      archive_read_new(), &archive_read_free};
};

}  // namespace

absl::Status Unpack(const Path& tarball, const Path& folder) {
  const absl::StatusOr<File> file = File::Open(tarball, O_RDONLY);
  if (!file.ok()) return WithRemedy(file.status(), "Check its permissions.");
  return Unpacker(*file, folder, file->Size().value_or(0)).Run();
}

}  // namespace tfprof::cli
