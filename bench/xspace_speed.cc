// xspace-speed RECORDING FOLDER: from a journal to an XSpace file, beside
// libprotobuf building and writing the same XSpace. That gets its events sorted
// and in plain arrays, so only tfprof's time has reading and sorting in it.

#include <fcntl.h>

#include "bench/support.h"
#include "proto/xspace.pb.h"
#include "trace/link/clocks/run_timeline.h"
#include "trace/write/xspace/host_writer.h"

namespace tfprof::bench {
namespace {

struct PlainStat {
  std::int64_t key;
  xspace::Stat::ValueCase kind;
  std::uint64_t bits;
  double real;
  const std::string* text;
};
struct PlainEvent {
  std::int64_t name;
  std::int64_t offset_ps;
  std::int64_t duration_ps;
  int stat_count;
};
struct PlainLine {
  xspace::Line* line;
  std::vector<PlainEvent> events;
  std::vector<PlainStat> stats;
};

// Texts point into `source`. `outline` is a copy of it that loses its events.
std::vector<PlainLine> Flatten(const xspace::Space& source,
                               xspace::Space& outline) {
  std::vector<PlainLine> lines;
  for (const xspace::Plane& plane : source.planes()) {
    xspace::Plane& copy = *outline.add_planes();
    copy.set_name(plane.name());
    *copy.mutable_event_metadata() = plane.event_metadata();
    *copy.mutable_stat_metadata() = plane.stat_metadata();
    for (const xspace::Line& line : plane.lines()) {
      PlainLine& plain = lines.emplace_back(PlainLine{copy.add_lines()});
      plain.line->set_name(line.name());
      for (const xspace::Event& event : line.events()) {
        plain.events.push_back({event.metadata_id(), event.offset_ps(),
                                event.duration_ps(), event.stats_size()});
        for (const xspace::Stat& stat : event.stats()) {
          plain.stats.push_back(
              {stat.metadata_id(), stat.value_case(),
               stat.uint64_value() | stat.ref_value() |
                   static_cast<std::uint64_t>(stat.int64_value()),
               stat.double_value(), &stat.text_value()});
        }
      }
    }
  }
  return lines;
}

void Fill(const PlainStat& plain, xspace::Stat& stat) {
  stat.set_metadata_id(plain.key);
  switch (plain.kind) {
    case xspace::Stat::kDoubleValue:
      return stat.set_double_value(plain.real);
    case xspace::Stat::kUint64Value:
      return stat.set_uint64_value(plain.bits);
    case xspace::Stat::kInt64Value:
      return stat.set_int64_value(static_cast<std::int64_t>(plain.bits));
    case xspace::Stat::kRefValue:
      return stat.set_ref_value(plain.bits);
    default:
      return stat.set_text_value(*plain.text);
  }
}

double SecondsOfLibprotobuf(const Path& ours, const Path& path) {
  xspace::Space source;
  if (!source.ParseFromString(Must(ReadFile(ours, std::size_t{1} << 30))))
    throw std::runtime_error("it is no XSpace");
  xspace::Space space;
  const std::vector<PlainLine> lines = Flatten(source, space);
  const std::int64_t start_ns = RawNs();
  for (const PlainLine& line : lines) {
    auto stat = line.stats.begin();
    for (const PlainEvent& plain : line.events) {
      xspace::Event& event = *line.line->add_events();
      event.set_metadata_id(plain.name);
      event.set_offset_ps(plain.offset_ps);
      event.set_duration_ps(plain.duration_ps);
      for (int i = 0; i < plain.stat_count; ++i)
        Fill(*stat++, *event.add_stats());
    }
  }
  if (!space.SerializeToFileDescriptor(
          Must(File::Open(path, O_WRONLY | O_CREAT | O_TRUNC)).fd()))
    throw std::runtime_error("cannot write " + path.string());
  return SecondsSince(start_ns);
}

Figures Run(const Arguments& arguments) {
  const Path folder = arguments.at(1);
  const Path path = folder / "ours.xplane.pb";
  RemoveTree(path);
  const std::int64_t start_ns = RawNs();
  const trace::StoredWindow window = Must(trace::ReadWindow(arguments.at(0)));
  const trace::HostIndex host = Must(
      Must(trace::HostCatalog::Read(window.host_journals.at(0), window.info))
          .IndexOf({}));
  const trace::RunTimeline timeline(window.info, window.clock_samples);
  const trace::RunOrigin origin = timeline.OriginOf(host);
  trace::Progress progress;
  const wire::HostContents contents =
      Must(trace::WriteHostFile(host, {folder, timeline.TimeMaps(host, origin)},
                                origin.unix_ns(), path, progress));
  const double seconds = SecondsSince(start_ns);
  return {{"events", contents.ranks().at(0).written()},
          {"ours_seconds", seconds},
          {"libprotobuf_seconds",
           SecondsOfLibprotobuf(path, folder / "theirs.xplane.pb")}};
}

}  // namespace
}  // namespace tfprof::bench

int main(int argc, char** argv) {
  return tfprof::bench::Main(argc, argv, tfprof::bench::Run);
}
