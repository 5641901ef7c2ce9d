#include "collector/core/session/session.h"

#include <algorithm>
#include <string>
#include <utility>

#include "base/os/clocks.h"

namespace tfprof::collector {
namespace {

using collector_protocol::PacketKind;
using std::chrono::nanoseconds;
using Change = WindowSchedule::Change;

// How long before a window by time the sources prepare, as GPU tracing must.
constexpr std::chrono::seconds kLeadTime(1);

WindowSchedule ScheduleOf(const collector_protocol::Welcome& welcome) {
  const auto steps = welcome.step_windows.view();
  const auto times = welcome.time_windows.view();
  return WindowSchedule({steps.begin(), steps.end()},
                        {times.begin(), times.end()},
                        welcome.next_script_window, welcome.looks_back != 0);
}

}  // namespace

Session::Session(std::unique_ptr<AgentLink> link, SourceRegistry registry)
    : link_(std::move(link)),
      schedule_(ScheduleOf(link_->welcome())),
      sources_(*link_, registry) {}

Session::~Session() {
  const auto window = open_window();
  if (window) EndRecording(*window);
  ReleaseSources();
  sources_.CloseCallbackWriter();
  if (window) sources_.drainer().WindowClosed(*window);
}

void Session::SetPaused(bool paused) {
  paused_ = paused;
  released_ = false;
  if (schedule_.is_open_by_time_or_script()) {
    StartOrStopSources();
  } else if (paused) {
    sources_.Stop();
  }
}

void Session::ReleaseSources() {
  released_ = true;
  sources_.Release();
}

bool Session::StartStep(std::uint64_t count) {
  if (gave_up()) {
    if (!released_) ReleaseSources();
    return false;
  }
  sources_.BetweenSteps();
  // A window whose time is up is about to close, and cannot be joined.
  if (IsTimeUp()) FinishTimeEdge();
  TakeLiveWindows();
  while (const auto change = schedule_.Advance(steps_.done(), count))
    Apply(*change);
  StartOrStopSources();
  if (!paused_) PrepareSources(schedule_.ImminentWindow(steps_.done(), count));
  marks_.BeginStep();
  steps_.RestartClock();
  link_->ring().header().training_thread = ThisThread().id;
  return open_window().has_value();
}

bool Session::EndStep(std::uint64_t count, std::uint64_t next_count,
                      std::optional<std::int64_t> end_ns) {
  if (stall_ns_ != 0 && !end_ns) end_ns = WallNs() - stall_ns_;
  steps_.Time(count, end_ns ? WallNs() - *end_ns : 0);
  stacks_.NoteTrainingThread();
  TakeLiveWindows();
  const auto window = open_window();
  if (window) {
    if (const auto mark = marks_.EndStep(*window, count, end_ns))
      sources_.OnStepMarked(*window, *mark);
  }
  const bool has_work = sources_.OnStepEnd();
  steps_.Add(count);
  if (gave_up()) return window.has_value();
  return has_work || schedule_.ImminentWindow(steps_.done(), next_count) ||
         schedule_.IsDue(steps_.done(), next_count);
}

bool Session::RestartCount() {
  if (schedule_.has_used_steps()) return false;
  steps_.ForgetOwnSteps();
  return true;
}

void Session::NumberStep(std::uint64_t trainer_step) {
  steps_.set_trainer_step(trainer_step);
  const std::uint64_t own_step = steps_.done() + 1;
  // Other trainers differ by one, as they count from 0 or ahead of the step.
  if (std::exchange(has_explained_numbers_, true) ||
      trainer_step <= own_step + 1)
    return;
  for (const collector_protocol::Window& window :
       link_->welcome().step_windows.view()) {
    if (window.first < trainer_step) continue;
    const auto range = [&](std::uint64_t less) {
      return std::to_string(window.first - less) + "-" +
             std::to_string(window.last - less);
    };
    link_->SendText(
        PacketKind::kNotice,
        "the trainer has resumed: its step " + std::to_string(trainer_step) +
            " is step " + std::to_string(own_step) +
            " of this job, by which windows go. If " + range(0) +
            " are the trainer's numbers, use `--steps " +
            range(trainer_step - own_step) + "`, or `tfprof capture` now.");
    return;
  }
}

void Session::AddAside(const ring::AsideBody& aside, bool is_always_seen) {
  steps_.LeaveOut(aside, is_always_seen);
  if (open_window()) marks_.Write(*open_window(), aside);
}

void Session::NoteAwaitedWork() {
  if (open_window())
    marks_.Write(*open_window(), ring::AwaitedWorkBody{WallNs()});
}

void Session::SetScriptRequest(bool wanted) {
  if (gave_up()) return;
  if (IsTimeUp()) FinishTimeEdge();
  if (const auto closing = wanted ? schedule_.CloseBackground() : std::nullopt)
    Apply(*closing);
  const std::optional<Change> change = schedule_.SetScriptRequest(wanted);
  if (change) Apply(*change);
  if (change && wanted) {
    marks_.BeginScriptRun(*open_window());
    link_->Send({PacketKind::kScriptRunBegan, *open_window()});
  }
  StartOrStopSources();
  // A script asks between two steps, so the next step begins now.
  if (std::exchange(stall_ns_, 0) != 0 ||
      (change && change->kind == Change::Kind::kOpen))
    marks_.BeginStep();
}

void Session::WriteScriptRun(std::string_view folder, bool ends_step) {
  const auto run = marks_.EndScriptRun(ends_step);
  if (!run || !open_window()) return;
  sources_.Flush();
  link_->WriteScriptRun(*open_window(), folder, *run);
  steps_.Excuse();
  stall_ns_ = WallNs() - run->whole.end_ns;
  if (ends_step) StartOrStopSources();
}

std::optional<nanoseconds> Session::FollowTime() {
  TakeLiveWindows();
  const std::optional<WindowSchedule::TimeEdge> edge = schedule_.NextTimeEdge();
  // AgentIsGone comes first, as it also mends a socket that the job closed.
  if (link_->AgentIsGone() || !edge || gave_up()) return std::nullopt;
  const std::optional<nanoseconds> now = TimeSinceJobStart();
  if (!now) return Millis(10);
  const nanoseconds wait = Millis(edge->time_ms) - *now;
  if (wait > nanoseconds(0)) {
    if (!edge->opens || wait > kLeadTime || open_window()) return wait;
    PrepareSources(edge->window);
    return std::max(Millis(edge->time_ms) - *TimeSinceJobStart(),
                    nanoseconds(1));
  }
  if (edge->ends_recording) {
    EndRecording(*open_window());
  } else {
    FinishTimeEdge();
  }
  return nanoseconds(0);
}

void Session::FinishTimeEdge() {
  const auto now =
      std::chrono::floor<Millis>(TimeSinceJobStart().value_or(Millis(-1)));
  if (now < Millis(0)) return;
  std::uint64_t now_ms = now.count();
  // The job's start may have been corrected since the recording ended.
  if (IsTimeUp()) now_ms = std::max(now_ms, schedule_.NextTimeEdge()->time_ms);
  while (const auto change = schedule_.AdvanceTime(now_ms)) Apply(*change);
  StartOrStopSources();
}

void Session::TakeLiveWindows() {
  link_->ring().header().live_windows.Read(
      live_windows_taken_, [this](const ring::LiveWindow& window) {
        schedule_.Add({window.id, window.first, window.last},
                      window.is_by_time != 0);
      });
}

void Session::Apply(const Change& change) {
  steps_.Excuse();
  switch (change.kind) {
    case Change::Kind::kOpen:
      marks_.BeginWindow(change.window);
      sources_.drainer().WindowOpened(change.window);
      break;
    case Change::Kind::kJoin:
      link_->Send({.kind = PacketKind::kWindowJoined,
                   .window = change.window,
                   .other_window = *open_window()});
      break;
    case Change::Kind::kClose:
      EndRecording(change.window);
      sources_.drainer().WindowClosed(change.window);
      break;
  }
}

void Session::EndRecording(std::uint32_t window) {
  if (!marks_.is_in_window()) return;
  const std::int64_t end_ns = WallNs() - stall_ns_;
  sources_.Stop();
  marks_.EndWindow(window, end_ns);
}

std::optional<nanoseconds> Session::TimeSinceJobStart() const {
  const std::int64_t start_ns = link_->ring().header().job_start_raw_ns;
  if (start_ns == 0) return std::nullopt;
  return nanoseconds(RawNs() - start_ns);
}

void Session::PrepareSources(std::optional<std::uint32_t> window) {
  if (window && !released_) sources_.Prepare(*window);
}

void Session::StartOrStopSources() {
  const bool wanted = marks_.is_in_window() && !released_ &&
                      (!paused_ || schedule_.is_open_by_time_or_script());
  if (wanted == sources_.is_running()) return;
  wanted ? sources_.Start(*open_window()) : sources_.Stop();
}

}  // namespace tfprof::collector
