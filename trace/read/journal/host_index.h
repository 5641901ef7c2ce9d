// All that a host's journal holds apart from the events themselves.

#ifndef TFPROF_TRACE_READ_JOURNAL_HOST_INDEX_H_
#define TFPROF_TRACE_READ_JOURNAL_HOST_INDEX_H_

#include <algorithm>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/files/files.h"
#include "base/files/journal_file.h"
#include "base/os/clocks.h"
#include "proto/journal.pb.h"
#include "proto/layouts/ring_layout.h"
#include "trace/model/host_trace.h"
#include "trace/read/journal/step_numbers.h"

namespace tfprof::trace {

// It is empty until a number is added.
struct NumberRange {
  std::uint64_t first = std::numeric_limits<std::uint64_t>::max();
  std::uint64_t last = 0;

  bool empty() const { return first > last; }
  void Add(std::uint64_t number) {
    *this = {std::min(first, number), std::max(last, number)};
  }
  bool Overlaps(NumberRange other) const {
    return std::max(first, other.first) <= std::min(last, other.last);
  }
};

// One batch in a journal. Its fields are those of wire::Batch.
struct BatchEntry {
  std::size_t journal;  // An index.
  std::uint64_t offset;
  std::int64_t earliest_ns;
  std::int64_t latest_ns;
  std::int64_t sent_ns;  // About, in wall time.
  std::uint64_t first_correlation;
  std::uint64_t last_correlation;
  std::uint32_t event_count;
  wire::Losses losses;
  std::int64_t first_sample_ns = 0;
  // The numbers of the steps that it marks, and of those whose ends it moves.
  NumberRange marked_steps;
  NumberRange moved_steps;
};

// What a part of a window takes whole from a rank's index.
struct RankTraits {
  std::string framework;
  std::string capture_path;
  std::string step_source;
  std::string layer_scopes;
  std::uint32_t world_size = 0;
  std::uint32_t task = 0;
  // From the window's opening to its end, with a count of 0.
  std::optional<ring::StepBody> whole_window;
  std::map<std::uint64_t, wire::HloModule> hlo_modules;  // By program.
  std::vector<ClockPair> clock_pairs;  // In order, and never empty.
  std::map<std::uint64_t, std::string> track_names;  // Not of streams.
  std::map<std::uint64_t, wire::Thread> threads;     // By id.
  // The GPU's ordinal and the stream's id.
  std::set<std::pair<std::uint32_t, std::uint32_t>> streams;
  std::map<std::uint32_t, wire::Gpu> gpus;  // By ordinal.
  std::int64_t earliest_wall_ns = std::numeric_limits<std::int64_t>::max();
  // The wall time in which its events start, if it is a part of a window.
  std::int64_t from_ns = std::numeric_limits<std::int64_t>::min();
  std::int64_t until_ns = std::numeric_limits<std::int64_t>::max();
  std::uint64_t produced = 0;  // In the whole window, with steps and losses.
  std::vector<std::int64_t> wall_clock_jumps_ns;
  std::set<std::string> gaps;
  bool closed = false;
};

struct RankIndex : RankTraits {
  std::vector<wire::UsageSample> usage;
  std::vector<ring::StepBody> steps;         // In order.
  std::vector<Aside> asides;                 // In order, and in wall time.
  std::vector<ThreadSample> thread_samples;  // The same.
  std::vector<BatchEntry> batches;           // Each once.

  bool Covers(std::int64_t wall_ns) const {
    return wall_ns >= from_ns && wall_ns < until_ns;
  }
  // These two sum up the batches that the rank covers. Steps are no events
  // here.
  std::uint64_t Events() const;
  wire::Losses Lost() const;
};

struct HostIndex {
  std::vector<Path> journals;
  std::string name;
  std::map<std::uint32_t, RankIndex> ranks;

  bool HasSteps() const;
};

// The steps that start with `first_step` to `last_step`, and the batches that
// they need. Parts that adjoin share out each rank's events exactly.
struct WindowPart {
  std::uint64_t first_step = 0;
  std::uint64_t last_step = std::numeric_limits<std::uint64_t>::max();
  // Gives each rank its `whole_window` as its only step, with the number 1.
  bool marks_whole_window = false;

  bool operator==(const WindowPart&) const = default;
};

// One pass over a host's journals, from which the index of any part follows.
// The steps stay in the journals until a part needs them, so it is small.
class HostCatalog {
 public:
  static absl::StatusOr<HostCatalog> Read(const std::vector<Path>& journals,
                                          const wire::WindowInfo& window);

  absl::StatusOr<HostIndex> IndexOf(const WindowPart& part) const;
  // Is much quicker, but tells only which ranks the part has, and when each
  // starts.
  absl::StatusOr<HostIndex> OpeningOf(const WindowPart& part) const {
    return Load(part, part.first_step);
  }

  const StepNumbers& step_numbers() const { return step_numbers_; }
  // About what the host's events take in an XSpace file.
  std::uint64_t file_bytes() const { return file_bytes_; }
  // About what this object takes.
  std::size_t MemoryBytes() const;

 private:
  // Leaves out the samples, asides and batches.
  absl::StatusOr<HostIndex> Load(const WindowPart& part,
                                 std::uint64_t last_needed) const;
  absl::StatusOr<std::vector<ring::StepBody>> StepsAround(
      std::uint32_t rank, NumberRange numbers) const;

  HostIndex whole_;  // Without steps.
  // By rank, where the journal's steps have been moved or cut.
  std::map<std::uint32_t, std::vector<ring::StepBody>> changed_steps_;
  StepNumbers step_numbers_;
  std::uint64_t file_bytes_ = 0;
};

// Reads a host's batches, by the places that its index gives.
class BatchReader {
 public:
  explicit BatchReader(const HostIndex& host) : host_(host) {}

  absl::Status Read(std::size_t journal, std::uint64_t offset);
  const wire::Batch& batch() const { return record_.batch(); }
  // False if the payload is cut off, as it is while it is being written.
  bool is_whole() const { return reader_->is_whole(); }
  absl::StatusOr<std::string> ReadPayload() const {
    return reader_->ReadPayload();
  }

 private:
  const HostIndex& host_;
  std::size_t journal_ = 0;
  std::optional<JournalReader> reader_;
  wire::JournalRecord record_;
};

}  // namespace tfprof::trace

#endif  // TFPROF_TRACE_READ_JOURNAL_HOST_INDEX_H_
