#include "trace/model/stored_outline.h"

#include <algorithm>
#include <cstdint>

#include "trace/model/plausible.h"

namespace tfprof::trace {
namespace {

constexpr std::int64_t kSampleUnitNs = 1000;

template <typename Part, typename Stored>
void StoreSpans(const Part& part, Stored& stored) {
  stored.set_host_start_ns(part.host.start_ns);
  stored.set_host_end_ns(part.host.end_ns);
  stored.set_start_ns(part.time.start_ns);
  stored.set_end_ns(part.time.end_ns);
}

Span After(Span before, std::int64_t start_ns, std::int64_t end_ns) {
  start_ns = std::max(before.end_ns, PlausibleFileNs(start_ns));
  return {start_ns, std::max(start_ns, PlausibleFileNs(end_ns))};
}

// `part` has the spans of the part before.
template <typename Stored, typename Part>
void ReadSpans(const Stored& stored, Part& part) {
  part.host = After(part.host, stored.host_start_ns(), stored.host_end_ns());
  part.time = After(part.time, stored.start_ns(), stored.end_ns());
}

}  // namespace

wire::RankOutline ToWire(const RankOutline& rank) {
  wire::RankOutline stored;
  stored.set_rank(rank.number);
  stored.set_events(rank.events);
  for (const Step& step : rank.steps) {
    wire::RankOutline::Step& added = *stored.add_steps();
    added.set_number(step.number);
    added.set_count(step.count);
    step.spacing.StoreIn(added);
    StoreSpans(step, added);
  }
  for (const Aside& aside : rank.asides) {
    wire::RankOutline::Aside& added = *stored.add_asides();
    added.set_kind(static_cast<std::uint32_t>(aside.kind));
    StoreSpans(aside, added);
  }
  std::int64_t before = 0;
  for (const ThreadSample& sample : rank.thread_samples) {
    const std::int64_t time = std::max(sample.time_ns / kSampleUnitNs, before);
    stored.add_thread_samples(2 * (time - before) +
                              (sample.is_running ? 1 : 0));
    before = time;
  }
  stored.set_python_samples(rank.python_samples);
  return stored;
}

RankOutline FromWire(const wire::RankOutline& stored) {
  RankOutline rank{stored.rank(), stored.events()};
  Step step;
  for (const wire::RankOutline::Step& each : stored.steps()) {
    step.number = std::min<std::uint64_t>(each.number(), INT64_MAX);
    step.count = each.count();
    step.spacing = PauseSpacing::From(each);
    ReadSpans(each, step);
    rank.steps.push_back(step);
  }
  Aside aside{};
  for (const wire::RankOutline::Aside& each : stored.asides()) {
    aside.kind = static_cast<AsideKind>(each.kind());
    ReadSpans(each, aside);
    rank.asides.push_back(aside);
  }
  std::int64_t time_ns = 0;
  for (const std::uint64_t sample : stored.thread_samples()) {
    const auto gap = static_cast<std::int64_t>(
        std::min<std::uint64_t>(sample / 2, std::uint64_t{1} << 40));
    time_ns = PlausibleFileNs(time_ns + gap * kSampleUnitNs);
    rank.thread_samples.push_back({time_ns, sample % 2 == 1});
  }
  rank.python_samples = stored.python_samples();
  return rank;
}

}  // namespace tfprof::trace
