#ifndef TFPROF_AGGREGATOR_PUBLISH_HOST_WORKER_H_
#define TFPROF_AGGREGATOR_PUBLISH_HOST_WORKER_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "aggregator/publish/run_plan.h"
#include "base/files/files.h"
#include "proto/relay.pb.h"
#include "trace/read/journal/window_journal.h"
#include "trace/write/xspace/host_writer.h"

namespace tfprof::aggregator {

// The folder for digests, and for the files that relays write, until a run
// takes them.
inline Path PartsFolder(const Path& window_folder) {
  return window_folder / "parts";
}

// Does all the work on a window that needs a host's journals, for the lead or
// for a relay. It indexes each host once, however many runs the window gives.
class HostWorker {
 public:
  // The window must outlast the worker.
  HostWorker(const trace::StoredWindow& window, trace::Progress& progress,
             std::unique_ptr<trace::HostDraft> draft = nullptr);

  absl::StatusOr<wire::HostSurvey> Survey(const std::vector<Path>& journals,
                                          const trace::WindowPart& part);
  // The file goes to `path`, or under its own name to the plan's folder if that
  // is empty. A host without steps gets no file.
  absl::StatusOr<wire::WrittenHost> Write(const std::vector<Path>& journals,
                                          const RunPlan& plan, Path path = {});

 private:
  using Catalog = std::shared_ptr<const trace::HostCatalog>;

  absl::StatusOr<Catalog> CatalogOf(const std::vector<Path>& journals);
  absl::StatusOr<wire::HostContents> WriteFile(const trace::HostIndex& host,
                                               trace::LinkOptions options,
                                               const RunPlan& plan,
                                               const Path& path);
  absl::StatusOr<wire::DigestPlace> StoreDigest(const Path& file,
                                                std::uint32_t rank_count);

  const trace::StoredWindow& window_;
  trace::Progress& progress_;
  const trace::RunTimeline timeline_;
  // It can only serve the first file.
  std::unique_ptr<trace::HostDraft> draft_;
  // All its digests share one file, to spare the file system.
  const std::string digests_name_;
  // By each host's first journal. The latest is kept even if there is no room.
  std::map<std::string, Catalog> catalogs_;
  std::size_t catalog_bytes_ = 0;
  std::string extra_catalog_;
};

}  // namespace tfprof::aggregator

#endif  // TFPROF_AGGREGATOR_PUBLISH_HOST_WORKER_H_
