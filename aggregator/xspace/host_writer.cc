#include "aggregator/xspace/host_writer.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <utility>

#include "aggregator/journal/journal_file.h"
#include "aggregator/xspace/event_sorter.h"
#include "aggregator/xspace/event_template.h"
#include "aggregator/xspace/line_table.h"
#include "aggregator/xspace/plane_dictionary.h"
#include "aggregator/xspace/proto_bytes.h"
#include "base/compression.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "proto/xspace.pb.h"

namespace tfprof::aggregator {
namespace {

constexpr std::size_t kMaxBlockBytes = std::size_t{32} << 20;
constexpr std::size_t kWriteBytes = std::size_t{1} << 20;

// Decodes a batch's events, and checks that all their indexes are in range.
bool DecodeBlock(const wire::Batch& batch, const std::string& payload,
                 wire::EventBlock& block) {
  const absl::StatusOr<std::string> bytes = Decompress(payload, kMaxBlockBytes);
  if (!bytes.ok() || !block.ParseFromString(*bytes)) return false;
  const int count = block.type_size();
  if (batch.event_count() != static_cast<std::uint32_t>(count) ||
      block.track_size() != count || block.end_delta_ns_size() != count ||
      block.duration_ns_size() != count) {
    return false;
  }
  std::vector<std::int64_t> value_counts;
  for (const wire::EventType& type : block.types()) {
    value_counts.push_back(std::count_if(
        type.stats().begin(), type.stats().end(), [](const auto& stat) {
          return stat.kind() != wire::EventType::Stat::TEXT;
        }));
  }
  std::int64_t values = 0;
  for (int i = 0; i < count; ++i) {
    if (block.type(i) >= value_counts.size() ||
        block.track(i) >= static_cast<std::uint32_t>(batch.tracks_size())) {
      return false;
    }
    values += value_counts[block.type(i)];
  }
  return values == block.value_delta_size();
}

class HostWriter {
 public:
  HostWriter(const HostIndex& host, HostFile file, Progress& progress)
      : host_(host),
        file_(std::move(file)),
        progress_(progress),
        lines_(host),
        line_bytes_(lines_.names().size()),
        sorter_(file_.scratch_path, file_.limits.sort_memory_bytes) {}

  absl::StatusOr<std::map<std::uint32_t, EventCounts>> Write() {
    // First, so that they fit, and come before an event with the same times.
    TFPROF_RETURN_IF_ERROR(AddSteps());
    TFPROF_RETURN_IF_ERROR(ReadJournal(
        host_.journal, Payloads::kRead,
        [this](const wire::JournalRecord& record, const std::string& payload) {
          ++progress_;
          return AddBatch(record.batch(), payload);
        }));
    TFPROF_RETURN_IF_ERROR(WriteFile());
    return counts_;
  }

 private:
  struct JoinedStep {
    std::int64_t root_start_ns;
    std::int64_t longest_ns;
  };

  // XProf makes a step of each root, so only the first rank that has a step
  // marks it as one. The other ranks' marks hang below it, and the step time is
  // the longest among them.
  absl::Status AddSteps() {
    const EventTemplate root = EventTemplate::Own(
        "train", {"step_num", "steps", "_pt", "_p", "_r"}, dictionary_);
    const EventTemplate joined = EventTemplate::Own(
        "train", {"step_num", "steps", "_ct", "_c"}, dictionary_);
    std::map<std::uint64_t, JoinedStep> steps;
    bool has_events = false;
    for (const auto& [number, rank] : host_.ranks) {
      TimeMap& time = file_.time_maps.at(number);
      for (const ring::StepBody& step : rank.steps) {
        const std::int64_t start_ns = time.Convert(step.start_ns);
        const std::int64_t end_ns = time.Convert(step.end_ns);
        const auto [entry, is_root] =
            steps.try_emplace(step.first, JoinedStep{start_ns, 0});
        entry->second.longest_ns =
            std::max(entry->second.longest_ns, end_ns - start_ns);
        const std::array<std::uint64_t, 5> values = {step.first, step.count, 0,
                                                     step.first, 1};
        TFPROF_RETURN_IF_ERROR(Add(lines_.OfStep(number, step).main_line(),
                                   start_ns, end_ns, is_root ? root : joined,
                                   values));
      }
      counts_[number].written = rank.steps.size();
      has_events = has_events || rank.events > 0;
    }
    return has_events ? AddPadding(steps) : absl::OkStatus();
  }

  // From version 2.24.1, XProf's overview drops the first and the last of more
  // than five steps, as they may be cut off. Ours are whole, so it gets two to
  // drop. They last as long as the mean step, which keeps that right in older
  // versions.
  absl::Status AddPadding(const std::map<std::uint64_t, JoinedStep>& steps) {
    if (steps.size() <= 5) return absl::OkStatus();
    std::int64_t first_ns = steps.begin()->second.root_start_ns;
    std::int64_t last_ns = first_ns;
    std::int64_t total_ns = 0;
    for (const auto& [number, step] : steps) {
      first_ns = std::min(first_ns, step.root_start_ns);
      last_ns = std::max(last_ns, step.root_start_ns);
      total_ns += step.longest_ns;
    }
    const std::int64_t mean_ns = total_ns / std::ssize(steps);
    const EventTemplate root =
        EventTemplate::Own("padding", {"_r"}, dictionary_);
    // A step counts only if it has some work in it.
    const EventTemplate work =
        EventTemplate::Own("no real work", {}, dictionary_);
    const std::array<std::uint64_t, 1> is_root = {1};
    for (const std::int64_t start_ns : {first_ns - 1, last_ns + 1}) {
      for (const EventTemplate* encoder : {&root, &work}) {
        TFPROF_RETURN_IF_ERROR(Add(lines_.padding_line(), start_ns,
                                   start_ns + mean_ns, *encoder, is_root));
      }
    }
    return absl::OkStatus();
  }

  absl::Status AddBatch(const wire::Batch& batch, const std::string& payload) {
    if (batch.event_count() == 0 || !host_.ranks.contains(batch.rank())) {
      return absl::OkStatus();
    }
    EventCounts& counts = counts_[batch.rank()];
    if (!DecodeBlock(batch, payload, block_)) {
      counts.damaged += batch.event_count();
      return absl::OkStatus();
    }
    std::vector<const ThreadLines*> threads;
    for (const wire::Track& track : batch.tracks()) {
      threads.push_back(&lines_.OfTrack(batch.rank(), track.key()));
    }
    std::vector<EventTemplate> templates;
    std::vector<std::vector<std::uint64_t>> latest_values;
    for (const wire::EventType& type : block_.types()) {
      templates.push_back(
          EventTemplate::ForRank(type, batch.rank(), dictionary_));
      latest_values.emplace_back(templates.back().value_count());
    }

    TimeMap& time = file_.time_maps.at(batch.rank());
    auto delta = block_.value_delta().begin();
    std::uint64_t end = 0;
    for (int i = 0; i < block_.type_size(); ++i) {
      if (event_bytes_ >= file_.limits.event_bytes) [[unlikely]] {
        counts.over_limit += block_.type_size() - i;
        break;
      }
      std::vector<std::uint64_t>& values = latest_values[block_.type(i)];
      for (std::uint64_t& value : values) value += *delta++;
      end += block_.end_delta_ns(i);
      const auto end_ns = static_cast<std::int64_t>(end);
      const auto start_ns =
          static_cast<std::int64_t>(end - block_.duration_ns(i));
      TFPROF_RETURN_IF_ERROR(
          Add(threads[block_.track(i)]->LineFor(start_ns, end_ns),
              time.Convert(start_ns), time.Convert(end_ns),
              templates[block_.type(i)], values));
      ++counts.written;
    }
    return absl::OkStatus();
  }

  absl::Status Add(std::uint32_t line, std::int64_t start_ns,
                   std::int64_t end_ns, const EventTemplate& encoder,
                   std::span<const std::uint64_t> values) {
    // Negative times corrupt XProf's step times.
    start_ns = std::max<std::int64_t>(start_ns, 0);
    end_ns = std::max(end_ns, start_ns);
    latest_ns_ = std::max(latest_ns_, end_ns);
    const absl::string_view bytes =
        encoder.Encode(start_ns, end_ns - start_ns, values, encoded_event_);
    line_bytes_[line] += bytes.size();
    event_bytes_ += bytes.size();
    return sorter_.Add(line, start_ns, end_ns, bytes);
  }

  // All of a line's field but its events. Lines have no timestamp of their own,
  // which some of XProf's tools would ignore.
  std::string LineOpening(std::uint32_t index) const {
    xspace::Line line;
    line.set_id(index + 1);
    line.set_display_id(index + 1);
    line.set_name(lines_.names()[index]);
    std::string opening;
    AppendLengthField(xspace::Plane::kLinesFieldNumber,
                      line.ByteSizeLong() + line_bytes_[index], opening);
    return opening + line.SerializeAsString();
  }

  // All of the file up to the host plane's metadata and lines.
  std::string FileOpening() const {
    xspace::Space space;
    space.add_hostnames(ValidUtf8(host_.name));
    xspace::Plane& task = *space.add_planes();
    task.set_name("Task Environment");
    for (const auto& [name, time_ns] :
         {std::pair("profile_start_time", file_.origin_unix_ns),
          std::pair("profile_stop_time", file_.origin_unix_ns + latest_ns_)}) {
      xspace::Stat& stat = *task.add_stats();
      stat.set_metadata_id(task.stats_size());
      stat.set_uint64_value(time_ns);
      auto& metadata = (*task.mutable_stat_metadata())[stat.metadata_id()];
      metadata.set_id(stat.metadata_id());
      metadata.set_name(name);
    }

    // XProf reads only one plane of this name, so all ranks share it.
    xspace::Plane plane;
    plane.set_name("/host:CPU");
    std::uint64_t plane_bytes =
        plane.ByteSizeLong() + dictionary_.encoded().size() + event_bytes_;
    for (std::uint32_t line = 0; line < line_bytes_.size(); ++line) {
      if (line_bytes_[line] > 0) plane_bytes += LineOpening(line).size();
    }
    std::string opening = space.SerializeAsString();
    AppendLengthField(xspace::Space::kPlanesFieldNumber, plane_bytes, opening);
    return opening + plane.SerializeAsString();
  }

  absl::Status WriteFile() {
    TFPROF_ASSIGN_OR_RETURN(
        File file, File::Open(file_.path, O_WRONLY | O_CREAT | O_EXCL));
    TFPROF_RETURN_IF_ERROR(file.Write(FileOpening()));
    TFPROF_RETURN_IF_ERROR(file.Write(dictionary_.encoded()));
    std::string pending;
    std::optional<std::uint32_t> open_line;
    TFPROF_RETURN_IF_ERROR(
        sorter_.VisitInOrder([&](std::uint32_t line, absl::string_view bytes) {
          if (std::exchange(open_line, line) != line) {
            pending += LineOpening(line);
          }
          pending.append(bytes.data(), bytes.size());
          if (pending.size() < kWriteBytes) return absl::OkStatus();
          ++progress_;
          absl::Status status = file.Write(pending);
          pending.clear();
          return status;
        }));
    TFPROF_RETURN_IF_ERROR(file.Write(pending));
    return file.Close();
  }

  const HostIndex& host_;
  HostFile file_;
  Progress& progress_;
  const LineTable lines_;
  std::vector<std::uint64_t> line_bytes_;
  std::uint64_t event_bytes_ = 0;
  std::int64_t latest_ns_ = 0;
  PlaneDictionary dictionary_;
  EventSorter sorter_;
  std::map<std::uint32_t, EventCounts> counts_;
  wire::EventBlock block_;
  std::string encoded_event_;
};

}  // namespace

absl::StatusOr<std::map<std::uint32_t, EventCounts>> WriteHostFile(
    const HostIndex& host, HostFile file, Progress& progress) {
  return HostWriter(host, std::move(file), progress).Write();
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

}  // namespace tfprof::aggregator
