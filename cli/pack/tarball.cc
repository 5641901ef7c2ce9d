#include "cli/pack/tarball.h"

#include <archive_entry.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <string>

#include "base/status_macros.h"

namespace tfprof::cli {

absl::Status Tarball::Open(const File& output) {
  path_ = output.path();
  // GNU's format stores names of any length as they are, in any locale.
  archive_write_set_format_gnutar(archive_.get());
  archive_write_add_filter_gzip(archive_.get());
  return Check(archive_write_open_fd(archive_.get(), output.fd()) ==
               ARCHIVE_OK);
}

absl::Status Tarball::Add(const File& file, const Path& name,
                          absl::string_view ending, ProgressLine& progress) {
  constexpr std::uint64_t kBlockBytes = std::uint64_t{1} << 20;
  struct stat info {};
  if (fstat(file.fd(), &info) != 0)
    return absl::DataLossError(FileError("inspect", file.path()).message());
  const auto size = static_cast<std::uint64_t>(info.st_size);
  TFPROF_RETURN_IF_ERROR(StartEntry(name, size + ending.size(), info.st_mtime));
  for (std::uint64_t offset = 0; offset < size; offset += kBlockBytes) {
    const std::uint64_t wanted = std::min(kBlockBytes, size - offset);
    const absl::StatusOr<std::string> block = file.ReadAt(offset, wanted);
    if (!block.ok()) return absl::DataLossError(block.status().message());
    if (block->size() < wanted)
      return absl::DataLossError("it was cut short while it was read");
    TFPROF_RETURN_IF_ERROR(Write(*block));
    progress.Advance(wanted);
  }
  return ending.empty() ? absl::OkStatus() : Write(ending);
}

absl::Status Tarball::AddPrivateFolder(const Path& name) {
  return StartEntry(name, 0, std::time(nullptr), S_IFDIR | 0700);
}

absl::Status Tarball::AddText(absl::string_view text, const Path& name) {
  TFPROF_RETURN_IF_ERROR(StartEntry(name, text.size(), std::time(nullptr)));
  return Write(text);
}

absl::Status Tarball::Close() {
  return Check(archive_write_close(archive_.get()) == ARCHIVE_OK);
}

absl::Status Tarball::StartEntry(const Path& name, std::uint64_t size,
                                 std::time_t modified, mode_t mode) {
  const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(
      archive_entry_new(), &archive_entry_free);
  archive_entry_set_pathname(entry.get(), name.c_str());
  archive_entry_set_mode(entry.get(), mode);
  archive_entry_set_size(entry.get(), static_cast<la_int64_t>(size));
  archive_entry_set_mtime(entry.get(), modified, 0);
  return Check(archive_write_header(archive_.get(), entry.get()) == ARCHIVE_OK);
}

absl::Status Tarball::Write(absl::string_view bytes) {
  return Check(archive_write_data(archive_.get(), bytes.data(), bytes.size()) >=
               0);
}

absl::Status Tarball::Check(bool succeeded) const {
  if (succeeded) return absl::OkStatus();
  errno = archive_errno(archive_.get());
  return FileError("write", path_);
}

}  // namespace tfprof::cli
