#ifndef TFPROF_NODE_AGENT_LOOK_BACK_RECENT_BATCHES_H_
#define TFPROF_NODE_AGENT_LOOK_BACK_RECENT_BATCHES_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <set>
#include <string>

#include "base/os/clocks.h"
#include "node_agent/look_back/xla_backlog.h"
#include "proto/batch.pb.h"

namespace tfprof::agent {

// What a rank has recorded in the background: its last steps, in bounded
// memory.
class RecentBatches {
 public:
  using Sink = std::function<void(wire::Batch, std::string payload)>;

  RecentBatches(std::uint64_t steps, std::uint64_t max_bytes)
      : steps_(steps), max_bytes_(max_bytes) {}

  // All batches must be of one window.
  void Add(wire::Batch batch, std::string payload, Millis now);

  // While a look-back waits to be served, only the limit on memory evicts.
  void set_is_awaited(bool is_awaited) { is_awaited_ = is_awaited; }

  // The steps that are kept whole, or 0 to 0.
  wire::StepRange kept() const;
  std::uint64_t bytes() const { return bytes_; }
  bool is_closed() const { return is_closed_; }

  // Passes on copies of the batches from `first_step` on, and closes the
  // window.
  void Replay(std::uint64_t first_step, const Sink& sink) const;

 private:
  struct Entry {
    std::string batch;  // Serialized, which takes a fraction of the memory.
    std::string payload;
    std::uint64_t latest_step;  // Of this batch and all before it.
    Millis added_at;

    std::uint64_t bytes() const {
      return sizeof(Entry) + batch.size() + payload.size();
    }
  };

  // Drops all earlier steps if the batch's steps count from the start again.
  void ForgetEarlierCount(wire::Batch& batch);
  void KeepFacts(wire::Batch& batch);
  void Evict(Millis now);
  void DropOldest();
  void AddTo(XlaBacklog& backlog, const Entry& entry) const;

  const std::uint64_t steps_;
  const std::uint64_t max_bytes_;
  std::deque<Entry> entries_;
  std::uint64_t bytes_ = 0;
  std::uint64_t first_step_ = 0;
  std::uint64_t latest_step_ = 0;
  // So many more steps are kept and passed on than are asked for.
  std::uint64_t spare_steps_ = 2;
  bool has_xla_ = false;
  XlaBacklog backlog_;  // Of the batches that were dropped.
  bool is_closed_ = false;
  bool is_awaited_ = false;
  // A window says these facts only once, so they outlast their batches.
  std::map<std::uint64_t, wire::Thread> threads_;
  std::map<std::uint32_t, wire::Gpu> gpus_;
  std::set<std::string> gaps_;
  wire::Batch description_;
};

}  // namespace tfprof::agent

#endif  // TFPROF_NODE_AGENT_LOOK_BACK_RECENT_BATCHES_H_
