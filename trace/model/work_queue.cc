#include "trace/model/work_queue.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <numeric>

namespace tfprof::trace {
namespace {

// Work that nothing is ahead of starts well within this time of its launch.
constexpr std::int64_t kLongestLatencyNs = 1'000'000;

std::int64_t Median(std::vector<std::int64_t>& values) {
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

}  // namespace

WorkQueue::WorkQueue(std::span<const Step> steps,
                     std::span<const Aside> asides) {
  for (const Step& step : steps)
    bounds_.insert(bounds_.end(), {step.host.start_ns, step.host.end_ns});
  for (const Aside& aside : asides)
    bounds_.insert(bounds_.end(), {aside.host.start_ns, aside.host.end_ns});
  std::ranges::sort(bounds_);
  bounds_.erase(std::unique(bounds_.begin(), bounds_.end()), bounds_.end());
  done_ns_ = bounds_;
  started_ns_.assign(bounds_.size(), INT64_MAX);
}

std::size_t WorkQueue::BoundAfter(std::int64_t time_ns) const {
  return std::ranges::upper_bound(bounds_, time_ns) - bounds_.begin();
}

void WorkQueue::Add(Span launch, Span work, bool is_upload) {
  const std::size_t bound = BoundAfter(launch.start_ns);
  if (bound == 0) return AddEarlier(work);
  if (bound == bounds_.size()) return;
  done_ns_[bound] = std::max(done_ns_[bound], work.end_ns);
  started_ns_[bound] = std::min(started_ns_[bound], work.start_ns);
  if (is_upload) {
    if (bound == 1) first_uploads_ns_ += work.end_ns - work.start_ns;
  } else if (!first_ || work.start_ns < first_->start_ns) {
    first_ = {launch.end_ns, work.start_ns};
  }
}

void WorkQueue::AddEarlier(Span work) {
  earlier_end_ns_ =
      std::max(earlier_end_ns_.value_or(work.end_ns), work.end_ns);
}

// Work from before the window is often not recorded, and has to be inferred.
std::int64_t WorkQueue::EndOfEarlierWork(std::span<const Step> steps) const {
  const std::int64_t known_ns = earlier_end_ns_.value_or(bounds_.front());
  if (!first_ || steps.front().number <= 1) return known_ns;
  std::vector<std::int64_t> lags_ns;
  std::vector<std::int64_t> pauses_ns;
  for (const Step& step : steps.subspan(1)) {
    const std::size_t end = BoundAfter(step.host.end_ns) - 1;
    if (end == 0 || started_ns_[end] == INT64_MAX) continue;
    lags_ns.push_back(done_ns_[end] - step.host.end_ns);
    pauses_ns.push_back(
        std::max<std::int64_t>(started_ns_[end] - done_ns_[end - 1], 0));
  }
  const std::int64_t pause_ns = pauses_ns.empty() ? 0 : Median(pauses_ns);
  // Work that starts long after its launch has waited for other work. But where
  // the queue usually stands empty for longer, a thread has only woken late.
  if (const std::int64_t free_ns = first_->start_ns - first_uploads_ns_;
      free_ns - first_->launch_ns > std::max(kLongestLatencyNs, pause_ns))
    return std::max(known_ns, free_ns);
  if (earlier_end_ns_ || lags_ns.empty()) return known_ns;
  // The step before ended as long after its mark as the others do, and as long
  // before the next work. In a loop that waits for each step, that is at once.
  return std::min(known_ns + Median(lags_ns),
                  std::ranges::min(started_ns_) - pause_ns);
}

void WorkQueue::CarryEndsOn() {
  std::partial_sum(
      done_ns_.begin(), done_ns_.end(), done_ns_.begin(),
      [](std::int64_t a, std::int64_t b) { return std::max(a, b); });
}

void WorkQueue::Place(std::span<Step> steps, std::span<Aside> asides) {
  if (steps.empty()) return;
  CarryEndsOn();
  done_ns_.front() = std::max(done_ns_.front(), EndOfEarlierWork(steps));
  CarryEndsOn();
  const auto moved = [&](Span host) {
    return Span{done_ns_[BoundAfter(host.start_ns) - 1],
                done_ns_[BoundAfter(host.end_ns) - 1]};
  };
  for (Step& step : steps) step.time = moved(step.host);
  for (Aside& aside : asides) aside.time = moved(aside.host);
}

}  // namespace tfprof::trace
