#ifndef TFPROF_TRACE_MODEL_HOST_TRACE_H_
#define TFPROF_TRACE_MODEL_HOST_TRACE_H_

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "proto/layouts/pause_spacing.h"
#include "trace/model/event.h"
#include "trace/model/span.h"

namespace tfprof::trace {

// A thread of a rank, or one of its streams on a GPU.
struct Track {
  std::string name;
  std::optional<std::uint32_t> gpu;  // As the host numbers its GPUs.
  bool has_steps = false;
  // True for a thread of an input pipeline, whose ops are no compute.
  bool feeds_input = false;
  std::uint64_t kernels = 0;
  // True for another thread whose waits hold the steps up.
  bool runs_for_steps = false;
  // These describe its GPU, if the file does.
  std::string gpu_name;
  std::uint32_t gpu_multiprocessors = 0;
};

// One execution of `count` steps. With a count of 0, it stands for all the time
// of a rank that has marked no steps.
struct Step {
  std::uint64_t number = 0;
  std::uint32_t count = 1;
  // When the host ran the step.
  Span host;
  // When the step held the job up: until the GPU work that it launched was done
  // too, and from the end of the step before.
  Span time = host;
  PauseSpacing spacing = {};
};

// An evaluation or a checkpoint, in a step's span or between two.
struct Aside {
  AsideKind kind;
  // These are as in a Step.
  Span host;
  Span time = host;
};

// How much of `span` the asides take. They are in order, and do not overlap.
inline std::int64_t OverlapNs(Span span, std::span<const Aside> asides,
                              Span Aside::*which) {
  std::int64_t total_ns = 0;
  for (auto aside = std::ranges::partition_point(
           asides,
           [&](const Aside& each) {
             return (each.*which).end_ns <= span.start_ns;
           });
       aside != asides.end() && (*aside.*which).start_ns < span.end_ns;
       ++aside) {
    total_ns += std::min((*aside.*which).end_ns, span.end_ns) -
                std::max((*aside.*which).start_ns, span.start_ns);
  }
  return total_ns;
}

// The aside that holds the instant, or null.
inline const Aside* AsideAt(std::int64_t time_ns, std::span<const Aside> asides,
                            Span Aside::*which) {
  const auto aside = std::ranges::partition_point(
      asides,
      [&](const Aside& each) { return (each.*which).end_ns <= time_ns; });
  return aside != asides.end() && (*aside.*which).Holds(time_ns) ? &*aside
                                                                 : nullptr;
}

struct ThreadSample {
  std::int64_t time_ns;
  bool is_running;
};

struct RankOutline {
  std::uint32_t number = 0;
  std::uint64_t events = 0;
  std::vector<Track> tracks;
  std::vector<Step> steps;    // In order of time. Empty until they are linked.
  std::vector<Aside> asides;  // In order of time.
  std::vector<ThreadSample>
      thread_samples;  // Of the training thread, in order.
  // These stay packed until their rank's turn; see PythonSamples::Unpack.
  std::string python_samples;

  bool has_marks() const { return steps.front().count > 0; }
};

// Goes up as long as the work does.
using Progress = std::atomic<std::uint64_t>;

// Is told of each so many bytes that were read.
using OnProgress = std::function<void(std::uint64_t bytes)>;

// How much of an event a reader fills in. Less is much quicker.
enum class Depth : std::uint8_t { kOutline, kAnalysis, kStats };

// One host's events, which can be streamed as often as needed. Errors read well
// after the name of the trace's file.
class HostTrace {
 public:
  // Gets the index of the event's track. A track's events come in order of
  // their starts.
  using Visit = std::function<void(std::size_t track, const Event&)>;
  // The rank is empty for a counter of the whole host.
  using VisitCounter =
      std::function<void(std::optional<std::uint32_t> rank, const Event&)>;

  struct Description {
    std::string host;
    std::optional<std::int64_t> start_unix_ns;  // Times count from here.
    std::vector<RankOutline> ranks;
    std::vector<std::string> warnings;
    bool has_graph = false;
  };

  virtual ~HostTrace() = default;

  Description& description() { return description_; }

  virtual absl::Status ReadTrack(const RankOutline& rank, std::size_t track,
                                 Depth depth, const Visit& visit) = 0;
  virtual absl::Status ReadInOrderOfTime(const RankOutline& rank,
                                         const Visit& visit) = 0;
  virtual absl::Status ReadCounters(const VisitCounter& visit) = 0;

 private:
  Description description_;
};

}  // namespace tfprof::trace

#endif  // TFPROF_TRACE_MODEL_HOST_TRACE_H_
