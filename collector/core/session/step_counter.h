#ifndef TFPROF_COLLECTOR_CORE_SESSION_STEP_COUNTER_H_
#define TFPROF_COLLECTOR_CORE_SESSION_STEP_COUNTER_H_

#include <algorithm>
#include <cstdint>

#include "base/os/clocks.h"
#include "collector/core/session/pause_history.h"
#include "proto/layouts/ring_layout.h"

namespace tfprof::collector {

// Tells the agent how many steps are done and how long each took, inside
// windows or not, at the cost of one reading of the clock.
class StepCounter {
 public:
  explicit StepCounter(ring::Header& header) : header_(header) {}

  std::uint64_t done() const { return done_; }
  void ForgetOwnSteps() { done_ = done_by_earlier_processes_; }
  // The trainer's own number for the step that is under way, or 0.
  std::uint64_t trainer_step() const { return trainer_step_; }
  void set_trainer_step(std::uint64_t number) { trainer_step_ = number; }
  // Of the execution that was timed last.
  const PauseSpacing& spacing() const { return spacing_; }
  void RestartClock() {
    start_ns_ = RawNs();
    left_out_ns_ = 0;
  }
  // That time is no part of the step that is under way.
  void LeaveOut(const ring::AsideBody& aside, bool is_always_seen) {
    const std::int64_t raw_to_wall_ns = WallNs() - RawNs();
    const auto part_after = [&](std::int64_t raw_ns) {
      return std::max<std::int64_t>(
          aside.end_ns - std::max(aside.start_ns, raw_ns + raw_to_wall_ns), 0);
    };
    left_out_ns_ += part_after(start_ns_);
    (aside.kind == AsideKind::kCheckpoint ? asides_.checkpoint_ns
                                          : asides_.evaluation_ns) +=
        part_after(last_end_ns_);
    if (!is_always_seen) asides_.is_seen_only_in_windows = true;
  }
  // This step has a reason to be slow. So has the next, in which the other
  // ranks wait for this one.
  void Excuse() { excused_left_ = 2; }

  // An execution of `count` steps ended `ago_ns` ago. Add must follow, once the
  // execution's mark is in the ring.
  void Time(std::uint64_t count, std::int64_t ago_ns) {
    const std::int64_t end_ns = std::max(RawNs() - ago_ns, start_ns_);
    // The first execution traces and compiles, and would dwarf all others.
    if (has_ended_one_) {
      header_.step_times.Append(
          {done_ + count,
           static_cast<std::uint64_t>(
               std::max<std::int64_t>(end_ns - start_ns_ - left_out_ns_, 0)),
           static_cast<std::uint32_t>(count), excused_left_ > 0 ? 1U : 0U});
      spacing_ = pauses_.Add(count, end_ns - last_end_ns_, asides_);
    }
    has_ended_one_ = true;
    excused_left_ = std::max(excused_left_ - 1, 0);
    start_ns_ = last_end_ns_ = end_ns;
    left_out_ns_ = 0;
    asides_ = {};
  }
  void Add(std::uint64_t count) {
    if (trainer_step_ != 0) trainer_step_ += count;
    header_.steps_done.store(done_ += count, std::memory_order_relaxed);
  }

 private:
  ring::Header& header_;
  const std::uint64_t done_by_earlier_processes_ = header_.steps_done;
  std::uint64_t done_ = done_by_earlier_processes_;
  std::int64_t start_ns_ = 0;
  std::int64_t last_end_ns_ = 0;
  std::int64_t left_out_ns_ = 0;
  PauseHistory::Asides asides_;
  PauseSpacing spacing_;
  std::uint64_t trainer_step_ = 0;
  int excused_left_ = 0;
  bool has_ended_one_ = false;
  PauseHistory pauses_;
};

}  // namespace tfprof::collector

#endif  // TFPROF_COLLECTOR_CORE_SESSION_STEP_COUNTER_H_
