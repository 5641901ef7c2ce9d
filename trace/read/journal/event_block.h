#ifndef TFPROF_TRACE_READ_JOURNAL_EVENT_BLOCK_H_
#define TFPROF_TRACE_READ_JOURNAL_EVENT_BLOCK_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "proto/batch.pb.h"
#include "trace/model/event.h"
#include "trace/model/span.h"

namespace tfprof::trace {

// One of a batch's events. `type` and `track` are indexes in its block and its
// batch.
struct BlockEvent {
  std::uint32_t type;
  std::uint32_t track;
  Span wall;
  // One for each of the type's stats that is not text.
  std::span<const std::uint64_t> values;
};

// Decodes the events of one batch after another.
class BlockReader {
 public:
  // Returns false unless all indexes are in range, and each event has the stats
  // and the kind of track that its kind needs.
  bool Start(const wire::Batch& batch, const std::string& payload);

  // Each type has a meaning, also in a journal of release 0.1.
  const wire::EventBlock& block() const { return block_; }

  // The latest wall time of any of the block's events and Python samples.
  std::int64_t LatestNs() const;

  // Returns false after the last event.
  bool Next(BlockEvent& event) {
    if (next_ == block_.type_size()) return false;
    std::vector<std::uint64_t>& values = latest_values_[block_.type(next_)];
    for (std::uint64_t& value : values)
      value += block_.value_delta(next_value_++);
    end_ns_ += block_.end_delta_ns(next_);
    event = {block_.type(next_),
             block_.track(next_),
             {static_cast<std::int64_t>(end_ns_ - block_.duration_ns(next_)),
              static_cast<std::int64_t>(end_ns_)},
             values};
    ++next_;
    return true;
  }

 private:
  wire::EventBlock block_;
  std::vector<std::vector<std::uint64_t>> latest_values_;  // By type.
  int next_ = 0;
  int next_value_ = 0;
  std::uint64_t end_ns_ = 0;
};

}  // namespace tfprof::trace

#endif  // TFPROF_TRACE_READ_JOURNAL_EVENT_BLOCK_H_
