#ifndef TFPROF_TRACE_READ_XSPACE_FIELD_CURSOR_H_
#define TFPROF_TRACE_READ_XSPACE_FIELD_CURSOR_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "base/files/files.h"

namespace tfprof::trace {

// One of protobuf's fields. libprotobuf would need a whole XSpace in memory.
struct Field {
  std::uint64_t number = 0;
  // A number's bits, or the length of what follows.
  std::uint64_t value = 0;
  bool has_length = false;
};

[[gnu::always_inline]] inline bool TakeVarint(absl::string_view& bytes,
                                              std::uint64_t& value) {
  if (!bytes.empty() && static_cast<std::uint8_t>(bytes[0]) < 0x80) [[likely]] {
    value = static_cast<std::uint8_t>(bytes[0]);
    bytes.remove_prefix(1);
    return true;
  }
  // Each event has times of up to eight bytes, which are taken in one go.
  static_assert(std::endian::native == std::endian::little);
  if (bytes.size() >= sizeof value) {
    std::memcpy(&value, bytes.data(), sizeof value);
    if (const std::uint64_t ends = ~value & 0x8080808080808080; ends != 0) {
      value &= ends ^ (ends - 1);
      value = (value & 0x007F007F007F007F) | (value & 0x7F007F007F007F00) >> 1;
      value = (value & 0x00003FFF00003FFF) | (value & 0x3FFF00003FFF0000) >> 2;
      value = (value & 0x000000000FFFFFFF) | (value & 0x0FFFFFFF00000000) >> 4;
      bytes.remove_prefix(std::countr_zero(ends) / 8 + 1);
      return true;
    }
  }
  value = 0;
  for (std::size_t i = 0; i < bytes.size() && i < 10; ++i) {
    const auto byte = static_cast<std::uint8_t>(bytes[i]);
    value |= std::uint64_t{byte & 0x7FU} << (7 * i);
    if (byte < 0x80) {
      bytes.remove_prefix(i + 1);
      return true;
    }
  }
  return false;
}

// Takes a field whose tag is this one byte, and whose value is a varint.
[[gnu::always_inline]] inline bool TakeTagged(absl::string_view& bytes, int tag,
                                              std::uint64_t& value) {
  if (bytes.empty() || bytes[0] != tag) return false;
  bytes.remove_prefix(1);
  return TakeVarint(bytes, value);
}

// Takes all of a field but what follows its length.
[[gnu::always_inline]] inline bool TakeField(absl::string_view& bytes,
                                             Field& field) {
  std::uint64_t tag = 0;
  if (!TakeVarint(bytes, tag) || tag < 8) return false;
  const std::uint64_t type = tag & 7;
  field.number = tag >> 3;
  field.has_length = type == 2;
  if (type == 0 || type == 2) return TakeVarint(bytes, field.value);
  const std::size_t size = type == 1 ? 8 : 4;
  if ((type != 1 && type != 5) || bytes.size() < size) return false;
  field.value = 0;
  std::memcpy(&field.value, bytes.data(), size);
  bytes.remove_prefix(size);
  return true;
}

// Calls visit(field, content) for each. Returns false if they are malformed.
template <typename Visit>
bool ForEachField(absl::string_view bytes, const Visit& visit) {
  for (Field field; !bytes.empty();) {
    if (!TakeField(bytes, field)) return false;
    const std::uint64_t length = field.has_length ? field.value : 0;
    if (length > bytes.size()) return false;
    visit(field, absl::string_view(bytes.data(), length));
    bytes.remove_prefix(length);
  }
  return true;
}

struct FileRange {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};

// Walks over the fields of a message in a file, and reads only what is asked
// for.
class FieldCursor {
 public:
  FieldCursor(const File& file, FileRange message, std::size_t buffer_bytes)
      : file_(&file),
        end_(message.end),
        buffer_bytes_(buffer_bytes),
        content_{message.begin, message.begin} {}

  // False at the end, or after an error.
  bool Next();
  // Is a quicker Next and ReadContent. It does nothing, and returns false,
  // unless the next field has that number and is in the buffer.
  bool NextIfAtHand(int number, absl::string_view& content) {
    const std::uint64_t used = content_.end - buffer_offset_;
    if (used >= buffer_.size() || !status_.ok()) return false;
    absl::string_view rest(buffer_.data() + used, buffer_.size() - used);
    std::uint64_t length = 0;
    if (!TakeTagged(rest, number << 3 | 2, length) || length > rest.size())
      return false;
    field_ = {static_cast<std::uint64_t>(number), length, true};
    content_.begin = buffer_offset_ + buffer_.size() - rest.size();
    content_.end = content_.begin + length;
    content = {rest.data(), length};
    return true;
  }
  const absl::Status& status() const { return status_; }
  void Fail();

  const Field& field() const { return field_; }
  bool HasContent(int number) const {
    return field_.has_length &&
           field_.number == static_cast<std::uint64_t>(number);
  }
  FileRange content_range() const { return content_; }
  // Valid until the next call.
  absl::string_view ReadContent() {
    return Read(content_.begin, content_.end - content_.begin);
  }

 private:
  absl::string_view Read(std::uint64_t offset, std::uint64_t size) {
    if (offset < buffer_offset_ ||
        offset + size > buffer_offset_ + buffer_.size()) [[unlikely]] {
      if (!Fill(offset, size)) return {};
    }
    return {buffer_.data() + (offset - buffer_offset_), size};
  }
  bool Fill(std::uint64_t offset, std::uint64_t size);

  const File* file_;
  std::uint64_t end_;
  std::size_t buffer_bytes_;
  std::string buffer_;
  std::uint64_t buffer_offset_ = 0;
  Field field_;
  FileRange content_;
  absl::Status status_;
};

}  // namespace tfprof::trace

#endif  // TFPROF_TRACE_READ_XSPACE_FIELD_CURSOR_H_
