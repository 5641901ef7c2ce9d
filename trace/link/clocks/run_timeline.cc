#include "trace/link/clocks/run_timeline.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace tfprof::trace {
namespace {

constexpr std::int64_t kNever = std::numeric_limits<std::int64_t>::max();
// Times must not be negative, and the writer's padding starts ahead of a step.
constexpr std::int64_t kLeadNs = 1000;

const std::vector<ClockPair>& AnyPairs(const HostIndex& host) {
  return host.ranks.begin()->second.clock_pairs;
}

std::int64_t ReferenceRawNs(const HostClock& clock, const ClockPair& pair) {
  return pair.raw_ns - clock.At(pair.raw_ns).raw_offset_ns;
}

// To three decimals.
double PartsPerMillion(std::int64_t change_ns, std::int64_t over_ns) {
  return std::round(static_cast<double>(change_ns) /
                    static_cast<double>(over_ns) * 1e9) /
         1e3;
}

}  // namespace

RunOrigin RunOrigin::At(std::int64_t raw_ns, std::int64_t unix_ns) {
  return {raw_ns + kLeadNs, unix_ns - raw_ns};
}

std::int64_t RunOrigin::raw_ns() const {
  if (!unmeasured_wall_ns) return measured_raw_ns.value_or(kLeadNs) - kLeadNs;
  return std::min(measured_raw_ns.value_or(kNever),
                  *unmeasured_wall_ns - wall_minus_raw_ns) -
         kLeadNs;
}

void RunOrigin::Add(const RunOrigin& other) {
  if (other.measured_raw_ns.value_or(kNever) <
      measured_raw_ns.value_or(kNever)) {
    measured_raw_ns = other.measured_raw_ns;
    wall_minus_raw_ns = other.wall_minus_raw_ns;
  }
  if (other.unmeasured_wall_ns.value_or(kNever) <
      unmeasured_wall_ns.value_or(kNever))
    unmeasured_wall_ns = other.unmeasured_wall_ns;
}

RunTimeline::RunTimeline(const wire::WindowInfo& info,
                         const std::vector<wire::ClockSample>& samples)
    : method_(info.clock_method()), model_(info.reference_host(), samples) {}

RunOrigin RunTimeline::OriginOf(const HostIndex& host) const {
  RunOrigin origin;
  if (!host.HasSteps()) return origin;
  const std::optional<HostClock> clock = ClockOf(host);
  for (const auto& [number, rank] : host.ranks) {
    const std::int64_t wall_ns = rank.earliest_wall_ns;
    if (wall_ns == kNever) continue;
    if (!clock) {
      origin.Add({.unmeasured_wall_ns = wall_ns});
      continue;
    }
    const std::int64_t raw_ns =
        TimeMap(rank.clock_pairs, [&](const ClockPair& pair) {
          return ReferenceRawNs(*clock, pair);
        }).Convert(wall_ns);
    origin.Add({raw_ns,
                wall_ns - raw_ns -
                    clock->At(rank.clock_pairs.front().raw_ns).wall_offset_ns});
  }
  return origin;
}

std::map<std::uint32_t, TimeMap> RunTimeline::TimeMaps(
    const HostIndex& host, const RunOrigin& origin) const {
  const std::optional<HostClock> clock = ClockOf(host);
  const auto place = [&](const ClockPair& pair) {
    return clock ? ReferenceRawNs(*clock, pair) - origin.raw_ns()
                 : pair.wall_ns - origin.unix_ns();
  };
  std::map<std::uint32_t, TimeMap> maps;
  for (const auto& [number, rank] : host.ranks) {
    maps.try_emplace(number, rank.clock_pairs, place);
  }
  return maps;
}

summary::Clock RunTimeline::DescribeClock(const HostIndex& host) const {
  summary::Clock description;
  const std::optional<HostClock> clock = ClockOf(host);
  if (!clock) {
    description.set_method("none");
    return description;
  }
  if (clock->links.empty() && method_ == wire::LOCAL) {
    description.set_method("local");
  } else {
    const bool over_mpi =
        clock->links.empty() ? method_ == wire::MPI : clock->all_over_mpi;
    description.set_method(over_mpi ? "mpi" : "zmq");
  }

  std::int64_t bound_ns = 0;
  for (const auto& [number, rank] : host.ranks) {
    for (const ClockPair& pair : rank.clock_pairs) {
      bound_ns =
          std::max(bound_ns, clock->At(pair.raw_ns).error_ns + pair.error_ns);
    }
  }
  description.set_error_bound_ns(bound_ns);

  // At least a second, or rounding to nanoseconds would show in the drift.
  const Offset start = clock->At(AnyPairs(host).front().raw_ns);
  const Offset end = clock->At(
      std::max(AnyPairs(host).back().raw_ns, start.raw_ns + 1'000'000'000));
  const std::int64_t span_ns = end.raw_ns - start.raw_ns;
  description.set_offset_ns(start.wall_offset_ns);
  description.set_drift_ppm(
      PartsPerMillion(end.wall_offset_ns - start.wall_offset_ns, span_ns));
  description.set_monotonic_offset_ns(start.raw_offset_ns);
  description.set_monotonic_drift_ppm(
      PartsPerMillion(end.raw_offset_ns - start.raw_offset_ns, span_ns));
  // More than NTP slews by, so a wall clock jumped between two measurements.
  if (std::abs(description.drift_ppm() - description.monotonic_drift_ppm()) >
      1000) {
    description.set_drift_ppm(description.monotonic_drift_ppm());
  }
  return description;
}

std::optional<HostClock> RunTimeline::ClockOf(const HostIndex& host) const {
  return model_.ClockOf(host.name, AnyPairs(host).back().raw_ns);
}

}  // namespace tfprof::trace
