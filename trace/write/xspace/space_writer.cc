#include "trace/write/xspace/space_writer.h"

#include <fcntl.h>

#include <algorithm>
#include <future>
#include <optional>
#include <utility>

#include "base/files/flush.h"
#include "base/status_macros.h"
#include "trace/write/xspace/proto_bytes.h"

namespace tfprof::trace {
namespace {

constexpr std::size_t kWriteBytes = std::size_t{1} << 20;

}  // namespace

SpaceWriter::Plane& SpaceWriter::AddPlane(std::size_t dictionary_bytes) {
  return planes_.emplace_back(Plane{{}, PlaneDictionary(dictionary_bytes)});
}

std::uint32_t SpaceWriter::AddLine(std::string name) {
  lines_.push_back({planes_.size() - 1, std::move(name)});
  return static_cast<std::uint32_t>(lines_.size() - 1);
}

absl::Status SpaceWriter::Add(std::uint32_t line, Span time,
                              absl::string_view event) {
  const std::size_t bytes = LengthFieldBytes(event.size());
  lines_[line].event_bytes += bytes;
  event_bytes_ += bytes;
  latest_ns_ = std::max(latest_ns_, time.end_ns);
  return sorter_.Add(line, time, event);
}

absl::StatusOr<std::uint64_t> SpaceWriter::Write(const Path& path,
                                                 const xspace::Space& opening,
                                                 Progress& progress) {
  TFPROF_ASSIGN_OR_RETURN(File file,
                          File::Open(path, O_WRONLY | O_CREAT | O_EXCL));
  std::string pending = opening.SerializeAsString();
  // One piece is written while the next is gathered. Without a policy, a piece
  // that gets no thread is written when it is awaited.
  std::string piece;
  std::future<absl::Status> writing;
  const auto await_piece = [&] {
    return writing.valid() ? writing.get() : absl::OkStatus();
  };
  const auto write = [&](absl::string_view bytes) -> absl::Status {
    pending.append(bytes.data(), bytes.size());
    if (pending.size() < kWriteBytes) return absl::OkStatus();
    ++progress;
    TFPROF_RETURN_IF_ERROR(await_piece());
    piece.swap(pending);
    pending.clear();
    writing = std::async([&] { return file.Write(piece); });
    return absl::OkStatus();
  };
  std::optional<std::size_t> open_plane;
  for (std::uint32_t line = 0; line < lines_.size(); ++line) {
    if (lines_[line].event_bytes == 0) continue;
    if (const std::size_t plane = lines_[line].plane;
        std::exchange(open_plane, plane) != plane) {
      pending += PlaneOpening(plane);
      TFPROF_RETURN_IF_ERROR(write(planes_[plane].dictionary.encoded()));
    }
    pending += LineOpening(line);
    TFPROF_RETURN_IF_ERROR(sorter_.VisitInOrder(line, write));
  }
  TFPROF_RETURN_IF_ERROR(await_piece());
  TFPROF_RETURN_IF_ERROR(file.Write(pending));
  // The storage can then work while the run is analysed.
  StartWriteBack(file.path());
  TFPROF_ASSIGN_OR_RETURN(const std::uint64_t size, file.Size());
  TFPROF_RETURN_IF_ERROR(file.Close());
  return size;
}

// All of a plane's field up to its metadata and lines.
std::string SpaceWriter::PlaneOpening(std::size_t index) const {
  const Plane& plane = planes_[index];
  std::uint64_t bytes =
      plane.header.ByteSizeLong() + plane.dictionary.encoded().size();
  for (std::uint32_t line = 0; line < lines_.size(); ++line) {
    if (lines_[line].plane == index && lines_[line].event_bytes > 0) {
      bytes += LineOpening(line).size() + lines_[line].event_bytes;
    }
  }
  // The steps for the overview will make the last plane longer.
  constexpr char kTag = xspace::Space::kPlanesFieldNumber << 3 | 2;
  return kTag + WideLength(bytes) + plane.header.SerializeAsString();
}

// All of a line's field but its events. Lines have no timestamp of their own,
// which some of XProf's tools would ignore.
std::string SpaceWriter::LineOpening(std::uint32_t index) const {
  xspace::Line line;
  line.set_id(IdOfLine(index));
  line.set_display_id(IdOfLine(index));
  line.set_name(lines_[index].name);
  std::string opening;
  AppendLengthField(xspace::Plane::kLinesFieldNumber,
                    line.ByteSizeLong() + lines_[index].event_bytes, opening);
  return opening + line.SerializeAsString();
}

}  // namespace tfprof::trace
