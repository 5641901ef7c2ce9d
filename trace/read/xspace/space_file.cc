#include "trace/read/xspace/space_file.h"

#include <fcntl.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "base/text/text.h"
#include "proto/own_planes.h"
#include "proto/xspace.pb.h"

namespace tfprof::trace {
namespace {

constexpr std::size_t kPeekBytes = 512;
constexpr std::size_t kBufferBytes = std::size_t{16} << 10;
constexpr std::size_t kMaxWarnings = 16;

// Within these bounds, no sum or difference of times overflows.
std::int64_t Bounded(std::int64_t ns) {
  return std::clamp<std::int64_t>(ns, -(INT64_MAX / 16), INT64_MAX / 4);
}

absl::StatusOr<Line> ReadLine(const File& file, FileRange range) {
  Line line{.range = range};
  FieldCursor cursor(file, range, kPeekBytes);
  while (cursor.Next()) {
    if (cursor.HasContent(xspace::Line::kNameFieldNumber)) {
      line.name = ValidUtf8(cursor.ReadContent());
    } else if (cursor.field().number == xspace::Line::kIdFieldNumber) {
      line.id = static_cast<std::int64_t>(cursor.field().value);
    } else if (cursor.field().number == xspace::Line::kTimestampNsFieldNumber) {
      line.timestamp_ns =
          Bounded(static_cast<std::int64_t>(cursor.field().value));
    } else if (cursor.HasContent(xspace::Line::kEventsFieldNumber) &&
               !line.name.empty()) {
      break;
    }
  }
  TFPROF_RETURN_IF_ERROR(cursor.status());
  return line;
}

// An entry of a map from ids to either kind of metadata.
std::pair<std::uint64_t, EventName> ReadName(FieldCursor& cursor) {
  std::pair<std::uint64_t, EventName> entry;
  const auto take_name = [&](const Field& field, absl::string_view text) {
    if (field.number == xspace::EventMetadata::kNameFieldNumber) {
      entry.second.name = ValidUtf8(text);
    } else if (field.number == xspace::EventMetadata::kDisplayNameFieldNumber) {
      entry.second.display_name = ValidUtf8(text);
    } else if (wire::Meaning meaning;
               field.number == xspace::EventMetadata::kMetadataFieldNumber &&
               meaning.ParseFromString(std::string(text))) {
      entry.second.meaning = std::move(meaning);
    }
  };
  const auto take = [&](const Field& field, absl::string_view value) {
    if (field.number == 1) entry.first = field.value;
    if (field.number == 2 && !ForEachField(value, take_name)) cursor.Fail();
  };
  if (!ForEachField(cursor.ReadContent(), take)) cursor.Fail();
  return entry;
}

void DescribeGpuOf(const std::vector<xspace::Stat>& stats, Plane& plane) {
  for (const xspace::Stat& stat : stats) {
    const auto key = plane.stat_names.find(stat.metadata_id());
    if (key == plane.stat_names.end()) continue;
    if (key->second == "gpu_device_name")
      plane.gpu_name = stat.text_value().substr(0, kPeekBytes);
    if (key->second == "core_count")
      plane.gpu_multiprocessors = stat.int64_value() | stat.uint64_value();
  }
}

absl::Status ReadPlane(const File& file, FileRange range, Plane& plane) {
  constexpr std::size_t kMaxStats = 64;
  std::vector<xspace::Stat> stats;
  FieldCursor cursor(file, range, kBufferBytes);
  while (cursor.Next()) {
    if (cursor.HasContent(xspace::Plane::kLinesFieldNumber)) {
      TFPROF_ASSIGN_OR_RETURN(plane.lines.emplace_back(),
                              ReadLine(file, cursor.content_range()));
    } else if (cursor.HasContent(xspace::Plane::kEventMetadataFieldNumber)) {
      plane.event_names.insert(ReadName(cursor));
    } else if (cursor.HasContent(xspace::Plane::kStatMetadataFieldNumber)) {
      auto [id, names] = ReadName(cursor);
      plane.stat_names[id] = std::move(names.name);
    } else if (cursor.HasContent(xspace::Plane::kStatsFieldNumber) &&
               plane.is_gpu() && stats.size() < kMaxStats) {
      (void)stats.emplace_back().ParseFromString(
          std::string(cursor.ReadContent()));
    }
  }
  DescribeGpuOf(stats, plane);
  return cursor.status();
}

}  // namespace

absl::StatusOr<SpaceFile> SpaceFile::Open(const Path& path) {
  absl::StatusOr<File> file = File::Open(path, O_RDONLY | O_NONBLOCK);
  if (!file.ok()) {
    return absl::NotFoundError(
        absl::StrCat("cannot be opened (", file.status().message(), ")"));
  }
  SpaceFile space(*std::move(file));
  const std::uint64_t size = space.file_.Size().value_or(0);
  if (size == 0) return absl::DataLossError("is empty");
  space.host_ =
      ValidUtf8(absl::StripSuffix(path.filename().string(), ".xplane.pb"));
  FieldCursor cursor(space.file_, {0, size}, kPeekBytes);
  while (cursor.Next()) {
    if (cursor.HasContent(xspace::Space::kPlanesFieldNumber)) {
      TFPROF_RETURN_IF_ERROR(space.AddPlane(cursor.content_range()));
    } else if ((cursor.HasContent(xspace::Space::kWarningsFieldNumber) ||
                cursor.HasContent(xspace::Space::kErrorsFieldNumber)) &&
               space.warnings_.size() < kMaxWarnings) {
      // tfprof's verdict for XProf's overview is no fault of the run.
      if (!absl::StartsWith(cursor.ReadContent(), wire::kVerdictStart))
        space.warnings_.push_back(ValidUtf8(cursor.ReadContent()));
    } else if (cursor.HasContent(xspace::Space::kHostnamesFieldNumber) &&
               cursor.field().value > 0) {
      space.host_ = ValidUtf8(cursor.ReadContent());
    }
  }
  TFPROF_RETURN_IF_ERROR(cursor.status());
  if (space.planes_.empty())
    return absl::DataLossError("has no events of a host or a GPU");
  return space;
}

absl::Status SpaceFile::AddPlane(FileRange range) {
  Plane plane;
  FieldCursor cursor(file_, range, kPeekBytes);
  while (plane.name.empty() && cursor.Next()) {
    if (cursor.HasContent(xspace::Plane::kNameFieldNumber))
      plane.name = ValidUtf8(cursor.ReadContent());
  }
  TFPROF_RETURN_IF_ERROR(cursor.status());
  if (plane.name == wire::kGraphPlane) {
    graph_plane_ = range;
  } else if (plane.name == wire::kOutlinePlane) {
    outline_plane_ = range;
  } else if (plane.name == "/host:metadata") {
    programs_plane_ = range;
  } else if (plane.name == "Task Environment") {
    ReadStartTime(
        file_
            .ReadAt(range.begin, std::min<std::uint64_t>(
                                     range.end - range.begin, kBufferBytes))
            .value_or(""));
  } else if (plane.name.starts_with("/host:CPU") || plane.is_gpu()) {
    TFPROF_RETURN_IF_ERROR(ReadPlane(file_, range, plane));
    planes_.push_back(std::move(plane));
  }
  return absl::OkStatus();
}

void SpaceFile::ReadStartTime(absl::string_view plane_bytes) {
  xspace::Plane plane;
  if (!plane.ParseFromArray(plane_bytes.data(),
                            static_cast<int>(plane_bytes.size())))
    return;
  for (const xspace::Stat& stat : plane.stats()) {
    const auto key = plane.stat_metadata().find(stat.metadata_id());
    if (key != plane.stat_metadata().end() &&
        key->second.name() == "profile_start_time") {
      start_unix_ns_ = Bounded(static_cast<std::int64_t>(stat.uint64_value()));
    }
  }
}

std::vector<std::string> SpaceFile::ReadOwnPlane(FileRange range) const {
  std::vector<std::string> values;
  FieldCursor cursor(file_, range, kPeekBytes);
  while (cursor.Next()) {
    if (!cursor.HasContent(xspace::Plane::kStatsFieldNumber)) continue;
    const absl::string_view bytes = cursor.ReadContent();
    if (xspace::Stat stat;
        stat.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
      values.push_back(std::move(*stat.mutable_bytes_value()));
  }
  return cursor.status().ok() ? values : std::vector<std::string>();
}

std::string SpaceFile::ReadGraph() const {
  std::vector<std::string> values = ReadOwnPlane(graph_plane_);
  return values.empty() ? "" : std::move(values.front());
}

std::vector<wire::RankOutline> SpaceFile::ReadOutlines() const {
  std::vector<wire::RankOutline> outlines;
  for (const std::string& bytes : ReadOwnPlane(outline_plane_)) {
    if (!outlines.emplace_back().ParseFromString(bytes)) return {};
  }
  return outlines;
}

}  // namespace tfprof::trace
