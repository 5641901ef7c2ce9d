#ifndef TFPROF_NODE_AGENT_RANKS_RANK_HISTORY_H_
#define TFPROF_NODE_AGENT_RANKS_RANK_HISTORY_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "base/os/clocks.h"
#include "node_agent/look_back/recent_batches.h"
#include "node_agent/look_back/step_watch.h"
#include "node_agent/ranks/rank_process.h"
#include "proto/live.pb.h"
#include "settings/config.h"

namespace tfprof::agent {

// The recent past of an agent's ranks: their step times and, for a look-back,
// their events. The history outlasts the ranks' processes.
class RankHistory {
 public:
  RankHistory(const Config& config, ReportSink sink)
      : config_(config), sink_(std::move(sink)) {}

  void AddStepTime(std::uint32_t rank, const ring::StepTime& time,
                   bool queues_work, Millis now);
  // Keeps a batch of a background window.
  void AddBatch(wire::Batch batch, std::string payload, Millis now);
  // The rank has a new process, which numbers its windows anew.
  void NoteNewProcess(std::uint32_t rank) { Of(rank).window = 0; }
  void NoteCrash();
  // `awaited_step` is the first step whose GPU work may be still to come, or 0.
  void NoteGpuProgress(std::uint32_t rank, std::uint64_t awaited_step) {
    Of(rank).gpu_awaited_step = awaited_step;
  }

  // The look-back is reported once all its steps are here. A repeated order is
  // ignored.
  void Order(const wire::LiveWindow& look_back);
  void Poll(Millis now, bool ranks_have_ended);
  bool has_orders() const { return !orders_.empty(); }
  // The latest incident has not led to an order yet, and may never.
  bool awaits_order() const { return awaits_order_; }

  const wire::Incident& incident() const { return incident_; }
  void Describe(wire::RankState& state) const;

 private:
  struct Rank {
    StepWatch steps;
    std::optional<RecentBatches> batches;
    std::uint32_t window = 0;  // That of `batches`.
    std::uint64_t gpu_awaited_step = 0;

    bool AwaitsGpuWorkOf(const wire::StepRange& range) const;
  };
  struct Pending {
    wire::LiveWindow window;
    // `step` is the step that all ranks have reached, capped at the window's
    // last, and `since` is when they reached it.
    std::optional<Millis> since;
    std::uint64_t step = 0;
  };

  Rank& Of(std::uint32_t rank);
  void Raise(wire::Incident incident);
  bool IsReady(Pending& order, Millis now) const;
  void Serve(const wire::LiveWindow& window);

  const Config& config_;
  const ReportSink sink_;
  std::map<std::uint32_t, Rank> ranks_;
  std::map<std::uint32_t, Pending> orders_;  // By id.
  std::uint32_t latest_order_ = 0;
  wire::Incident incident_;
  std::optional<Millis> raised_at_;
  bool awaits_order_ = false;
};

}  // namespace tfprof::agent

#endif  // TFPROF_NODE_AGENT_RANKS_RANK_HISTORY_H_
