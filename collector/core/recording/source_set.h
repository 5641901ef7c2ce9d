#ifndef TFPROF_COLLECTOR_CORE_RECORDING_SOURCE_SET_H_
#define TFPROF_COLLECTOR_CORE_RECORDING_SOURCE_SET_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "collector/core/output/agent_link.h"
#include "collector/core/output/any_thread_writer.h"
#include "collector/core/recording/drainer.h"
#include "collector/core/recording/source.h"

namespace tfprof::collector {

// Makes a session's sources, and runs them as one. Not thread-safe.
class SourceSet {
 public:
  SourceSet(const AgentLink& link, SourceRegistry registry);

  Drainer& drainer() { return drainer_; }
  bool is_running() const { return running_window_.has_value(); }

  // Makes the source that is registered as `name`, and starts it if the others
  // are running. Returns whether it could be made.
  bool Add(std::string_view name, const char* argument = nullptr);
  // While `name` is lent to another profiler, its source stays stopped, even if
  // it is added later. `name` must outlive the set.
  void SetLent(std::string_view name, bool is_lent);
  // Calls `use` with each source that is a `Type`.
  template <typename Type, typename Use>
  void ForEach(Use use) {
    for (const Entry& each : entries_) {
      if (auto* source = dynamic_cast<Type*>(each.source.get())) use(*source);
    }
  }

  // Each of these passes the call of that name on to every Source.
  void Prepare(std::uint32_t window);
  void Start(std::uint32_t window);
  void Stop();
  void OnStepMarked(std::uint32_t window, const ring::StepBody& step) {
    for (const Entry& each : entries_) each.source->OnStepMarked(window, step);
  }
  bool OnStepEnd() {
    bool has_work = false;
    const bool is_idle = std::exchange(has_seen_step_, true) && !is_running();
    for (const Entry& each : entries_) {
      if (!is_idle || each.follows_all_steps)
        has_work |= each.source->OnStepEnd();
    }
    return has_work;
  }
  void BetweenSteps() {
    for (const Entry& each : entries_) each.source->BetweenSteps();
  }
  void Release();

  // Stops the sources, and waits until all their events are in the ring.
  void Flush();
  // Must follow Release before the ring goes away.
  void CloseCallbackWriter() { callback_writer_.Close(); }

 private:
  struct Entry {
    std::string_view name;
    std::unique_ptr<Source> source;
    bool follows_all_steps = source->FollowsAllSteps();
  };

  bool Make(const SourceKind& kind, const char* argument);
  void StartIfRunning(const Entry& entry);

  const AgentLink& link_;
  const SourceRegistry registry_;
  AnyThreadWriter& callback_writer_;
  std::vector<Entry> entries_;
  std::set<std::string_view> lent_;
  std::optional<std::uint32_t> prepared_window_;
  std::optional<std::uint32_t> running_window_;
  bool has_seen_step_ = false;
  Drainer drainer_;  // Last, so that its thread ends before the sources do.
};

}  // namespace tfprof::collector

#endif  // TFPROF_COLLECTOR_CORE_RECORDING_SOURCE_SET_H_
