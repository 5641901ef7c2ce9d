#ifndef TFPROF_TRACE_READ_RECORDS_XLA_SPANS_H_
#define TFPROF_TRACE_READ_RECORDS_XLA_SPANS_H_

#include <cstdint>
#include <deque>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "proto/batch.pb.h"
#include "trace/model/span.h"
#include "trace/read/records/annotation.h"

namespace tfprof::trace {

// Notes in a batch when XLA's programs were called and when they ran. The steps
// depend on that, and must be known before any event is placed.
class XlaSpans {
 public:
  // What the events of one type tell.
  struct Role {
    std::string program;
    // The index of the stat that numbers the run. A call has none.
    std::optional<std::size_t> run_stat;
    // True for the part of a call that queues its run.
    bool is_dispatch = false;
  };

  static std::optional<Role> RoleOf(const Annotation& annotation);

  void Add(const Role& role, const Annotation& annotation, std::uint64_t track,
           Span time, wire::Batch& batch);
  // A count of calls needs this. It is for a ring, which has events by their
  // ends, except that a chunk can be read ahead of an earlier one.
  void LeaveOutTracedCalls() { follows_dispatches_ = true; }
  // Must follow each batch.
  void Clear() { runs_.clear(); }

 private:
  static constexpr std::size_t kMostKnown = 4096;
  static constexpr std::size_t kMostLeftOut = 64;

  struct Call {
    std::string program;
    std::uint64_t track;
    Span time;
  };

  void AddDispatch(std::uint64_t track, std::int64_t start_ns,
                   wire::Batch& batch);
  bool HasQueuedNothing(const std::string& program, std::uint64_t track,
                        Span call);

  bool follows_dispatches_ = false;
  // When each thread's latest dispatch began.
  absl::flat_hash_map<std::uint64_t, std::int64_t> dispatched_ns_;
  // The programs that have had a dispatch in a call.
  absl::flat_hash_set<std::string> dispatched_programs_;
  // The latest calls without a dispatch, which may still come.
  std::deque<Call> left_out_;
  absl::flat_hash_map<std::uint64_t, wire::XlaSpan*> runs_;
};

}  // namespace tfprof::trace

#endif  // TFPROF_TRACE_READ_RECORDS_XLA_SPANS_H_
