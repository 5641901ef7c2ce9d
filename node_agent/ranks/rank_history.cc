#include "node_agent/ranks/rank_history.h"

#include <algorithm>

namespace tfprof::agent {

void RankHistory::AddStepTime(std::uint32_t rank, const ring::StepTime& time,
                              bool queues_work, Millis now) {
  std::optional<wire::Incident> slow = Of(rank).steps.Add(time, queues_work);
  // The aggregator limits the rate of look-backs. This pause only keeps the
  // first slow step of a series from being replaced before it is sent.
  if (!slow || (raised_at_ && now - *raised_at_ < Millis(250))) return;
  raised_at_ = now;
  slow->set_rank(rank);
  Raise(*std::move(slow));
}

void RankHistory::AddBatch(wire::Batch batch, std::string payload, Millis now) {
  Rank& rank = Of(batch.rank());
  if (batch.window() < rank.window) return;
  if (batch.window() > rank.window) {
    // A window of another kind has come in between.
    Poll(now, true);
    rank.window = batch.window();
    rank.batches.emplace(config_.look_back_steps, config_.look_back_bytes);
  }
  rank.batches->set_is_awaited(!orders_.empty());
  rank.batches->Add(std::move(batch), std::move(payload), now);
}

void RankHistory::NoteCrash() {
  wire::Incident crash;
  for (const auto& [number, rank] : ranks_) {
    const std::uint64_t step = rank.batches ? rank.batches->kept().last() : 0;
    if (step == 0 || (crash.step() != 0 && step >= crash.step())) continue;
    crash.set_trigger(wire::CRASH);
    crash.set_rank(number);
    crash.set_step(step);
  }
  if (crash.step() != 0) Raise(std::move(crash));
}

void RankHistory::Order(const wire::LiveWindow& look_back) {
  if (look_back.id() <= latest_order_) return;
  latest_order_ = look_back.id();
  orders_[look_back.id()].window = look_back;
  if (look_back.trigger() == incident_.trigger()) awaits_order_ = false;
}

void RankHistory::Poll(Millis now, bool ranks_have_ended) {
  for (auto order = orders_.begin(); order != orders_.end();) {
    if (!ranks_have_ended && !IsReady(order->second, now)) {
      ++order;
      continue;
    }
    Serve(order->second.window);
    order = orders_.erase(order);
  }
}

void RankHistory::Describe(wire::RankState& state) const {
  const auto rank = ranks_.find(state.rank());
  if (rank == ranks_.end()) return;
  rank->second.steps.Describe(state);
  const std::optional<RecentBatches>& batches = rank->second.batches;
  if (!batches) return;
  *state.mutable_kept() = batches->kept();
  state.set_kept_is_closed(batches->is_closed());
}

RankHistory::Rank& RankHistory::Of(std::uint32_t rank) {
  const double factor =
      config_.look_back_steps > 0 ? config_.slow_step_factor : 0;
  return ranks_.try_emplace(rank, Rank{StepWatch(factor)}).first->second;
}

void RankHistory::Raise(wire::Incident incident) {
  incident.set_number(incident_.number() + 1);
  incident_ = std::move(incident);
  awaits_order_ = true;
}

bool RankHistory::Rank::AwaitsGpuWorkOf(const wire::StepRange& range) const {
  return batches && !batches->is_closed() && gpu_awaited_step != 0 &&
         gpu_awaited_step <= std::min(range.last(), batches->kept().last());
}

bool RankHistory::IsReady(Pending& order, Millis now) const {
  // Events follow their step's mark: a GPU's by up to another step.
  constexpr Millis kAfterNextStep(600);
  constexpr Millis kWithoutNextStep(2000);
  constexpr Millis kForBusyGpu(10'000);
  const std::uint64_t last = order.window.range().last();
  std::uint64_t reached = UINT64_MAX;
  for (const auto& [number, rank] : ranks_)
    reached = std::min(reached, rank.batches ? rank.batches->kept().last() : 0);
  if (std::exchange(order.step, std::min(reached, last)) !=
          std::min(reached, last) ||
      !order.since)
    order.since = now;
  const bool may_be_stuck = order.window.trigger() == wire::CRASH ||
                            order.window.trigger() == wire::HANG;
  const bool awaits_gpu = std::ranges::any_of(ranks_, [&](const auto& entry) {
    return entry.second.AwaitsGpuWorkOf(order.window.range());
  });
  if (awaits_gpu && !may_be_stuck &&
      now - *order.since <= std::min(kForBusyGpu, config_.timeout / 2))
    return false;
  return now - *order.since > (reached > last ? kAfterNextStep
                               : reached == last || may_be_stuck
                                   ? kWithoutNextStep
                                   : config_.timeout);
}

void RankHistory::Serve(const wire::LiveWindow& window) {
  for (const auto& [number, rank] : ranks_) {
    if (!rank.batches) continue;
    // The start of an older step may be gone.
    const std::uint64_t whole_from = rank.batches->kept().first();
    const bool lacks_gpu_work = rank.AwaitsGpuWorkOf(window.range());
    rank.batches->Replay(
        window.range().first(), [&](wire::Batch batch, std::string payload) {
          auto& steps = *batch.mutable_steps();
          steps.erase(std::remove_if(steps.begin(), steps.end(),
                                     [&](const wire::Step& step) {
                                       return step.first() < whole_from;
                                     }),
                      steps.end());
          if (batch.closes_window() && lacks_gpu_work) {
            batch.add_gaps(
                "GPU work may be missing, because NVIDIA's tracing library had "
                "not yet delivered it. That happens when the GPU is stuck or "
                "is never idle. If the job is still training, profile it again "
                "with `tfprof capture --next 5`.");
          }
          batch.set_window(window.id());
          wire::Report report;
          *report.mutable_batch() = std::move(batch);
          sink_(std::move(report), std::move(payload));
        });
  }
  wire::Report done;
  done.set_window_done(window.id());
  sink_(std::move(done), "");
}

}  // namespace tfprof::agent
