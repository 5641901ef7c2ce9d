#include "base/files/journal_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/files/flush.h"
#include "base/os/clocks.h"
#include "base/text/text.h"

namespace tfprof {
namespace {

constexpr absl::string_view kMagic = "tfprof journal 1\n";
constexpr std::int64_t kWriteBackNs = 500'000'000;

static_assert(std::endian::native == std::endian::little);
struct Frame {
  std::uint32_t record_bytes;
  std::uint32_t payload_bytes;
  std::uint64_t checksum;
};

// The payload, a zstd frame, has a checksum of its own.
std::uint64_t Checksum(absl::string_view record, std::uint32_t payload_bytes) {
  return StableHash(record) + payload_bytes;
}

absl::StatusOr<std::uint64_t> EndOfWholeRecords(const Path& path) {
  TFPROF_ASSIGN_OR_RETURN(JournalReader reader, JournalReader::Open(path));
  std::uint64_t end = 0;
  for (bool found = true; found && reader.is_whole();) {
    end = reader.offset();
    TFPROF_ASSIGN_OR_RETURN(found, reader.Next());
  }
  return end;
}

}  // namespace

absl::StatusOr<JournalWriter> JournalWriter::Open(const Path& path) {
  TFPROF_ASSIGN_OR_RETURN(
      File file, File::Open(path, O_RDWR | O_CREAT | O_NOFOLLOW, 0600));
  TFPROF_ASSIGN_OR_RETURN(const std::uint64_t end, EndOfWholeRecords(path));
  if (ftruncate(file.fd(), static_cast<off_t>(end)) != 0) {
    return FileError("write", path);
  }
  JournalWriter writer(std::move(file), end);
  if (end == 0) TFPROF_RETURN_IF_ERROR(writer.AppendBytes(kMagic));
  return writer;
}

absl::Status JournalWriter::Append(absl::string_view record,
                                   absl::string_view payload) {
  if (std::max(record.size(), payload.size()) > kMaxRecordBytes) {
    return absl::OutOfRangeError(
        absl::StrCat("a record is too large for ", file_.path().string()));
  }
  const auto payload_bytes = static_cast<std::uint32_t>(payload.size());
  const Frame frame{static_cast<std::uint32_t>(record.size()), payload_bytes,
                    Checksum(record, payload_bytes)};
  return AppendBytes(absl::StrCat(
      absl::string_view(reinterpret_cast<const char*>(&frame), sizeof frame),
      record, payload));
}

// Zeros end a journal. Unlike fallocate, writing them works on every NFS.
void JournalWriter::Reserve(std::uint64_t bytes) {
  reserved_size_ = std::max(reserved_size_, size_);
  if (reserved_size_ - size_ < bytes / 2 &&
      file_.WriteAt(reserved_size_, std::string(bytes, '\0')).ok()) {
    reserved_size_ += bytes;
  }
}

absl::Status JournalWriter::CopyTo(const Path& path) const {
  constexpr std::uint64_t kBlockBytes = std::uint64_t{1} << 20;
  return ReplaceFile(
      path,
      [&](File& copy) -> absl::Status {
        for (std::uint64_t offset = 0; offset < size_; offset += kBlockBytes) {
          TFPROF_ASSIGN_OR_RETURN(
              const std::string block,
              file_.ReadAt(offset, std::min(kBlockBytes, size_ - offset)));
          TFPROF_RETURN_IF_ERROR(copy.Write(block));
        }
        return absl::OkStatus();
      },
      0600);
}

absl::Status JournalWriter::AppendBytes(absl::string_view bytes) {
  if (absl::Status status = file_.WriteAt(size_, bytes); !status.ok()) {
    // Half a record would hide all later ones, so later writes must fail
    // instead.
    if (ftruncate(file_.fd(),
                  static_cast<off_t>(std::max(size_, reserved_size_))) != 0) {
      file_.Close().IgnoreError();
    }
    return status;
  }
  latest_offset_ = size_;
  size_ += bytes.size();
  // A node that is lost takes its page cache with it.
  if (const std::int64_t now_ns = RawNs();
      now_ns - written_back_ns_ > kWriteBackNs) {
    written_back_ns_ = now_ns;
    StartWriteBack(file_.path());
  }
  return absl::OkStatus();
}

absl::StatusOr<JournalReader> JournalReader::Open(const Path& path,
                                                  std::uint64_t offset) {
  TFPROF_ASSIGN_OR_RETURN(File file, File::Open(path, O_RDONLY));
  TFPROF_ASSIGN_OR_RETURN(const std::uint64_t size, file.Size());
  TFPROF_ASSIGN_OR_RETURN(const std::string magic,
                          file.ReadAt(0, kMagic.size()));
  if (!absl::StartsWith(kMagic, magic)) {
    return absl::FailedPreconditionError(absl::StrCat(
        path.string(),
        " is not a file of saved events that this version of tfprof can read"));
  }
  return JournalReader(std::move(file),
                       std::max<std::uint64_t>(offset, kMagic.size()), size);
}

absl::StatusOr<bool> JournalReader::Next() {
  Frame frame{};
  TFPROF_ASSIGN_OR_RETURN(record_, file_.ReadAt(offset_, sizeof frame));
  if (record_.size() < sizeof frame) return false;
  std::memcpy(&frame, record_.data(), sizeof frame);
  const std::uint64_t start = offset_ + sizeof frame;
  if (std::max(frame.record_bytes, frame.payload_bytes) > kMaxRecordBytes ||
      start + frame.record_bytes > size_) {
    return false;
  }
  TFPROF_ASSIGN_OR_RETURN(record_, file_.ReadAt(start, frame.record_bytes));
  if (Checksum(record_, frame.payload_bytes) != frame.checksum) return false;
  payload_bytes_ = frame.payload_bytes;
  record_offset_ = offset_;
  offset_ = start + frame.record_bytes + frame.payload_bytes;
  return true;
}

absl::StatusOr<std::string> JournalReader::ReadPayload() const {
  return file_.ReadAt(offset_ - payload_bytes_, payload_bytes_);
}

}  // namespace tfprof
