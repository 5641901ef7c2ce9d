#include "aggregator/publish/head_start.h"

#include <algorithm>
#include <ctime>
#include <exception>
#include <system_error>

#include "aggregator/publish/run_messages.h"
#include "base/process/cores.h"
#include "base/status_macros.h"
#include "trace/link/clocks/run_timeline.h"
#include "trace/read/journal/window_journal.h"

namespace tfprof::aggregator {
namespace {

constexpr Millis kLeastPause(500);
// Work that publishing cannot use takes a hundredth of a core at most.
constexpr std::int64_t kPauseForEachWaste = 100;

std::int64_t ThreadCpuNs() { return ReadClockNs(CLOCK_THREAD_CPUTIME_ID); }

}  // namespace

void HeadStart::Poll(Millis now) {
  if (turn_.valid()) {
    if (turn_.wait_for(Millis(0)) != std::future_status::ready) return;
    const std::optional<Millis> pause = turn_.get();
    if (!pause) is_over_ = true;
    // It counts from the turn's start, as a busy host can draw a turn out.
    due_at_ = due_at_.value_or(now) + pause.value_or(Millis(0));
  }
  if (!due_at_) due_at_ = now + kLeastPause;
  if (is_over_ || now < *due_at_) return;
  due_at_ = now;
  try {
    turn_ = std::async(std::launch::async, &HeadStart::TakeTurn, this);
  } catch (const std::system_error&) {
    is_over_ = true;
  }
}

std::unique_ptr<trace::HostDraft> HeadStart::Take() {
  // On a busy host, the turn's thread may hardly run, and a job that is ending
  // cannot wait for it.
  constexpr Millis kPatience(500);
  is_over_ = true;
  if (turn_.valid() && turn_.wait_for(kPatience) != std::future_status::ready)
    return nullptr;
  Stop();
  return std::move(draft_);
}

void HeadStart::Stop() {
  is_over_ = true;
  if (turn_.valid()) turn_.get();
}

// A failure needs no message. If it lasts, publishing meets it and reports it.
std::optional<Millis> HeadStart::TakeTurn() {
  YieldToTraining();
  absl::StatusOr<Millis> pause;
  try {
    pause = LinkNewBatches();
  } catch (const std::exception& error) {
    pause = absl::InternalError(error.what());
  }
  if (pause.ok()) return *pause;
  draft_ = nullptr;
  return std::nullopt;
}

absl::StatusOr<Millis> HeadStart::LinkNewBatches() {
  const std::int64_t started_ns = ThreadCpuNs();
  TFPROF_ASSIGN_OR_RETURN(const trace::StoredWindow window,
                          trace::ReadWindow(folder_));
  if (window.host_journals.empty()) return kLeastPause;
  if (window.host_journals.size() > 1 || window.info.is_look_back())
    return absl::CancelledError();
  TFPROF_ASSIGN_OR_RETURN(
      const trace::HostCatalog catalog,
      trace::HostCatalog::Read(window.host_journals.front(), window.info));
  if (catalog.step_numbers().size() > kMaxStepsOfRun ||
      catalog.file_bytes() > 2 * max_file_bytes_ ||
      draft_->bytes() >= max_file_bytes_)
    return absl::CancelledError();
  TFPROF_ASSIGN_OR_RETURN(trace::HostIndex host, catalog.IndexOf({}));
  // A run's times count from the window's opening. Only a rank's last batch
  // states that, but it is the instant of its first clock pair.
  for (auto& [number, rank] : host.ranks) {
    rank.earliest_wall_ns =
        std::min(rank.earliest_wall_ns, rank.clock_pairs.front().wall_ns);
  }
  bool is_repeating = false;
  if (host.HasSteps()) {
    const trace::RunTimeline timeline(window.info, window.clock_samples);
    trace::LinkOptions options{
        folder_, timeline.TimeMaps(host, timeline.OriginOf(host))};
    options.limits.event_bytes =
        std::min(options.limits.event_bytes, max_file_bytes_);
    const bool has_work = draft_->bytes() > 0;
    is_repeating =
        !draft_->Follow(std::move(host), std::move(options)) && has_work;
  }
  const std::int64_t indexed_ns = ThreadCpuNs();
  TFPROF_RETURN_IF_ERROR(draft_->LinkAhead([this] { return !is_over_; }));
  const std::chrono::nanoseconds waste(
      (is_repeating ? ThreadCpuNs() : indexed_ns) - started_ns);
  return std::max(kLeastPause, std::chrono::duration_cast<Millis>(
                                   kPauseForEachWaste * waste));
}

}  // namespace tfprof::aggregator
