#include "collector/core/session/step_marks.h"

#include <algorithm>
#include <utility>

namespace tfprof::collector {

void StepMarks::BeginWindow(std::uint32_t window) {
  // The aggregator's head start takes the first pair for the window's start.
  window_start_ns_ = writer_.WriteClockPair(window);
  step_start_ns_ = 0;
}

void StepMarks::EndWindow(std::uint32_t window, std::int64_t end_ns) {
  writer_.Write(window, MarkOf(0, *window_start_ns_, end_ns, first_thread_));
  writer_.WriteClockPair(window);
  window_start_ns_.reset();
}

std::optional<ring::StepBody> StepMarks::EndStep(
    std::uint32_t window, std::uint64_t count,
    std::optional<std::int64_t> end_ns) {
  const std::int64_t now_ns = WallNs();
  const std::int64_t start_ns = step_start_ns_;
  // A start that is still to come means that the clock was set back.
  step_start_ns_ =
      std::max(end_ns.value_or(now_ns), std::min(start_ns, now_ns));
  // A window by time opens in the middle of a step, which is then left out.
  if (!is_in_window() || start_ns == 0) return std::nullopt;
  ring::StepBody mark = MarkOf(count, start_ns, step_start_ns_);
  mark.spacing = steps_.spacing();
  writer_.Write(window, mark);
  return mark;
}

void StepMarks::BeginScriptRun(std::uint32_t window) {
  script_run_start_ns_ = WallNs();
  writer_.WriteClockPair(window);
}

std::optional<collector_protocol::ScriptRun> StepMarks::EndScriptRun(
    bool ends_step) {
  const auto start_ns = std::exchange(script_run_start_ns_, std::nullopt);
  if (!start_ns) return std::nullopt;
  const std::int64_t end_ns = WallNs();
  return collector_protocol::ScriptRun{
      MarkOf(0, *start_ns, end_ns),
      ends_step ? MarkOf(1, step_start_ns_, end_ns) : ring::StepBody()};
}

ring::StepBody StepMarks::MarkOf(std::uint64_t count, std::int64_t start_ns,
                                 std::int64_t end_ns,
                                 const ring::ThreadBody& thread) const {
  return {steps_.done() + 1,    count, start_ns, end_ns, thread.hash, thread.id,
          steps_.trainer_step()};
}

}  // namespace tfprof::collector
