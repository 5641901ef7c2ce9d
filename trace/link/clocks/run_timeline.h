#ifndef TFPROF_TRACE_LINK_CLOCKS_RUN_TIMELINE_H_
#define TFPROF_TRACE_LINK_CLOCKS_RUN_TIMELINE_H_

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "proto/journal.pb.h"
#include "proto/summary.pb.h"
#include "trace/link/clocks/clock_model.h"
#include "trace/link/clocks/time_map.h"
#include "trace/read/journal/host_index.h"

namespace tfprof::trace {

// The earliest events of some hosts, from which a run's times count.
struct RunOrigin {
  // By the reference host's raw clock, of the hosts whose clocks were measured.
  std::optional<std::int64_t> measured_raw_ns;
  std::int64_t wall_minus_raw_ns = 0;  // Of the reference host, at that time.
  std::optional<std::int64_t> unmeasured_wall_ns;

  // The origin for which the next two return these times.
  static RunOrigin At(std::int64_t raw_ns, std::int64_t unix_ns);

  // By the reference host's clocks. Without any events, the raw time is 0.
  std::int64_t raw_ns() const;
  std::int64_t unix_ns() const { return raw_ns() + wall_minus_raw_ns; }

  void Add(const RunOrigin& other);
};

// The one time axis of a run: the reference host's raw clock, counted from just
// before the earliest event of any host. A host whose clock could not be
// measured is placed by its wall clock.
class RunTimeline {
 public:
  RunTimeline(const wire::WindowInfo& info,
              const std::vector<wire::ClockSample>& samples);

  // The host's share of the origin.
  RunOrigin OriginOf(const HostIndex& host) const;

  // These need a host with at least one rank.
  std::map<std::uint32_t, TimeMap> TimeMaps(const HostIndex& host,
                                            const RunOrigin& origin) const;
  summary::Clock DescribeClock(const HostIndex& host) const;

 private:
  std::optional<HostClock> ClockOf(const HostIndex& host) const;

  const wire::ClockMethod method_;
  const ClockModel model_;
};

}  // namespace tfprof::trace

#endif  // TFPROF_TRACE_LINK_CLOCKS_RUN_TIMELINE_H_
