#ifndef TFPROF_COLLECTOR_CORE_RECORDING_SOURCE_H_
#define TFPROF_COLLECTOR_CORE_RECORDING_SOURCE_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "collector/core/output/agent_link.h"
#include "collector/core/output/ring_writer.h"

namespace tfprof::collector {

// Something in the process that records events, such as a framework. It either
// writes them as they happen, through AnyThreadWriter, or keeps them for Drain.
class Source {
 public:
  virtual ~Source() = default;

  // The session makes the calls from here to Release, between steps.
  // `window` opens after the next execution.
  virtual void Prepare(std::uint32_t /*window*/) {}
  // Returns false if another profiler is using the recorder.
  virtual bool Start(std::uint32_t window) = 0;
  // Undoes Prepare and Start, and does nothing without either. If the Drainer
  // gives up, its thread makes this call too.
  virtual void Stop() = 0;
  // The calling thread has just written `step` for `window`.
  virtual void OnStepMarked(std::uint32_t /*window*/,
                            const ring::StepBody& /*step*/) {}
  // Called for every step, so it must cost next to nothing outside windows.
  // Returns whether BetweenSteps has work to do.
  virtual bool OnStepEnd() { return false; }
  // If false, OnStepEnd is only called for the first step, and while the source
  // runs. A step leaves the caches cold, so even an empty call takes its time.
  virtual bool FollowsAllSteps() const { return true; }
  // May wait for the GPU, as the GIL is not held.
  virtual void BetweenSteps() {}
  // Follows Stop when the script waits for its profile. Waits, for a bounded
  // time, for events that are still on their way.
  virtual void AwaitEvents() {}
  // Follows Stop when the process ends, or another profiler is about to start.
  // Waits, for a bounded time, until the source holds nothing that they need.
  virtual void Release() {}

  // The Drainer's thread makes these three calls.
  // Whether the source's events pile up in memory until Drain takes them.
  virtual bool KeepsEvents() const { return false; }
  // Writes what was recorded, including all from before the latest Stop.
  virtual void Drain(RingWriter& /*writer*/) {}
  // Asked after a Drain that followed Stop. False while events are to come.
  virtual bool IsDoneWith(std::uint32_t /*window*/) { return true; }
};

// A source that has nothing to do for the steps outside windows.
class WindowSource : public Source {
 public:
  bool FollowsAllSteps() const final { return false; }
};

// One line of collector/sources/registry.cc.
struct SourceKind {
  // A source that needs a framework is made on request, by SourceSet::Add.
  enum When { kOnAttach, kOnRequest };

  std::string_view name;
  When when;
  // Returns null if the source is unwanted or cannot work in this process.
  std::unique_ptr<Source> (*make)(const AgentLink& link, const char* argument);
  void (*forget_in_forked_child)() = nullptr;
};
using SourceRegistry = std::span<const SourceKind>;

}  // namespace tfprof::collector

#endif  // TFPROF_COLLECTOR_CORE_RECORDING_SOURCE_H_
