// No event ties a run of one of XLA's programs to the call that has queued it.
// But a program's runs come in the order of its calls.

#ifndef TFPROF_TRACE_MODEL_XLA_PAIRING_H_
#define TFPROF_TRACE_MODEL_XLA_PAIRING_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "proto/batch.pb.h"
#include "trace/model/plausible.h"
#include "trace/model/span.h"

namespace tfprof::trace {

inline constexpr std::size_t kMostQueuedXlaRuns = 32;
// One more call can be waiting for room in the queue.
inline constexpr std::size_t kMostOpenXlaCalls = kMostQueuedXlaRuns + 1;

inline Span SpanOf(const wire::XlaSpan& span) {
  return {PlausibleWallNs(span.start_ns()), PlausibleWallNs(span.end_ns())};
}

struct PairedRun {
  std::size_t call;
  Span time;
};

// Sorts a program's calls. JAX records each twice, with one event in the other.
inline void KeepOutermost(std::vector<Span>& calls) {
  std::ranges::sort(calls, {}, &Span::start_ns);
  std::int64_t until_ns = INT64_MIN;
  std::erase_if(calls, [&](Span call) {
    if (call.start_ns < until_ns) return true;
    until_ns = call.end_ns;
    return false;
  });
}

// For a recording that has lost nothing, and has all calls that were queued at
// its start. At each of `awaited_ns` the queue was empty, so a run that was not
// recorded by then shifts no later one.
inline std::vector<PairedRun> PairFromTheStart(
    std::span<const Span> calls, std::vector<Span> runs,
    std::vector<std::int64_t> awaited_ns) {
  std::ranges::sort(runs, {}, &Span::start_ns);
  std::ranges::sort(awaited_ns);
  const auto begun_by = [&](std::int64_t time_ns) -> std::size_t {
    return std::ranges::upper_bound(calls, time_ns, {}, &Span::start_ns) -
           calls.begin();
  };
  std::vector<PairedRun> pairs;
  std::size_t next = 0;
  auto awaited = awaited_ns.begin();
  for (const Span run : runs) {
    for (; awaited != awaited_ns.end() && *awaited <= run.start_ns; ++awaited)
      next = std::max(next, begun_by(*awaited));
    const std::size_t begun = begun_by(run.start_ns);
    next = std::max(next, begun - std::min(begun, kMostOpenXlaCalls));
    if (next < begun) pairs.push_back({next++, run});
  }
  return pairs;
}

}  // namespace tfprof::trace

#endif  // TFPROF_TRACE_MODEL_XLA_PAIRING_H_
