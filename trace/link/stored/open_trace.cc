#include "trace/link/stored/open_trace.h"

#include <cstddef>
#include <filesystem>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "base/status_macros.h"
#include "trace/link/launches/plain_bytes.h"
#include "trace/link/launches/step_linker.h"
#include "trace/read/xspace/space_trace.h"

namespace tfprof::trace {
namespace {

constexpr std::size_t kJoinMemoryBytes = std::size_t{8} << 20;

struct Work {
  Span time;
  Kind kind;
  std::uint32_t padding = 0;
};

absl::Status LinkRank(HostTrace& trace, RankOutline& rank) {
  std::error_code ignored;
  LaunchJoiner joiner(std::filesystem::temp_directory_path(ignored),
                      kJoinMemoryBytes);
  Span all = Span::None();
  std::vector<Step> marks;
  absl::Status status;
  const auto add = [&](std::size_t index, const Event& event) {
    Track& track = rank.tracks[index];
    ++rank.events;
    all.Widen(event.time);
    track.kernels += IsKernel(event.kind) ? 1 : 0;
    if (event.kind == Kind::kStep) {
      marks.push_back({event.step_number, event.step_count, event.time});
      track.has_steps = true;
    } else if (event.correlation != 0) {
      status.Update(
          track.gpu
              ? joiner.AddWork({0, event.correlation},
                               BytesOf(Work{event.time, event.kind}))
              : joiner.AddCall(0, {0, event.correlation}, event.time.start_ns));
    }
  };
  for (std::size_t track = 0; track < rank.tracks.size(); ++track)
    TFPROF_RETURN_IF_ERROR(trace.ReadTrack(rank, track, Depth::kOutline, add));
  StepLinker steps(InSequence(std::move(marks)));
  status.Update(joiner.Join(
      [&](std::uint32_t, const Launch& launch, absl::string_view work) {
        const auto taken = TakeFront<Work>(work);
        steps.AddWork(launch, taken.time, taken.kind);
        return absl::OkStatus();
      }));
  if (!status.ok())
    return absl::UnavailableError(
        absl::StrCat("cannot be read without more free space in TMPDIR (",
                     status.message(), ")"));
  std::move(steps).Finish(all, rank);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<HostTrace>> OpenTrace(
    const Path& file, std::uint32_t default_rank,
    const OnProgress& on_progress) {
  TFPROF_ASSIGN_OR_RETURN(std::unique_ptr<HostTrace> trace,
                          ReadSpace(file, default_rank, on_progress));
  std::vector<RankOutline>& ranks = trace->description().ranks;
  for (RankOutline& rank : ranks) {
    if (rank.steps.empty()) TFPROF_RETURN_IF_ERROR(LinkRank(*trace, rank));
  }
  std::erase_if(ranks,
                [](const RankOutline& rank) { return rank.events == 0; });
  if (ranks.empty()) return absl::DataLossError("has no events");
  return trace;
}

}  // namespace tfprof::trace
