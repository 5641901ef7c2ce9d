#ifndef TFPROF_COLLECTOR_CORE_SESSION_SESSION_H_
#define TFPROF_COLLECTOR_CORE_SESSION_SESSION_H_

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "collector/core/output/agent_link.h"
#include "collector/core/recording/source_set.h"
#include "collector/core/session/stack_dumper.h"
#include "collector/core/session/step_counter.h"
#include "collector/core/session/step_marks.h"
#include "collector/core/session/window_schedule.h"

namespace tfprof::collector {

// Follows one training process's steps and the time, and runs its sources while
// the schedule has a window open. Not thread-safe. c_api.h describes the calls.
class Session {
 public:
  Session(std::unique_ptr<AgentLink> link, SourceRegistry registry);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  AgentLink& link() { return *link_; }
  SourceSet& sources() { return sources_; }
  std::optional<std::uint32_t> open_window() const {
    return schedule_.open_window();
  }

  void SetPaused(bool paused);
  // Pauses, and waits until another profiler can start.
  void ReleaseSources();

  // Returns whether a window is open.
  bool StartStep(std::uint64_t count);
  // Returns whether StartStep must follow. Without `end_ns`, the step ends now.
  bool EndStep(std::uint64_t count, std::uint64_t next_count,
               std::optional<std::int64_t> end_ns = std::nullopt);
  bool RestartCount();
  void ExcuseStep() { steps_.Excuse(); }
  void NumberStep(std::uint64_t trainer_step);
  void AddAside(const ring::AsideBody& aside, bool is_always_seen);
  void NoteAwaitedWork();
  void SetScriptRequest(bool wanted);
  void WriteScriptRun(std::string_view folder, bool ends_step);

  // Does what must happen at the very instant of a window's edge. Returns the
  // time until the next edge: 0 if FinishTimeEdge must follow, and nothing if
  // no edge is to come.
  std::optional<std::chrono::nanoseconds> FollowTime();
  void FinishTimeEdge();

 private:
  bool gave_up() { return sources_.drainer().gave_up(); }
  // True between the end of a window by time and its FinishTimeEdge.
  bool IsTimeUp() const { return open_window() && !marks_.is_in_window(); }
  void TakeLiveWindows();
  void Apply(const WindowSchedule::Change& change);
  void EndRecording(std::uint32_t window);
  std::optional<std::chrono::nanoseconds> TimeSinceJobStart() const;
  void PrepareSources(std::optional<std::uint32_t> window);
  void StartOrStopSources();

  const std::unique_ptr<AgentLink> link_;
  WindowSchedule schedule_;
  StepCounter steps_{link_->ring().header()};
  StepMarks marks_{link_->ring(), steps_};
  SourceSet sources_;
  StackDumper stacks_{*link_};
  std::uint64_t live_windows_taken_ = 0;
  // How long the script has just waited for its run, which is no part of a
  // step.
  std::int64_t stall_ns_ = 0;
  bool has_explained_numbers_ = false;
  bool paused_ = false;
  bool released_ = false;
};

}  // namespace tfprof::collector

#endif  // TFPROF_COLLECTOR_CORE_SESSION_SESSION_H_
