// All that a host's journal holds apart from the events themselves.

#ifndef TFPROF_AGGREGATOR_JOURNAL_HOST_INDEX_H_
#define TFPROF_AGGREGATOR_JOURNAL_HOST_INDEX_H_

#include <cstdint>
#include <limits>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/clocks.h"
#include "base/files.h"
#include "proto/ring_layout.h"

namespace tfprof::aggregator {

struct RankIndex {
  std::string framework;
  std::string capture_path;
  std::vector<ring::StepBody> steps;   // In order.
  std::vector<ClockPair> clock_pairs;  // In order, and never empty.
  std::map<std::uint64_t, std::string> track_names;
  std::int64_t earliest_wall_ns = std::numeric_limits<std::int64_t>::max();
  std::uint64_t events = 0;  // Not counting steps.
  std::uint64_t lost_ring_full = 0;
  std::uint64_t lost_unpaired = 0;
  std::set<std::string> gaps;
  bool closed = false;
};

struct HostIndex {
  Path journal;
  std::string name;
  std::map<std::uint32_t, RankIndex> ranks;

  bool HasSteps() const;
};

absl::StatusOr<HostIndex> IndexHost(const Path& journal);

}  // namespace tfprof::aggregator

#endif  // TFPROF_AGGREGATOR_JOURNAL_HOST_INDEX_H_
