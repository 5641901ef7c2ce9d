// The only road from journals to a run.

#ifndef TFPROF_AGGREGATOR_PUBLISH_PUBLISHER_H_
#define TFPROF_AGGREGATOR_PUBLISH_PUBLISHER_H_

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "aggregator/publish/host_orders.h"
#include "aggregator/publish/run_messages.h"
#include "base/files/files.h"
#include "proto/summary.pb.h"
#include "trace/link/host/host_linker.h"
#include "trace/read/journal/window_journal.h"
#include "trace/write/xspace/host_writer.h"

namespace tfprof::aggregator {

struct PublishRequest {
  Path window_folder;
  Path logdir;
  trace::UnstoredEvents unstored;
  trace::WriterLimits limits;
  // Only a run of one step can have a larger file.
  std::uint64_t max_file_bytes = std::uint64_t{256} << 20;
  // For each run. An execution of several steps counts as one.
  std::uint64_t max_steps = kMaxStepsOfRun;
  // For all of the window's runs.
  std::uint64_t max_bytes = std::numeric_limits<std::uint64_t>::max();
  // Where relays get their share of the work. It can be null.
  HostOrders* host_orders = nullptr;
  // As for PlaceRun.
  Path kept_runs;
  // Whether the folders of the script's own profiler get the runs too. Only a
  // running job may ask for that, as the journals in a stranger's tarball can
  // name any folder.
  bool fills_script_folders = false;
  // With this, the summaries that are returned quote their findings' lines. For
  // the same reason, only a running job may set it.
  std::optional<std::int64_t> job_start_unix_ns;
};

struct PublishedRun {
  Path path;
  summary::Summary summary;
};

struct Publication {
  // None if it is a window by steps and no rank finished one, or if none fits.
  std::vector<PublishedRun> runs;
  std::uint64_t bytes = 0;
  bool reached_max_bytes = false;
  // An earlier call was cut off after it had built the runs.
  bool was_resumed = false;
  // Why a folder of the script's own profiler has not got the runs.
  absl::Status script_folders;
};

// Builds the window's runs beside its journals, and then moves each to
// LOGDIR/plugins/profile/ by one rename. The journals stay. However often it is
// cut off and called again, each run is published once. A `draft` from a
// HeadStart saves time, and changes nothing.
absl::StatusOr<Publication> Publish(
    const PublishRequest& request, trace::Progress& progress,
    std::unique_ptr<trace::HostDraft> draft = nullptr);

}  // namespace tfprof::aggregator

#endif  // TFPROF_AGGREGATOR_PUBLISH_PUBLISHER_H_
