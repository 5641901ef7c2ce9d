#include "trace/read/counters/counters.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <ctime>
#include <map>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/files/files.h"
#include "base/os/clocks.h"
#include "base/process/process_table.h"
#include "trace/model/event.h"
#include "trace/read/counters/infiniband.h"
#include "trace/read/counters/network_devices.h"

namespace tfprof::trace {
namespace {

using wire::UsageSample;

// Empty if the text has too few.
absl::string_view WordAt(absl::string_view text, std::size_t word) {
  const auto is_gap = [](char c) { return c == ' ' || c == ':' || c == '\n'; };
  for (const char* end = text.begin();;) {
    const char* const start = std::find_if_not(end, text.end(), is_gap);
    end = std::find_if(start, text.end(), is_gap);
    if (word-- == 0) return {start, static_cast<std::size_t>(end - start)};
  }
}

std::uint64_t NumberAt(absl::string_view text, std::size_t word) {
  std::uint64_t number = 0;
  return absl::SimpleAtoi(WordAt(text, word), &number) ? number : 0;
}

// Only the worker's loop asks.
InfinibandPorts& HostsPorts() {
  static auto* const kPorts = new InfinibandPorts("/sys/class/infiniband");
  return *kPorts;
}

// The answer is kept, so that the sum cannot jump. Only the worker's loop asks.
bool IsWayOut(const std::string& interface) {
  static auto* const kKnown = new std::map<std::string, bool>{{"lo", false}};
  const auto [known, is_new] = kKnown->emplace(interface, false);
  if (is_new) known->second = !IsCountedElsewhere("/sys/class/net", interface);
  return known->second;
}

// Reads each source once for a sample, as several counters share one.
struct Sources {
  explicit Sources(pid_t process)
      : pid(process),
        io(ReadProcFile(pid, "io")),
        schedule(ReadProcFile(pid, "schedstat")),
        interfaces(ReadProcFile(pid, "net/dev")),
        ports(HostsPorts().Read()) {}

  std::uint64_t CpuNs() const {
    clockid_t clock = 0;
    return clock_getcpuclockid(pid, &clock) == 0 ? ReadClockNs(clock) : 0;
  }

  std::uint64_t ResidentBytes() const {
    return NumberAt(ReadProcFile(pid, "statm"), 1) * sysconf(_SC_PAGESIZE);
  }

  std::uint64_t InterfaceBytes(std::size_t column) const {
    std::uint64_t bytes = 0;
    for (const absl::string_view line : absl::StrSplit(interfaces, '\n')) {
      const absl::string_view name = WordAt(line, 0);
      if (!name.empty() && IsWayOut(std::string(name)) &&
          !(HostsPorts().count_ip_traffic() && absl::StartsWith(name, "ib")))
        bytes += NumberAt(line, column);
    }
    return bytes;
  }

  pid_t pid;
  // The bytes of read and write calls, which alone show a network file system.
  std::string io;
  // The main thread's nanoseconds on a core, and in the queue for one.
  std::string schedule;
  std::string interfaces;
  InfinibandPorts::Totals ports;
};

struct Counter {
  const char* name;
  const char* unit;
  std::uint64_t (*read)(const Sources&);
  double scale;  // Of the amount, or of its change in a nanosecond.
  bool is_rate = true;
  bool is_of_host = false;
  bool is_left_out_if_zero = false;
};

constexpr const char* kShareOfTime = "% of the time";

// Journals store the values in this order, so a new counter goes at the end.
constexpr auto kCounters = std::to_array<Counter>({
    {"CPU", "% of a core", [](const Sources& in) { return in.CpuNs(); }, 100},
    {kResidentMemory, kMegabytes,
     [](const Sources& in) { return in.ResidentBytes(); }, 1e-6, false},
    {"reads", "MB/s", [](const Sources& in) { return NumberAt(in.io, 1); },
     1e3},
    {"writes", "MB/s", [](const Sources& in) { return NumberAt(in.io, 3); },
     1e3},
    {"network received", "MB/s",
     [](const Sources& in) {
       return in.InterfaceBytes(1) + in.ports.received_bytes;
     },
     1e3, true, true},
    {"network sent", "MB/s",
     [](const Sources& in) {
       return in.InterfaceBytes(9) + in.ports.sent_bytes;
     },
     1e3, true, true},
    {"InfiniBand received", "MB/s",
     [](const Sources& in) { return in.ports.received_bytes; }, 1e3, true, true,
     true},
    {"InfiniBand sent", "MB/s",
     [](const Sources& in) { return in.ports.sent_bytes; }, 1e3, true, true,
     true},
    {"InfiniBand waits to send", "ticks/s",
     [](const Sources& in) { return in.ports.wait_ticks; }, 1e9, true, true,
     true},
    {kMainThreadRuns, kShareOfTime,
     [](const Sources& in) { return NumberAt(in.schedule, 0); }, 100},
    {kMainThreadWaits, kShareOfTime,
     [](const Sources& in) { return NumberAt(in.schedule, 1); }, 100},
});

// Another process's CPU time advances only with the scheduler's tick.
constexpr std::int64_t kShortestIntervalNs = 50'000'000;

// Keeps those of the process's samples that are at least that far apart, and
// the first and the last.
std::vector<const UsageSample*> Spaced(
    const std::vector<UsageSample>& samples) {
  std::vector<const UsageSample*> all;
  for (const UsageSample& sample : samples) {
    if (sample.gpu_uuid().empty()) all.push_back(&sample);
  }
  std::vector<const UsageSample*> spaced;
  for (const UsageSample* sample : all) {
    if (spaced.empty() ||
        (sample->wall_ns() - spaced.back()->wall_ns() >= kShortestIntervalNs &&
         all.back()->wall_ns() - sample->wall_ns() >= kShortestIntervalNs)) {
      spaced.push_back(sample);
    }
  }
  if (all.size() > 1) spaced.push_back(all.back());
  return spaced;
}

double Rounded(double value) { return std::round(value * 1000) / 1000; }

// Linux counts a wait for a core only when it is over. So what exceeds the
// interval in which it was counted belongs to the intervals before that.
void MoveExcessBack(std::vector<Curve::Point>& points) {
  constexpr double kWhole = 100;
  double excess = 0;
  for (std::size_t i = points.size() - 1; i-- > 0;) {
    const auto interval_ns = static_cast<double>(
        std::max<std::int64_t>(points[i + 1].wall_ns - points[i].wall_ns, 1));
    const double share = points[i].value + excess / interval_ns;
    excess = std::max(share - kWhole, 0.0) * interval_ns;
    points[i].value = Rounded(std::min(share, kWhole));
  }
  points.back().value = points[points.size() - 2].value;
}

double ValueOf(int index, const UsageSample& start, const UsageSample& end) {
  const Counter& counter = kCounters[index];
  const auto before = static_cast<double>(start.values(index));
  const auto after = static_cast<double>(end.values(index));
  const auto interval_ns = static_cast<double>(
      std::max<std::int64_t>(end.wall_ns() - start.wall_ns(), 1));
  // A count starts again with a rank's next process.
  const double value =
      counter.is_rate ? std::max(after - before, 0.0) / interval_ns : after;
  return Rounded(value * counter.scale);
}

}  // namespace

std::optional<UsageSample> SampleCounters(pid_t pid) {
  UsageSample sample;
  sample.set_wall_ns(WallNs());
  const Sources sources(pid);
  for (const Counter& counter : kCounters)
    sample.add_values(counter.read(sources));
  // A process that still has memory was there for all of the above.
  if (sources.ResidentBytes() == 0) return std::nullopt;
  return sample;
}

std::vector<Curve> CurvesOf(const std::vector<UsageSample>& samples) {
  const std::vector<const UsageSample*> spaced = Spaced(samples);
  // The journal of an earlier release lacks the newer counters.
  int count = kCounters.size();
  for (const UsageSample* sample : spaced)
    count = std::min(count, sample->values_size());
  std::vector<Curve> curves;
  for (int index = 0; index < count; ++index) {
    const Counter& counter = kCounters[index];
    if (spaced.size() < (counter.is_rate ? 2U : 1U)) continue;
    Curve& curve = curves.emplace_back(
        Curve{counter.name, counter.unit, counter.is_of_host});
    for (std::size_t i = 0; i < spaced.size(); ++i) {
      // The last point repeats the rate, so that the graph reaches the end.
      const std::size_t end =
          counter.is_rate ? std::min(i + 1, spaced.size() - 1) : i;
      curve.points.push_back(
          {spaced[i]->wall_ns(),
           ValueOf(index, *spaced[counter.is_rate ? end - 1 : end],
                   *spaced[end])});
    }
    if (curve.unit == kShareOfTime) MoveExcessBack(curve.points);
    if (counter.is_left_out_if_zero && IsAlwaysZero(curve)) curves.pop_back();
  }
  return curves;
}

bool IsAlwaysZero(const Curve& curve) {
  return std::ranges::all_of(
      curve.points, [](const Curve::Point& point) { return point.value == 0; });
}

}  // namespace tfprof::trace
