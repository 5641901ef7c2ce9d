#include "trace/write/xspace/host_writer.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <map>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "base/status_macros.h"
#include "base/text/text.h"
#include "proto/own_planes.h"
#include "proto/xspace.pb.h"
#include "trace/model/plausible.h"
#include "trace/model/stored_outline.h"
#include "trace/read/names/vocabulary.h"
#include "trace/write/xspace/event_template.h"
#include "trace/write/xspace/gpu_planes.h"
#include "trace/write/xspace/hlo_modules.h"
#include "trace/write/xspace/overview_steps.h"

namespace tfprof::trace {
namespace {

// Where one track's events go.
struct TrackLines {
  std::uint32_t main = 0;
  std::vector<std::int64_t> step_bounds;  // Sorted.
  std::uint64_t kernels = 0;
  // True if a mark starts later than its step, because of an aside.
  bool has_late_marks = false;

  // XProf tells parents from containment, so the events of a line must nest.
  // Those that cross a step's start or end go on the line after the main one.
  std::uint32_t LineFor(const LinkedEvent& event) const {
    if (event.step != nullptr && event.time.end_ns <= event.step->host.end_ns &&
        !has_late_marks)
      return main;
    const auto next =
        std::ranges::upper_bound(step_bounds, event.time.start_ns);
    return next != step_bounds.end() && *next < event.time.end_ns ? main + 1
                                                                  : main;
  }
};

class HostWriter : public TraceWriter {
 public:
  HostWriter(const HostIndex& host, const HostTracks& tracks,
             const LinkOptions& options)
      : host_(host),
        tracks_(tracks),
        lines_(tracks.all().size()),
        hlo_(host),
        space_(options.scratch_folder, options.limits.sort_memory_bytes),
        counter_dictionary_(AddCounterPlane().dictionary),
        // XProf draws a line of this name as graphs.
        counter_line_(space_.AddLine("_counters_")),
        dictionary_(AddHostPlane().dictionary),
        step_mark_(EventTemplate::Own("train", {"step_num", "steps"},
                                      dictionary_, Kind::kStep)),
        gpus_(tracks, space_) {}

  // For a later index of the host, with the same tracks. Returns false if what
  // has been written does not fit that.
  bool ExtendTo(const HostIndex& later) {
    for (std::size_t i = 0; i < lines_.size(); ++i) {
      lines_[i].has_late_marks =
          !later.ranks.at(tracks_.all()[i].rank).asides.empty();
    }
    return hlo_.ExtendTo(later);
  }

  std::uint64_t bytes() const override { return space_.event_bytes(); }

  absl::Status AddMark(std::uint32_t track, const Step& mark) override {
    std::vector<std::int64_t>& bounds = lines_[track].step_bounds;
    for (const std::int64_t time_ns : {mark.host.start_ns, mark.host.end_ns})
      bounds.insert(std::ranges::upper_bound(bounds, time_ns), time_ns);
    return space_.Add(lines_[track].main, mark.host, EncodeMark(mark));
  }

  absl::Status AddCounter(std::optional<std::uint32_t> rank,
                          absl::string_view name, absl::string_view unit,
                          std::int64_t time_ns, double value) override {
    wire::EventType type;
    type.set_name(
        absl::StrCat(rank ? absl::StrCat("rank ", *rank) : "host", " ", name));
    Meaning{Kind::kCounter}.StoreIn(*type.mutable_meaning());
    type.add_stats()->set_key(std::string(unit));
    type.mutable_stats(0)->set_kind(wire::EventType::Stat::DOUBLE);
    const std::array values = {std::bit_cast<std::uint64_t>(value)};
    return space_.Add(counter_line_, {time_ns, time_ns},
                      EventTemplate::ForRank(type, 0, counter_dictionary_)
                          .Encode({time_ns, time_ns}, values, buffer_));
  }

  void StartBlock(std::uint32_t rank, const wire::EventBlock& block) override {
    rank_ = rank;
    for (const wire::HloPart& part : block.hlo_parts())
      hlo_.AddPart(rank, part);
    types_.clear();
    for (const wire::EventType& type : block.types()) types_.push_back({&type});
  }

  absl::Status AddHostEvent(const LinkedEvent& event, EventData data) override {
    return space_.Add(lines_[event.track].LineFor(event), event.time,
                      Encode(dictionary_, event.time, data));
  }

  absl::string_view EncodeWork(std::uint32_t track, Span time,
                               EventData data) override {
    return Encode(gpus_.DictionaryOf(track), time, data);
  }

  std::vector<absl::string_view> ProgramsOf(std::uint32_t rank) const override {
    std::vector<absl::string_view> programs;
    for (const auto& [id, header] : host_.ranks.at(rank).hlo_modules) {
      if (id != wire::kGraphProgramId)
        programs.push_back(hlo_.BytesAt(id + hlo_.ShiftOf(rank)));
    }
    return programs;
  }

  absl::Status AddWork(const LinkedEvent& work, const Op* op,
                       absl::string_view encoded) override {
    lines_[work.track].kernels += IsKernel(work.kind) ? 1 : 0;
    return gpus_.AddWork(work, op, encoded);
  }

  absl::Status Finish(LinkedHost& linked, std::int64_t origin_unix_ns,
                      const Path& path, Progress& progress) {
    gpus_.Finish(linked);
    xspace::Space opening = FileOpening(origin_unix_ns);
    hlo_.MoveTo(opening);
    xspace::Plane& outlines = *opening.add_planes();
    outlines.set_name(wire::kOutlinePlane);
    std::size_t steps = 0;
    for (const auto& [rank, outline] : linked.outlines) {
      outlines.add_stats()->set_bytes_value(
          Stored(outline).SerializeAsString());
      steps = std::max(steps, outline.steps.size());
    }
    TFPROF_ASSIGN_OR_RETURN(const std::uint64_t size,
                            space_.Write(path, opening, progress));
    linked.contents.set_file_bytes(
        size + steps * OverviewBytesPerStep(linked.contents.gpus_size() > 0));
    linked.contents.set_hlo_modules_left_out(hlo_.left_out());
    return absl::OkStatus();
  }

 private:
  struct Type {
    const wire::EventType* source;
    // By the dictionary of each plane that has such events.
    std::map<const PlaneDictionary*, EventTemplate> encoders;
  };

  // Within one plane, the trace viewer would put the counters above the ranks.
  // It sorts the planes whose names start with "/host:CPU".
  SpaceWriter::Plane& AddCounterPlane() {
    SpaceWriter::Plane& plane =
        space_.AddPlane(PlaneDictionary::kDefaultBudgetBytes);
    plane.header.set_name("/host:CPU counters");
    return plane;
  }

  SpaceWriter::Plane& AddHostPlane() {
    SpaceWriter::Plane& plane =
        space_.AddPlane(PlaneDictionary::kDefaultBudgetBytes);
    // XProf reads only one plane of this name, so all ranks share it.
    plane.header.set_name("/host:CPU");
    ReserveOverviewKeys(plane.dictionary);
    for (std::size_t i = 0; i < lines_.size(); ++i) {
      const auto& [rank, track] = tracks_.all()[i];
      if (track.gpu) continue;
      const std::string name = absl::StrCat("rank ", rank, " ", track.name);
      lines_[i].main = space_.AddLine(name);
      lines_[i].has_late_marks = !host_.ranks.at(rank).asides.empty();
      if (track.has_steps) space_.AddLine(absl::StrCat(name, kAcrossSteps));
    }
    return plane;
  }

  std::string EncodeMark(const Step& mark) {
    if (mark.count == 0) {
      return std::string(
          EventTemplate::Own("window", {}, dictionary_, Kind::kStep)
              .Encode(mark.host, {}, buffer_));
    }
    const std::array<std::uint64_t, 2> values = {mark.number, mark.count};
    std::string event(step_mark_.Encode(mark.host, values, buffer_));
    std::string label = absl::StrCat("train ", mark.number);
    if (mark.count > 1)
      absl::StrAppend(&label, "-", mark.number + mark.count - 1);
    AppendLabel(label, dictionary_, event);
    return event;
  }

  absl::string_view Encode(PlaneDictionary& dictionary, Span time,
                           EventData data) {
    Type& type = types_[data.type];
    auto encoder = type.encoders.find(&dictionary);
    if (encoder == type.encoders.end()) [[unlikely]] {
      encoder = type.encoders
                    .emplace(&dictionary, EventTemplate::ForRank(
                                              *type.source, rank_, dictionary,
                                              hlo_.ShiftOf(rank_)))
                    .first;
    }
    return encoder->second.Encode(time, data.values, buffer_);
  }

  wire::RankOutline Stored(const RankOutline& rank) const {
    wire::RankOutline outline = ToWire(rank);
    outline.set_layer_scopes(host_.ranks.at(rank.number).layer_scopes);
    const auto add_track = [&](std::uint32_t line, const std::string& name) {
      wire::RankOutline::Track* added = outline.add_tracks();
      added->set_line_id(SpaceWriter::IdOfLine(line));
      added->set_name(name);
      return added;
    };
    for (std::uint32_t i = 0; i < lines_.size(); ++i) {
      const auto& [owner, track] = tracks_.all()[i];
      if (owner != rank.number) continue;
      auto* added =
          add_track(track.gpu ? gpus_.LineOf(i) : lines_[i].main, track.name);
      added->set_has_steps(track.has_steps);
      added->set_kernels(lines_[i].kernels);
      if (track.has_steps)
        add_track(lines_[i].main + 1, absl::StrCat(track.name, kAcrossSteps));
    }
    return outline;
  }

  xspace::Space FileOpening(std::int64_t origin_unix_ns) const {
    xspace::Space space;
    space.add_hostnames(ValidUtf8(host_.name));
    xspace::Plane& task = *space.add_planes();
    task.set_name("Task Environment");
    for (const auto& [name, time_ns] :
         {std::pair("profile_start_time", origin_unix_ns),
          std::pair("profile_stop_time",
                    PlausibleWallNs(origin_unix_ns) + space_.latest_ns())}) {
      xspace::Stat& stat = *task.add_stats();
      stat.set_metadata_id(task.stats_size());
      stat.set_uint64_value(time_ns);
      auto& metadata = (*task.mutable_stat_metadata())[stat.metadata_id()];
      metadata.set_id(stat.metadata_id());
      metadata.set_name(name);
    }
    return space;
  }

  const HostIndex& host_;
  const HostTracks& tracks_;
  std::vector<TrackLines> lines_;  // By track.
  HloModules hlo_;
  SpaceWriter space_;
  PlaneDictionary& counter_dictionary_;
  const std::uint32_t counter_line_;
  PlaneDictionary& dictionary_;
  const EventTemplate step_mark_;
  GpuPlanes gpus_;
  // These two are of the latest block.
  std::uint32_t rank_ = 0;
  std::vector<Type> types_;
  std::string buffer_;
};

absl::StatusOr<wire::HostContents> Conclude(HostLinker& linker,
                                            HostWriter& writer,
                                            std::int64_t origin_unix_ns,
                                            const Path& path,
                                            Progress& progress) {
  TFPROF_ASSIGN_OR_RETURN(LinkedHost linked, linker.Finish(progress));
  if (!linked.contents.is_too_large())
    TFPROF_RETURN_IF_ERROR(
        writer.Finish(linked, origin_unix_ns, path, progress));
  return std::move(linked.contents);
}

class LinkedDraft : public HostDraft {
 public:
  bool Follow(HostIndex host, LinkOptions options) override {
    if (parts_) {
      HostTracks tracks(host);
      if (parts_->linker->HoldsFor(host, tracks, options) &&
          parts_->writer.ExtendTo(host)) {
        parts_->host = std::move(host);
        parts_->options = std::move(options);
        parts_->tracks = std::move(tracks);
        return true;
      }
    }
    parts_ = nullptr;
    parts_ = std::make_unique<Parts>(std::move(host), std::move(options));
    return false;
  }

  absl::Status LinkAhead(const std::function<bool()>& goes_on) override {
    return parts_ ? parts_->linker->LinkAhead(goes_on) : absl::OkStatus();
  }

  std::uint64_t bytes() const override {
    return parts_ ? parts_->writer.bytes() : 0;
  }

  absl::StatusOr<wire::HostContents> Write(std::int64_t origin_unix_ns,
                                           const Path& path,
                                           Progress& progress) override {
    return Conclude(*parts_->linker, parts_->writer, origin_unix_ns, path,
                    progress);
  }

 private:
  // The writer and the linker refer to the members above them.
  struct Parts {
    Parts(HostIndex index, LinkOptions link_options)
        : host(std::move(index)), options(std::move(link_options)) {}

    HostIndex host;
    LinkOptions options;
    HostTracks tracks{host};
    HostWriter writer{host, tracks, options};
    std::unique_ptr<HostLinker> linker =
        HostLinker::Of(host, tracks, options, writer);
  };

  std::unique_ptr<Parts> parts_;
};

}  // namespace

std::unique_ptr<HostDraft> HostDraft::Empty() {
  return std::make_unique<LinkedDraft>();
}

absl::StatusOr<wire::HostContents> WriteHostFile(const HostIndex& host,
                                                 LinkOptions options,
                                                 std::int64_t origin_unix_ns,
                                                 const Path& path,
                                                 Progress& progress) {
  const HostTracks tracks(host);
  HostWriter writer(host, tracks, options);
  return Conclude(*HostLinker::Of(host, tracks, options, writer), writer,
                  origin_unix_ns, path, progress);
}

absl::Status AppendWarnings(const Path& path,
                            const std::vector<std::string>& warnings) {
  xspace::Space space;
  for (const std::string& warning : warnings) {
    space.add_warnings("tfprof: " + ValidUtf8(warning));
  }
  TFPROF_ASSIGN_OR_RETURN(File file, File::Open(path, O_WRONLY | O_APPEND));
  TFPROF_RETURN_IF_ERROR(file.Write(space.SerializeAsString()));
  return file.Close();
}

}  // namespace tfprof::trace
