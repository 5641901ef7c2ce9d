#include "node_agent/look_back/recent_batches.h"

#include <algorithm>
#include <utility>

#include "trace/model/xla_pairing.h"

namespace tfprof::agent {
namespace {

// The time from a slow step on another rank until this agent gets the order,
// with room to spare.
constexpr Millis kLongestNotice(5000);
constexpr std::size_t kMaxThreads = 4096;
// The steps whose work is done can be as far back as XLA's queue is long.
// After a loss of events, only a call that found the queue empty tells
// whose work is whose.
constexpr std::uint64_t kStepsForXlasQueue = 2 * trace::kMostQueuedXlaRuns;

}  // namespace

void RecentBatches::Add(wire::Batch batch, std::string payload, Millis now) {
  ForgetEarlierCount(batch);
  for (const wire::Step& step : batch.steps()) {
    if (step.count() == 0) continue;
    if (first_step_ == 0) first_step_ = step.first();
    latest_step_ = std::max(latest_step_, step.first() + step.count() - 1);
  }
  if (!batch.xla_runs().empty()) spare_steps_ = kStepsForXlasQueue;
  has_xla_ |= !batch.xla_calls().empty() || !batch.xla_runs().empty();
  KeepFacts(batch);
  payload.shrink_to_fit();
  bytes_ += entries_
                .emplace_back(Entry{batch.SerializeAsString(),
                                    std::move(payload), latest_step_, now})
                .bytes();
  Evict(now);
}

wire::StepRange RecentBatches::kept() const {
  wire::StepRange range;
  if (first_step_ > latest_step_) return range;
  range.set_first(first_step_);
  range.set_last(latest_step_);
  return range;
}

void RecentBatches::Replay(std::uint64_t first_step, const Sink& sink) const {
  XlaBacklog backlog = backlog_;
  for (const Entry& entry : entries_) {
    // A batch holds the start of the step after its latest, and its mark can be
    // read a moment before the events of that step.
    if (entry.latest_step + spare_steps_ < first_step) {
      AddTo(backlog, entry);
    } else if (wire::Batch batch; batch.ParseFromString(entry.batch)) {
      sink(std::move(batch), entry.payload);
    }
  }
  for (wire::Batch& batch : backlog.Describe()) {
    batch.MergeFrom(description_);
    batch.clear_layer_scopes();
    sink(std::move(batch), "");
  }
  wire::Batch last = description_;
  for (const auto& [id, thread] : threads_) *last.add_threads() = thread;
  for (const auto& [ordinal, gpu] : gpus_) *last.add_gpus() = gpu;
  last.mutable_gaps()->Add(gaps_.begin(), gaps_.end());
  last.set_closes_window(true);
  sink(std::move(last), "");
}

void RecentBatches::ForgetEarlierCount(wire::Batch& batch) {
  std::uint64_t previous = latest_step_;
  for (int i = 0; i < batch.steps_size(); ++i) {
    const wire::Step& step = batch.steps(i);
    if (step.count() == 0 ||
        std::exchange(previous, step.first()) < step.first())
      continue;
    batch.mutable_steps()->DeleteSubrange(0, std::exchange(i, 0));
    while (!entries_.empty()) DropOldest();
    first_step_ = latest_step_ = 0;
  }
}

void RecentBatches::KeepFacts(wire::Batch& batch) {
  for (const wire::Thread& thread : batch.threads()) {
    // Threads only name lines, so some may go. The lowest ids belong to the
    // threads that last.
    threads_[thread.id()] = thread;
    if (threads_.size() > kMaxThreads)
      threads_.erase(std::prev(threads_.end()));
  }
  for (const wire::Gpu& gpu : batch.gpus()) gpus_[gpu.ordinal()] = gpu;
  gaps_.insert(batch.gaps().begin(), batch.gaps().end());
  is_closed_ |= batch.closes_window();
  batch.clear_closes_window();
  description_.set_rank(batch.rank());
  description_.set_world_size(batch.world_size());
  description_.set_framework(batch.framework());
  description_.set_capture_path(batch.capture_path());
  description_.set_step_source(batch.step_source());
  if (!batch.layer_scopes().empty())
    description_.set_layer_scopes(
        std::exchange(*batch.mutable_layer_scopes(), {}));
}

void RecentBatches::Evict(Millis now) {
  const auto recent =
      std::ranges::partition_point(entries_, [&](const Entry& entry) {
        return now - entry.added_at > kLongestNotice;
      });
  const std::uint64_t settled_step = is_awaited_ || recent == entries_.begin()
                                         ? 0
                                         : std::prev(recent)->latest_step;
  while (
      entries_.size() > 1 &&
      (bytes_ > max_bytes_ ||
       entries_.front().latest_step + steps_ + spare_steps_ < settled_step)) {
    first_step_ = entries_.front().latest_step + 2;
    DropOldest();
  }
}

void RecentBatches::DropOldest() {
  AddTo(backlog_, entries_.front());
  bytes_ -= entries_.front().bytes();
  entries_.pop_front();
}

void RecentBatches::AddTo(XlaBacklog& backlog, const Entry& entry) const {
  if (wire::Batch batch; has_xla_ && batch.ParseFromString(entry.batch))
    backlog.Add(batch);
}

}  // namespace tfprof::agent
