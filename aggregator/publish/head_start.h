#ifndef TFPROF_AGGREGATOR_PUBLISH_HEAD_START_H_
#define TFPROF_AGGREGATOR_PUBLISH_HEAD_START_H_

#include <atomic>
#include <cstdint>
#include <future>
#include <memory>
#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "base/files/files.h"
#include "base/os/clocks.h"
#include "trace/write/xspace/host_writer.h"

namespace tfprof::aggregator {

// Links, encodes and sorts a window's events while the window is still open, in
// turns on a thread of the lowest priority. Publishing checks that work against
// the finished journal, so a head start can only save time.
//
// It gives up on a window of several hosts, whose times depend on clock rounds
// that are still to come, and on one that will be split.
class HeadStart {
 public:
  HeadStart(Path window_folder, std::uint64_t max_file_bytes)
      : folder_(std::move(window_folder)), max_file_bytes_(max_file_bytes) {}
  HeadStart(const HeadStart&) = delete;
  HeadStart& operator=(const HeadStart&) = delete;
  ~HeadStart() { Stop(); }

  const Path& folder() const { return folder_; }
  // True from the Poll that starts a turn to the one that finds it over.
  bool is_at_work() const { return turn_.valid(); }

  // Starts a turn if one is due. It never waits.
  void Poll(Millis now);
  // Waits for the current batch, and gives the work so far, or null. No turn
  // follows.
  std::unique_ptr<trace::HostDraft> Take();

 private:
  void Stop();
  // These two return the pause that is due. The first gives none to give up.
  std::optional<Millis> TakeTurn();
  absl::StatusOr<Millis> LinkNewBatches();

  const Path folder_;
  const std::uint64_t max_file_bytes_;
  std::optional<Millis> due_at_;
  std::atomic<bool> is_over_ = false;
  // It belongs to the turn while there is one.
  std::unique_ptr<trace::HostDraft> draft_ = trace::HostDraft::Empty();
  std::future<std::optional<Millis>> turn_;
};

}  // namespace tfprof::aggregator

#endif  // TFPROF_AGGREGATOR_PUBLISH_HEAD_START_H_
