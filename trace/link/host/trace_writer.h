#ifndef TFPROF_TRACE_LINK_HOST_TRACE_WRITER_H_
#define TFPROF_TRACE_LINK_HOST_TRACE_WRITER_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "proto/batch.pb.h"
#include "trace/link/launches/op_table.h"
#include "trace/model/host_trace.h"

namespace tfprof::trace {

// An event on the run's time axis.
struct LinkedEvent {
  std::uint32_t track;  // An index in the host's HostTracks.
  Kind kind;
  Span time;
  // The step that the event is in, or that launched it. Null between steps.
  const Step* step;
};

// An event's type, as an index in its block, and its numbers.
struct EventData {
  std::uint32_t type;
  std::span<const std::uint64_t> values;
};

// Takes a host's linked events, in no order of time.
class TraceWriter {
 public:
  virtual ~TraceWriter() = default;

  // What the events so far take in the output.
  virtual std::uint64_t bytes() const = 0;

  // A step's mark comes ahead of its events.
  virtual absl::Status AddMark(std::uint32_t track, const Step& mark) = 0;
  // The rank is empty for a counter of the whole host.
  virtual absl::Status AddCounter(std::optional<std::uint32_t> rank,
                                  absl::string_view name,
                                  absl::string_view unit, std::int64_t time_ns,
                                  double value) = 0;

  // The data that follows is of this block, which lasts until the next call.
  virtual void StartBlock(std::uint32_t rank,
                          const wire::EventBlock& block) = 0;
  virtual absl::Status AddHostEvent(const LinkedEvent& event,
                                    EventData data) = 0;

  // The launch of GPU work is known only after the last block. Until then, the
  // linker keeps the bytes that the writer has made of the work.
  virtual absl::string_view EncodeWork(std::uint32_t track, Span time,
                                       EventData data) = 0;
  // XLA's, which are whole after the last block.
  virtual std::vector<absl::string_view> ProgramsOf(
      std::uint32_t rank) const = 0;
  // `op` is null if the launch has none, and otherwise lasts for all calls.
  virtual absl::Status AddWork(const LinkedEvent& event, const Op* op,
                               absl::string_view encoded) = 0;
};

}  // namespace tfprof::trace

#endif  // TFPROF_TRACE_LINK_HOST_TRACE_WRITER_H_
