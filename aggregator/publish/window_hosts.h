#ifndef TFPROF_AGGREGATOR_PUBLISH_WINDOW_HOSTS_H_
#define TFPROF_AGGREGATOR_PUBLISH_WINDOW_HOSTS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "aggregator/publish/host_orders.h"
#include "aggregator/publish/host_worker.h"
#include "aggregator/publish/run_plan.h"
#include "proto/digest.pb.h"
#include "proto/relay.pb.h"
#include "trace/read/journal/window_journal.h"

namespace tfprof::aggregator {

// A window's hosts as the lead sees them. It has relays or its own worker
// survey and write each, and needs no journal for anything else.
class WindowHosts {
 public:
  // Without `orders`, all work is done here.
  WindowHosts(const trace::StoredWindow& window, HostOrders* orders,
              trace::Progress& progress,
              std::unique_ptr<trace::HostDraft> draft = nullptr);
  WindowHosts(const WindowHosts&) = delete;
  WindowHosts& operator=(const WindowHosts&) = delete;
  ~WindowHosts();

  const trace::StoredWindow& window() const { return window_; }
  trace::Progress& progress() const { return progress_; }

  // `visit` gets each host's survey, in no order.
  absl::Status Survey(
      const trace::WindowPart& part,
      const std::function<void(const wire::HostSurvey&)>& visit);
  // Sets the plan's origin and count of ranks. That takes no new survey if the
  // latest one was of the same part.
  absl::Status Place(RunPlan& plan);
  // Writes the hosts' files into the plan's folder, and returns the hosts in
  // order. It stops at the first file that is too large.
  absl::StatusOr<std::vector<wire::WrittenHost>> Write(const RunPlan& plan);

  // If the digest is not at its place, it is made from the host's file.
  absl::StatusOr<digest::HostDigest> ReadDigest(const wire::DigestPlace& place,
                                                const Path& file,
                                                std::uint32_t rank_count);

 private:
  // `take` gets what HostOrders::Next gives, and returns whether to go on.
  absl::Status ShareOut(
      wire::HostOrder common,
      const std::function<absl::StatusOr<bool>(wire::HostResult&)>& take);
  HostWorker& Worker();

  const trace::StoredWindow& window_;
  HostOrders unshared_;
  HostOrders& orders_;
  trace::Progress& progress_;
  const std::uint64_t publication_;
  std::uint64_t rounds_ = 0;
  // By host: the relay that has its journal or its catalog at hand, or 0.
  std::vector<std::uint32_t> homes_;
  std::unique_ptr<trace::HostDraft> draft_;  // Until there is a worker.
  std::optional<HostWorker> worker_;  // Once the lead has had work of its own.
  std::optional<RunPlan> surveyed_;
  std::map<std::string, absl::StatusOr<File>> digest_files_;
};

}  // namespace tfprof::aggregator

#endif  // TFPROF_AGGREGATOR_PUBLISH_WINDOW_HOSTS_H_
