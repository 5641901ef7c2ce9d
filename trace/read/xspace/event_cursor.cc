#include "trace/read/xspace/event_cursor.h"

#include <algorithm>
#include <cmath>

#include "proto/xspace.pb.h"

namespace tfprof::trace {
namespace {

// All of a rank's lines are open at once.
constexpr std::size_t kEventBufferBytes = std::size_t{32} << 10;

}  // namespace

double FileStat::number() const {
  if (kind == Kind::kSigned)
    return static_cast<double>(static_cast<std::int64_t>(bits));
  if (kind == Kind::kUnsigned) return static_cast<double>(bits);
  const auto value = std::bit_cast<double>(bits);
  return kind == Kind::kDouble && std::abs(value) < 1e20 ? value : 0;
}

absl::string_view FileStat::TextIn(const Plane& plane) const {
  if (kind != Kind::kReference) return content;
  const auto found = plane.stat_names.find(bits);
  return found != plane.stat_names.end() ? absl::string_view(found->second)
                                         : "";
}

EventCursor::EventCursor(const SpaceFile& space, const Line& line)
    : fields_(space.file(), line.range, kEventBufferBytes),
      timestamp_ns_(line.timestamp_ns) {}

bool EventCursor::Next() {
  using Event = xspace::Event;
  if (!fields_.NextIfAtHand(xspace::Line::kEventsFieldNumber, bytes_) &&
      !FindEvent())
    return false;
  std::uint64_t offset_ps = 0;
  std::uint64_t duration_ps = 0;
  // Writers put these three first. Then the stats, which are most of an event,
  // can wait until they are asked for.
  if (absl::string_view rest = bytes_;
      TakeTagged(rest, Event::kMetadataIdFieldNumber << 3, name_id_) &&
      TakeTagged(rest, Event::kOffsetPsFieldNumber << 3, offset_ps) &&
      TakeTagged(rest, Event::kDurationPsFieldNumber << 3, duration_ps))
      [[likely]] {
    bytes_ = rest;
    SetTime(offset_ps, duration_ps);
    return true;
  }
  return TakeFieldsInAnyOrder();
}

bool EventCursor::FindEvent() {
  while (fields_.Next()) {
    if (!fields_.HasContent(xspace::Line::kEventsFieldNumber)) continue;
    bytes_ = fields_.ReadContent();
    return status().ok();
  }
  return false;
}

bool EventCursor::TakeFieldsInAnyOrder() {
  std::uint64_t offset_ps = 0;
  std::uint64_t duration_ps = 0;
  name_id_ = 0;
  const auto take = [&](const Field& field, absl::string_view) {
    if (field.number == xspace::Event::kMetadataIdFieldNumber)
      name_id_ = field.value;
    if (field.number == xspace::Event::kOffsetPsFieldNumber)
      offset_ps = field.value;
    if (field.number == xspace::Event::kDurationPsFieldNumber)
      duration_ps = field.value;
  };
  if (!ForEachField(bytes_, take)) fields_.Fail();
  SetTime(offset_ps, duration_ps);
  return status().ok();
}

void EventCursor::SetTime(std::uint64_t offset_ps, std::uint64_t duration_ps) {
  time_.start_ns = timestamp_ns_ + static_cast<std::int64_t>(offset_ps) / 1000;
  time_.end_ns =
      time_.start_ns +
      std::max<std::int64_t>(static_cast<std::int64_t>(duration_ps), 0) / 1000;
}

FileStat EventCursor::ParseStat(absl::string_view bytes) {
  FileStat stat;
  ForEachField(bytes, [&](const Field& field, absl::string_view content) {
    if (field.number == xspace::Stat::kMetadataIdFieldNumber) {
      stat.key_id = field.value;
    } else if (field.number <= xspace::Stat::kRefValueFieldNumber) {
      stat = {stat.key_id, static_cast<FileStat::Kind>(field.number),
              field.value, content};
    }
  });
  return stat;
}

}  // namespace tfprof::trace
