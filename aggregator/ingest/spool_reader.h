#ifndef TFPROF_AGGREGATOR_INGEST_SPOOL_READER_H_
#define TFPROF_AGGREGATOR_INGEST_SPOOL_READER_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "aggregator/ingest/aggregation.h"
#include "proto/wire_timing.h"

namespace tfprof::aggregator {

// Without a word for this long, an agent may be writing to its spool instead.
inline constexpr Millis kQuietAfter = 2 * wire::kHeartbeatInterval;

// Reads the spools in a job's folder, which hold what agents could not send.
class SpoolReader {
 public:
  explicit SpoolReader(Aggregation& parts)
      : store_(parts.store),
        ingest_(parts.ingest),
        spools_(store_.settings().task_count()) {}

  // Passes on what is new. Returns false if it stopped early, to let other work
  // in.
  absl::StatusOr<bool> Read(Millis now);
  // Reads all that there is, for the job's timeout at most.
  void ReadRest(Millis now);

  // For a message that has come by the network.
  void Hear(std::uint32_t task, const wire::AgentMessage& message, Millis now);
  // Reads only if an agent is quiet or has spooled, to spare the shared file
  // system. Returns the tasks that should be told what is acknowledged.
  std::vector<std::uint32_t> Poll(Millis now);
  bool is_busy() const { return !is_all_read_; }

 private:
  struct Position {
    std::uint64_t offset = 0;
    std::string identity;
  };
  struct Spool {
    Millis agent_heard_at{0};
    std::uint64_t last_report = 0;
    // The latest time at which none of the spool was waiting to be read.
    Millis caught_up_at{0};
  };

  bool IsBehind(std::uint32_t task) const {
    return spools_[task].last_report > 0 &&
           store_.agents()[task].acknowledged < spools_[task].last_report;
  }

  JobStore& store_;
  ReportIngest& ingest_;
  std::map<Path, Position> positions_;
  std::vector<Spool> spools_;  // By task.
  Millis read_at_{0};
  bool is_all_read_ = true;
};

}  // namespace tfprof::aggregator

#endif  // TFPROF_AGGREGATOR_INGEST_SPOOL_READER_H_
