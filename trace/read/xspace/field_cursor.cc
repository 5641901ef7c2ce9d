#include "trace/read/xspace/field_cursor.h"

#include <algorithm>
#include <utility>

namespace tfprof::trace {

bool FieldCursor::Next() {
  constexpr std::uint64_t kMaxHeaderBytes = 20;
  const std::uint64_t offset = content_.end;
  if (offset == end_ || !status_.ok()) return false;
  const std::uint64_t size = std::min(kMaxHeaderBytes, end_ - offset);
  absl::string_view header = Read(offset, size);
  if (!TakeField(header, field_)) {
    Fail();
    return false;
  }
  const std::uint64_t begin = offset + size - header.size();
  const std::uint64_t length = field_.has_length ? field_.value : 0;
  if (length > end_ - begin) {
    status_ = absl::DataLossError(
        "is cut off, or is not a profile in the XSpace format");
    return false;
  }
  content_ = {begin, begin + length};
  return true;
}

void FieldCursor::Fail() {
  status_.Update(absl::DataLossError(
      "is damaged, or is not a profile in the XSpace format"));
}

bool FieldCursor::Fill(std::uint64_t offset, std::uint64_t size) {
  constexpr std::uint64_t kMaxContentBytes = std::uint64_t{64} << 20;
  if (size > kMaxContentBytes) {
    Fail();
    return false;
  }
  absl::StatusOr<std::string> bytes = file_->ReadAt(
      offset, std::clamp<std::uint64_t>(buffer_bytes_, size, end_ - offset));
  if (!bytes.ok() || bytes->size() < size) {
    status_.Update(absl::DataLossError("cannot be read to its end"));
    return false;
  }
  buffer_ = *std::move(bytes);
  buffer_offset_ = offset;
  return true;
}

}  // namespace tfprof::trace
