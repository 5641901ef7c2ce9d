#include "trace/read/journal/stored_steps.h"

#include <algorithm>
#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "base/status_macros.h"
#include "trace/model/plausible.h"

namespace tfprof::trace {
namespace {

// By the number of each step that ends later than its mark says.
using LaterEnds = absl::flat_hash_map<std::uint64_t, std::int64_t>;

// Widens the range to the nearest batch that lies wholly outside it, each way.
NumberRange WithNeighbours(const RankIndex& rank, NumberRange numbers) {
  NumberRange earlier;
  NumberRange later;
  for (const BatchEntry& batch : rank.batches) {
    const NumberRange& marked = batch.marked_steps;
    if (marked.empty()) continue;
    if (marked.last < numbers.first) earlier.Add(marked.last);
    if (marked.first > numbers.last) later.Add(marked.first);
  }
  return {earlier.empty() ? 0 : earlier.last,
          later.empty() ? UINT64_MAX : later.first};
}

void ApplyLaterEnds(LaterEnds ends, std::vector<ring::StepBody>& steps) {
  std::int64_t held_until_ns = 0;
  for (ring::StepBody& step : steps) {
    step.start_ns =
        std::max(step.start_ns, std::min(held_until_ns, step.end_ns));
    const auto later = ends.extract(step.first);
    held_until_ns = later ? later.mapped() : 0;
    step.end_ns = std::max(step.end_ns, held_until_ns);
  }
}

}  // namespace

ring::StepBody FromWire(const wire::Step& step) {
  return {step.first(),
          step.count(),
          PlausibleWallNs(step.start_ns()),
          PlausibleWallNs(step.end_ns()),
          step.thread_hash(),
          step.thread_id(),
          step.trainer_step(),
          PauseSpacing::From(step)};
}

absl::StatusOr<std::vector<ring::StepBody>> ReadStepsAround(
    const HostIndex& host, const RankIndex& rank, NumberRange numbers) {
  const NumberRange needed = WithNeighbours(rank, numbers);
  std::vector<ring::StepBody> steps;
  LaterEnds ends;
  BatchReader reader(host);
  for (const BatchEntry& entry : rank.batches) {
    if (!entry.marked_steps.Overlaps(needed) &&
        !entry.moved_steps.Overlaps(needed))
      continue;
    TFPROF_RETURN_IF_ERROR(reader.Read(entry.journal, entry.offset));
    for (const wire::Step& step : reader.batch().steps()) {
      if (step.count() > 0 && needed.Overlaps({step.first(), step.first()}))
        steps.push_back(FromWire(step));
    }
    for (const auto& [first, end_ns] : reader.batch().later_step_ends())
      ends[first] = std::max(ends[first], PlausibleWallNs(end_ns));
  }
  if (!std::ranges::is_sorted(steps, {}, &ring::StepBody::first))
    std::ranges::stable_sort(steps, {}, &ring::StepBody::first);
  ApplyLaterEnds(std::move(ends), steps);
  return steps;
}

}  // namespace tfprof::trace
