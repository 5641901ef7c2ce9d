#include "aggregator/journal/journal_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <bit>
#include <cstring>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/network.h"
#include "base/status_macros.h"
#include "base/text.h"

namespace tfprof::aggregator {
namespace {

constexpr absl::string_view kMagic = "tfprof journal 1\n";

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

}  // namespace

absl::StatusOr<JournalWriter> JournalWriter::Create(const Path& path) {
  TFPROF_ASSIGN_OR_RETURN(
      File file, File::Open(path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND));
  JournalWriter writer(std::move(file));
  TFPROF_RETURN_IF_ERROR(writer.AppendBytes(kMagic));
  return writer;
}

absl::Status JournalWriter::Append(const wire::JournalRecord& record,
                                   absl::string_view payload) {
  const std::string bytes = record.SerializeAsString();
  const auto payload_bytes = static_cast<std::uint32_t>(payload.size());
  const Frame frame{static_cast<std::uint32_t>(bytes.size()), payload_bytes,
                    Checksum(bytes, payload_bytes)};
  return AppendBytes(absl::StrCat(
      absl::string_view(reinterpret_cast<const char*>(&frame), sizeof frame),
      bytes, payload));
}

absl::Status JournalWriter::AppendBytes(absl::string_view bytes) {
  absl::Status status = file_.Write(bytes);
  if (status.ok()) {
    size_ += bytes.size();
  } else if (ftruncate(file_.fd(), static_cast<off_t>(size_)) != 0) {
    // Half a record would hide all later ones, so let them fail instead.
    file_.Close().IgnoreError();
  }
  return status;
}

absl::Status ReadJournal(const Path& path, Payloads payloads,
                         const JournalVisitor& visit) {
  TFPROF_ASSIGN_OR_RETURN(const File file, File::Open(path, O_RDONLY));
  TFPROF_ASSIGN_OR_RETURN(const std::string magic,
                          file.ReadAt(0, kMagic.size()));
  if (!absl::StartsWith(kMagic, magic)) {
    return absl::FailedPreconditionError(absl::StrCat(
        path.string(), " is no journal that this version of tfprof can read"));
  }
  wire::JournalRecord record;
  for (std::uint64_t offset = kMagic.size();;) {
    Frame frame{};
    TFPROF_ASSIGN_OR_RETURN(std::string bytes,
                            file.ReadAt(offset, sizeof frame));
    if (bytes.size() < sizeof frame) break;
    std::memcpy(&frame, bytes.data(), sizeof frame);
    if (frame.record_bytes > kMaxFrameBytes ||
        frame.payload_bytes > kMaxFrameBytes) {
      break;
    }
    offset += sizeof frame;
    TFPROF_ASSIGN_OR_RETURN(bytes, file.ReadAt(offset, frame.record_bytes));
    if (bytes.size() < frame.record_bytes ||
        Checksum(bytes, frame.payload_bytes) != frame.checksum ||
        !record.ParseFromString(bytes)) {
      break;
    }
    offset += frame.record_bytes;
    TFPROF_ASSIGN_OR_RETURN(
        bytes,
        file.ReadAt(offset,
                    payloads == Payloads::kRead ? frame.payload_bytes : 0));
    offset += frame.payload_bytes;
    TFPROF_RETURN_IF_ERROR(visit(record, bytes));
  }
  return absl::OkStatus();
}

}  // namespace tfprof::aggregator
