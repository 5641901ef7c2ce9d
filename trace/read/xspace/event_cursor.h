#ifndef TFPROF_TRACE_READ_XSPACE_EVENT_CURSOR_H_
#define TFPROF_TRACE_READ_XSPACE_EVENT_CURSOR_H_

#include <bit>
#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "trace/model/span.h"
#include "trace/read/xspace/field_cursor.h"
#include "trace/read/xspace/space_file.h"

namespace tfprof::trace {

struct FileStat {
  // XStat's field numbers.
  enum class Kind {
    kNone,
    kDouble = 2,
    kUnsigned,
    kSigned,
    kText,
    kBytes,
    kReference
  };

  std::uint64_t key_id = 0;
  Kind kind = Kind::kNone;
  std::uint64_t bits = 0;
  absl::string_view content;

  double number() const;
  // Empty for a number.
  absl::string_view TextIn(const Plane& plane) const;
};

// Reads a line's events one by one.
class EventCursor {
 public:
  EventCursor(const SpaceFile& space, const Line& line);

  // False at the end, or after an error.
  bool Next();
  const absl::Status& status() const { return fields_.status(); }

  std::uint64_t name_id() const { return name_id_; }
  Span time() const { return time_; }
  std::uint64_t size() const { return fields_.field().value; }

  // Events with equal bytes here have equal stats.
  absl::string_view stat_bytes() const { return bytes_; }
  // From here on, the texts of this event's stats are in `copy`.
  void MoveStatsTo(std::string& copy) {
    bytes_ = copy.assign(bytes_.data(), bytes_.size());
  }

  template <typename Visit>
  void ForEachStat(const Visit& visit) {
    ForEachStat([](std::uint64_t) { return true; }, visit);
  }
  // This may pass over stats whose key's id is not wanted, which is much
  // quicker.
  template <typename IsWanted, typename Visit>
  void ForEachStat(const IsWanted& is_wanted, const Visit& visit) {
    const auto take = [&](const Field& field, absl::string_view bytes) {
      if (field.number != kStatsField) return;
      absl::string_view rest = bytes;
      if (Field first; TakeField(rest, first) && first.number == kKeyField &&
                       !is_wanted(first.value))
        return;
      visit(ParseStat(bytes));
    };
    if (!ForEachField(bytes_, take)) fields_.Fail();
  }

 private:
  static constexpr std::uint64_t kStatsField = 4;
  static constexpr std::uint64_t kKeyField = 1;

  static FileStat ParseStat(absl::string_view bytes);
  bool FindEvent();
  bool TakeFieldsInAnyOrder();
  void SetTime(std::uint64_t offset_ps, std::uint64_t duration_ps);

  FieldCursor fields_;
  std::int64_t timestamp_ns_;
  std::uint64_t name_id_ = 0;
  Span time_;
  absl::string_view bytes_;  // In the buffer of `fields_`.
};

}  // namespace tfprof::trace

#endif  // TFPROF_TRACE_READ_XSPACE_EVENT_CURSOR_H_
