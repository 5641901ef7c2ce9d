#include "aggregator/job/job_state.h"

#include <algorithm>

#include "proto/wire_timing.h"

namespace tfprof::aggregator {
namespace {

// When a task fails, the others tend to hang. Waiting this long for them leaves
// time to publish while the failed task's agent holds the launcher off.
constexpr Millis kPatienceAfterFailure = wire::kStayAfterFailure * 2 / 5;

}  // namespace

JobState::JobState(std::uint32_t task_count, Millis timeout)
    : timeout_(timeout), tasks_(task_count) {}

void JobState::Join(std::uint32_t task, const std::vector<Window>& windows,
                    Millis now) {
  tasks_[task].joined = true;
  tasks_[task].heard_at = now;
  tasks_[task].unclosed.insert(windows.begin(), windows.end());
  for (const Window& window : windows) windows_[window];
}

void JobState::Heard(std::uint32_t task, std::uint64_t steps_done, Millis now) {
  tasks_[task].heard_at = now;
  if (steps_done > tasks_[task].steps_done) {
    tasks_[task].steps_done = steps_done;
    tasks_[task].stepped_at = latest_step_at_ = now;
  }
}

void JobState::BatchArrived(std::uint32_t task, const Window& window,
                            bool closes, Millis now) {
  Progress& progress = windows_.at(window);
  progress.collecting = true;
  progress.senders.insert(task);
  if (closes) {
    tasks_[task].unclosed.erase(window);
    if (!progress.first_closed_at) progress.first_closed_at = now;
  }
}

void JobState::Finish(std::uint32_t task, bool failed, Millis now) {
  if (finished(task)) return;
  tasks_[task].finished_at = now;
  tasks_[task].failed = failed;
  if (failed) latest_failure_at_ = now;
}

std::vector<Window> JobState::TakeCompleteWindows(Millis now) {
  const bool over = IsOver(now);
  std::vector<Window> complete;
  for (auto& [window, progress] : windows_) {
    bool awaited = !progress.collecting;
    for (std::uint32_t task = 0; task < tasks_.size() && !awaited && !over;
         ++task) {
      awaited = IsAwaited(task, window, progress, now);
    }
    if (awaited) continue;
    progress = {};
    complete.push_back(window);
  }
  return complete;
}

bool JobState::IsAwaited(std::uint32_t number, const Window& window,
                         const Progress& progress, Millis now) const {
  const Task& task = tasks_[number];
  if (IsGone(task, now) || (task.joined && !task.unclosed.contains(window))) {
    return false;
  }
  if (!progress.first_closed_at) return true;
  // It has been standing still since around another's failure.
  if (latest_failure_at_ >= progress.first_closed_at &&
      now - std::max(*latest_failure_at_, task.stepped_at) >
          kPatienceAfterFailure &&
      task.stepped_at < *latest_failure_at_ + kPatienceAfterFailure) {
    return false;
  }
  // Inside the window, a step may take any time. Ahead of it, the task must be
  // making steps: it may be one that never trains.
  return progress.senders.contains(number) ||
         now - std::max(*progress.first_closed_at, task.stepped_at) <= timeout_;
}

bool JobState::IsGone(const Task& task, Millis now) const {
  return task.finished_at || now - task.heard_at > timeout_;
}

bool JobState::Assembled(Millis now) const {
  return now > timeout_ ||
         std::all_of(tasks_.begin(), tasks_.end(),
                     [](const Task& task) { return task.joined; });
}

bool JobState::ExpectsEvents(Millis now) const {
  return std::any_of(tasks_.begin(), tasks_.end(), [&](const Task& task) {
    return !IsGone(task, now) && (!task.joined || !task.unclosed.empty());
  });
}

// Task 0's agent, our parent, keeps the launcher waiting until we end.
bool JobState::IsOver(Millis now) const {
  const Task& parent = tasks_[0];
  return parent.finished_at &&
         (!ExpectsEvents(now) || FinishedLongAgo(0, now) ||
          (parent.failed && now - *parent.finished_at > kPatienceAfterFailure));
}

bool JobState::FinishedLongAgo(std::uint32_t task, Millis now) const {
  return finished(task) &&
         now - std::max(*tasks_[task].finished_at, latest_step_at_) > timeout_;
}

bool JobState::IsLeaving(std::uint32_t number, Millis now) const {
  const Task& task = tasks_[number];
  return task.failed && number != 0 &&
         now - *task.finished_at >
             wire::kStayAfterFailure - wire::kHeartbeatInterval;
}

bool JobState::IsSilent(std::uint32_t task, Millis now) const {
  return now - tasks_[task].heard_at > 8 * wire::kHeartbeatInterval;
}

std::optional<Window> JobState::NextWindow(std::uint32_t task) const {
  if (tasks_[task].unclosed.empty()) return std::nullopt;
  return *tasks_[task].unclosed.begin();
}

std::uint64_t JobState::most_steps() const {
  std::uint64_t most = 0;
  for (const Task& task : tasks_) most = std::max(most, task.steps_done);
  return most;
}

std::vector<Window> JobState::windows() const {
  std::vector<Window> all;
  all.reserve(windows_.size());
  for (const auto& [window, progress] : windows_) all.push_back(window);
  return all;
}

std::set<std::uint32_t> JobState::absent_tasks() const {
  std::set<std::uint32_t> absent;
  for (std::uint32_t task = 0; task < tasks_.size(); ++task) {
    if (!tasks_[task].joined) absent.insert(task);
  }
  return absent;
}

std::set<std::uint32_t> JobState::running_tasks(Millis now) const {
  std::set<std::uint32_t> running;
  for (std::uint32_t task = 0; task < tasks_.size(); ++task) {
    if (!IsGone(tasks_[task], now) && !tasks_[task].unclosed.empty()) {
      running.insert(task);
    }
  }
  return running;
}

}  // namespace tfprof::aggregator
