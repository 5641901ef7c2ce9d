#ifndef TFPROF_TRACE_LINK_LAUNCHES_STEP_LINKER_H_
#define TFPROF_TRACE_LINK_LAUNCHES_STEP_LINKER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "trace/link/launches/launch_joiner.h"
#include "trace/model/host_trace.h"
#include "trace/model/work_queue.h"

namespace tfprof::trace {

// Sorts marks by time, and gives them rising numbers and times that do not
// overlap. A script's own marks can nest, and can count anew in each epoch.
std::vector<Step> InSequence(std::vector<Step> marks);

// Finds the step of a rank's events, and when each step's GPU work is done.
class StepLinker {
 public:
  // The marks are in order of time.
  explicit StepLinker(std::vector<Step> marks, std::vector<Aside> asides = {})
      : steps_(std::move(marks)), asides_(std::move(asides)) {}

  const std::vector<Step>& marks() const { return steps_; }
  // Adds later marks, and replaces the asides. No work may have been added.
  void Extend(const std::vector<Step>& marks, std::vector<Aside> asides) {
    steps_.insert(steps_.end(), marks.begin(), marks.end());
    asides_ = std::move(asides);
  }

  // Returns the step that the host was in, or null. It is quickest for a time
  // in the same step as the previous call's.
  const Step* StepAt(std::int64_t time_ns) {
    if (!asides_.empty() && AsideAt(time_ns, asides_, &Aside::host) != nullptr)
      return nullptr;
    if (latest_ >= steps_.size() || !steps_[latest_].host.Holds(time_ns))
        [[unlikely]]
      return Seek(time_ns);
    return &steps_[latest_];
  }

  // Returns the step that launched the work, or null.
  const Step* AddWork(const Launch& launch, Span time, Kind kind);
  bool IsOfAside(const Launch& launch) const;

  // Sets the rank's steps and asides. Without marks, it gets one step that
  // lasts for `all` events.
  void Finish(Span all, RankOutline& rank) &&;

 private:
  const Step* Seek(std::int64_t time_ns);

  std::vector<Step> steps_;
  std::vector<Aside> asides_;
  std::optional<WorkQueue> queue_;  // Once there is work.
  std::size_t latest_ = 0;
};

}  // namespace tfprof::trace

#endif  // TFPROF_TRACE_LINK_LAUNCHES_STEP_LINKER_H_
