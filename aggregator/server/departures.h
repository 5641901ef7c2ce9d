#ifndef TFPROF_AGGREGATOR_SERVER_DEPARTURES_H_
#define TFPROF_AGGREGATOR_SERVER_DEPARTURES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "aggregator/ingest/aggregation.h"
#include "aggregator/server/watchdog.h"

namespace tfprof::aggregator {

// What this aggregator knows of its connection to one task's agent.
struct Connection {
  std::optional<Millis> heard_at;
  std::string relay;  // The identity of the agent's relay, if it has one.
  bool keeps_clock = false;
  bool is_released = false;  // The agent has been told that it may leave.
};

// Decides when an agent may leave, and when this aggregator hands the job over
// to an heir. docs/design/waits.md says why none of them waits for ever.
class Departures {
 public:
  enum class Handover { kNotNow, kDone, kFailed };

  Departures(Aggregation& parts, const std::vector<Connection>& connections,
             const Watchdog& watchdog)
      : store_(parts.store),
        job_(parts.store.job()),
        windows_(parts.windows),
        connections_(connections),
        watchdog_(watchdog) {}

  // If the agent's leaving can get the job killed, this also says what to do
  // then.
  bool AllowsLeaving(std::uint32_t task, bool clocks_wanted, Millis now);

  void PrepareHandoverIfDue(Millis now);
  bool is_preparing_handover() const { return is_preparing_handover_; }
  // Names the heir in the contact file, once all complete windows are
  // published.
  Handover HandOver(Millis now);

 private:
  bool IsRelayNeeded(std::uint32_t relay, Millis now) const;
  std::optional<std::uint32_t> ChooseHeir(Millis now) const;
  void AdviseRecovery(std::uint32_t failed_task, const char* state) const;

  JobStore& store_;
  const JobState& job_;
  WindowPipeline& windows_;
  const std::vector<Connection>& connections_;
  const Watchdog& watchdog_;
  bool is_preparing_handover_ = false;
  bool has_advised_ = false;
};

}  // namespace tfprof::aggregator

#endif  // TFPROF_AGGREGATOR_SERVER_DEPARTURES_H_
