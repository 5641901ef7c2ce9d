#include "trace/write/xspace/overview_steps.h"

#include <fcntl.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <initializer_list>
#include <map>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "base/status_macros.h"
#include "proto/xspace.pb.h"
#include "trace/read/xspace/field_cursor.h"
#include "trace/write/xspace/proto_bytes.h"

namespace tfprof::trace {
namespace {

// Above the id of any name, key or line that a plane has already.
constexpr std::int64_t kFirstFreeId = std::int64_t{1} << 24;

enum OverviewKey : std::int64_t {
  kStepNumberKey = 1,
  kCorrelationKey,
  kRootKey = kFirstFreeId,
  kGroupKey,
};

// Builds what is added to a plane.
class PlaneAddition {
 public:
  using Stats = std::initializer_list<std::pair<OverviewKey, std::int64_t>>;

  PlaneAddition(OverviewKey key, const char* key_name) {
    xspace::StatMetadata& metadata = (*plane_.mutable_stat_metadata())[key];
    metadata.set_id(key);
    metadata.set_name(key_name);
  }

  // The trace viewer hides a line whose name starts so.
  void StartLine() {
    xspace::Line& line = *plane_.add_lines();
    line.set_id(kFirstFreeId + plane_.lines_size());
    line.set_name("counters_derived: steps for the overview");
  }

  xspace::EventMetadata& Name(const std::string& name) {
    const std::int64_t id =
        ids_.try_emplace(name, kFirstFreeId + std::ssize(ids_)).first->second;
    xspace::EventMetadata& metadata = (*plane_.mutable_event_metadata())[id];
    metadata.set_id(id);
    metadata.set_name(name);
    return metadata;
  }

  // The event starts with the step, and lasts for a share of it. Recorded
  // events start at whole nanoseconds, so none sorts among those of a step.
  void Add(const std::string& name, Span step, double share, Stats stats = {}) {
    const auto whole_ps =
        static_cast<double>(step.end_ns - step.start_ns) * 1e3;
    xspace::Event& event = *plane_.mutable_lines()->rbegin()->add_events();
    event.set_metadata_id(Name(name).id());
    event.set_offset_ps(step.start_ns * 1000 + 1);
    event.set_duration_ps(std::max<std::int64_t>(
        std::llround(whole_ps * std::min(share, 1.0)), share > 0 ? 1 : 0));
    for (const auto& [key, value] : stats) {
      xspace::Stat& stat = *event.add_stats();
      stat.set_metadata_id(key);
      stat.set_int64_value(value);
    }
  }

  // For the latest event, which must sort behind the others of its step.
  void Delay() {
    xspace::Event& event =
        *plane_.mutable_lines()->rbegin()->mutable_events()->rbegin();
    event.set_offset_ps(event.offset_ps() + 1);
  }

  std::string Bytes() const { return plane_.SerializeAsString(); }

 private:
  xspace::Plane plane_;
  std::map<std::string, std::int64_t> ids_;
};

// XProf leaves out a step that has no compute in it.
constexpr double kLeastCompute = 1e-9;

// From version 2.24.1, XProf drops the first and the last of more than five
// steps, as they may be cut off. Ours are whole, so it gets two to drop. They
// last as long as the mean step, which keeps that right in older versions.
std::vector<OverviewStep> PaddingFor(const std::vector<OverviewStep>& steps) {
  if (steps.size() <= 5) return {};
  std::int64_t total_ns = 0;
  for (const OverviewStep& step : steps)
    total_ns += step.time.end_ns - step.time.start_ns;
  const auto moved = [&](OverviewStep step, int by) {
    const std::int64_t start_ns =
        std::max<std::int64_t>(step.time.start_ns + by, 0);
    step.time = {start_ns, start_ns + total_ns / std::ssize(steps)};
    step.number += by;
    return step;
  };
  return {moved(steps.front(), -1), moved(steps.back(), 1)};
}

// On a CPU, XProf knows only input and compute. Time that is left over makes
// it call the job "potentially input-bound".
void AddCpuStep(const std::string& name, const OverviewStep& step,
                PlaneAddition& plane) {
  plane.Add(name, step.time, 1,
            {{kRootKey, 1},
             {kStepNumberKey, static_cast<std::int64_t>(step.number)}});
  plane.Add("work", step.time, std::max(1 - step.unknown_share, kLeastCompute));
  if (step.input_share > 0)
    plane.Add("IteratorGetNext (input wait)", step.time, step.input_share);
}

std::string StepsForCpu(const Overview& overview) {
  PlaneAddition plane(kRootKey, "_r");
  plane.StartLine();
  for (const OverviewStep& step : overview.steps)
    AddCpuStep(overview.has_marks ? "train" : "window", step, plane);
  for (const OverviewStep& step : PaddingFor(overview.steps)) {
    plane.StartLine();
    AddCpuStep("padding", step, plane);
  }
  return plane.Bytes();
}

// XProf tells the kind of a GPU's work from its name. Where events overlap,
// each of those below counts before the ones above it.
void AddGpuStep(const OverviewStep& step, double share_in_16_bits,
                PlaneAddition& plane) {
  const auto number = static_cast<std::int64_t>(step.number);
  const auto add_work = [&](const char* name, double share) {
    plane.Add(name, step.time, share,
              {{kGroupKey, number}, {kCorrelationKey, 0}});
  };
  const double compute = std::max(step.compute_share, kLeastCompute);
  const double busy = compute + step.communication_share;
  plane.Add("step", step.time, 1, {{kGroupKey, number}});
  if (step.input_share > 0)
    add_work("MemcpyHToD (input wait)", busy + step.input_share);
  if (step.communication_share > 0) add_work("nccl", busy);
  add_work("compute", compute);
  if (share_in_16_bits > 0) add_work("fp16", compute * share_in_16_bits);
  // A kernel without a step would take that of the event before it.
  plane.Add("no step", step.time, 0, {{kGroupKey, -1}});
  plane.Delay();
}

std::string StepsForGpu(const Overview& overview) {
  PlaneAddition plane(kGroupKey, "group_id");
  // XProf draws a row of its own, on which it names each step by its number.
  plane.Name("-1").set_display_name("work on this GPU");
  plane.StartLine();
  for (const OverviewStep& step : overview.steps)
    AddGpuStep(step, overview.share_of_compute_in_16_bits, plane);
  for (const OverviewStep& step : PaddingFor(overview.steps)) {
    plane.StartLine();
    plane.Name(absl::StrCat(step.number)).set_display_name("padding");
    AddGpuStep(step, overview.share_of_compute_in_16_bits, plane);
  }
  return plane.Bytes();
}

constexpr std::size_t kFieldPeekBytes = 64;

absl::StatusOr<FileRange> LastPlaneOf(const File& file, std::uint64_t size) {
  FileRange last;
  FieldCursor cursor(file, {0, size}, kFieldPeekBytes);
  while (cursor.Next()) {
    if (cursor.HasContent(xspace::Space::kPlanesFieldNumber))
      last = cursor.content_range();
  }
  TFPROF_RETURN_IF_ERROR(cursor.status());
  return last;
}

std::string NameOfPlane(const File& file, FileRange plane) {
  for (FieldCursor cursor(file, plane, kFieldPeekBytes); cursor.Next();) {
    if (cursor.HasContent(xspace::Plane::kNameFieldNumber))
      return std::string(cursor.ReadContent());
  }
  return "";
}

}  // namespace

void ReserveOverviewKeys(PlaneDictionary& dictionary) {
  dictionary.OwnKeyId("step_num");
  dictionary.OwnKeyId("correlation_id");
}

OverviewSteps::OverviewSteps(const Overview& overview)
    : for_cpu_(StepsForCpu(overview)), for_gpu_(StepsForGpu(overview)) {}

// The last plane is a GPU's if there is one, and otherwise that of the threads.
absl::Status OverviewSteps::AddTo(const Path& host_file) const {
  TFPROF_ASSIGN_OR_RETURN(File file, File::Open(host_file, O_RDWR));
  TFPROF_ASSIGN_OR_RETURN(const std::uint64_t size, file.Size());
  TFPROF_ASSIGN_OR_RETURN(const FileRange plane, LastPlaneOf(file, size));
  const std::string name = NameOfPlane(file, plane);
  const bool is_gpu = absl::StartsWith(name, "/device:GPU:");
  if (!is_gpu && name != "/host:CPU") return absl::OkStatus();
  const std::string& steps = is_gpu ? for_gpu_ : for_cpu_;
  TFPROF_ASSIGN_OR_RETURN(const std::string warnings,
                          file.ReadAt(plane.end, size - plane.end));
  TFPROF_RETURN_IF_ERROR(file.WriteAt(plane.end, steps + warnings));
  TFPROF_RETURN_IF_ERROR(
      file.WriteAt(plane.begin - kWideLengthBytes,
                   WideLength(plane.end - plane.begin + steps.size())));
  return file.Close();
}

}  // namespace tfprof::trace
