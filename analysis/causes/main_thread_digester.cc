#include "analysis/causes/main_thread_digester.h"

#include <algorithm>
#include <cmath>

namespace tfprof::analysis {

void MainThreadDigester::Add(std::uint32_t rank, const trace::Event& point) {
  // A file can hold any number.
  if (!std::isfinite(point.value)) return;
  const double share = std::clamp(point.value / 100, 0.0, 1.0);
  if (point.name == trace::kMainThreadRuns)
    ranks_[rank].running.Add(point.time.start_ns, share);
  if (point.name == trace::kMainThreadWaits)
    ranks_[rank].waiting.Add(point.time.start_ns, share);
}

void MainThreadDigester::Finish(digest::RankDigest& rank) const {
  const auto found = ranks_.find(rank.rank());
  if (found == ranks_.end()) return;
  const std::optional<double> running = found->second.running.mean();
  const std::optional<double> waiting = found->second.waiting.mean();
  // A kernel that keeps no such counts gives zeros.
  if (!running || !waiting || *running == 0) return;
  rank.mutable_main_thread()->set_running(*running);
  rank.mutable_main_thread()->set_waiting_for_core(*waiting);
}

void MainThreadDigester::MeanRate::Add(std::int64_t time_ns, double rate) {
  if (latest_ns_ && time_ns > *latest_ns_) {
    const double seconds = trace::Span{*latest_ns_, time_ns}.seconds();
    seconds_ += seconds;
    total_ += seconds * latest_rate_;
  }
  latest_ns_ = time_ns;
  latest_rate_ = rate;
}

std::optional<double> MainThreadDigester::MeanRate::mean() const {
  // Linux adds to these counts only now and then, so a short time misleads.
  constexpr double kLeastSeconds = 0.1;
  if (seconds_ < kLeastSeconds) return std::nullopt;
  return total_ / seconds_;
}

}  // namespace tfprof::analysis
