#ifndef TFPROF_AGGREGATOR_PUBLISH_RUN_BUILDER_H_
#define TFPROF_AGGREGATOR_PUBLISH_RUN_BUILDER_H_

#include <cstdint>
#include <limits>
#include <map>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "aggregator/publish/run_messages.h"
#include "aggregator/publish/run_plan.h"
#include "aggregator/publish/window_hosts.h"
#include "base/files/files.h"
#include "proto/summary.pb.h"

namespace tfprof::aggregator {

struct RunSize {
  std::uint64_t largest_file = 0;
  std::uint64_t total = 0;
  // False if writing stopped at a file that passed the limit. The sizes are
  // then estimates.
  bool is_written = true;
};

// Has a run's hosts written into a folder, and adds the files that answer for
// all of them.
class RunBuilder {
 public:
  RunBuilder(WindowHosts& hosts, RunPlan plan);

  absl::StatusOr<RunSize> WriteHosts();
  // The caller adds losses that no journal shows here. A missing rank is added.
  summary::Losses& LossesOf(std::uint32_t rank, const std::string& host);
  summary::Summary& summary() { return summary_; }
  // Reviews and analyses the run. The page and the graph get `spare_bytes`.
  // Returns their size and the summary's.
  absl::StatusOr<std::uint64_t> Finish(std::uint64_t spare_bytes);

  const Path& folder() const { return plan_.folder; }
  // Starts with the time, as XProf lists runs in reverse order of name.
  std::string Name() const;
  // Whether the storage is known to have all of the run's file of that name.
  bool IsFlushed(const std::string& name) const {
    return flushed_.contains(name);
  }

 private:
  void StartSummary();
  absl::StatusOr<std::uint64_t> WriteAnswers(std::uint64_t spare_bytes);
  void AddHost(wire::WrittenHost host);
  void AddSteps(const wire::WrittenHost::Rank& rank);
  summary::Steps ExpectedSteps() const;

  WindowHosts& hosts_;
  const trace::StoredWindow& window_;
  RunPlan plan_;
  // These two are by the names of the hosts' files.
  std::map<std::string, wire::DigestPlace> digests_;
  std::set<std::string> flushed_;
  // The places of the summary's ranks, once a loss has been added.
  std::map<std::uint32_t, int> rank_places_;
  RunReview review_;
  summary::Summary summary_;
};

}  // namespace tfprof::aggregator

#endif  // TFPROF_AGGREGATOR_PUBLISH_RUN_BUILDER_H_
