// A window's folder of journals: one for the window, and for each host one by
// each aggregator that has had its batches. It holds all that is needed to
// publish the window.

#ifndef TFPROF_TRACE_READ_JOURNAL_WINDOW_JOURNAL_H_
#define TFPROF_TRACE_READ_JOURNAL_WINDOW_JOURNAL_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "base/files/files.h"
#include "base/files/journal_file.h"
#include "proto/journal.pb.h"

namespace tfprof::trace {

// Events that arrived but could not be written to a journal, by rank.
using UnstoredEvents = std::map<std::uint32_t, wire::WindowState::Unstored>;

// The number of a batch's events and steps, with those that it counts as lost.
std::uint64_t EventsBehind(const wire::Batch& batch);

class WindowJournal {
 public:
  // The folder is made with the first record, or added to.
  explicit WindowJournal(Path folder, std::uint32_t relay = 0)
      : folder_(std::move(folder)), relay_(relay) {}

  const Path& folder() const { return folder_; }
  const UnstoredEvents& unstored() const { return unstored_; }
  void AddUnstored(const wire::WindowState::Unstored& more);

  // One of these that fails is tried again with the next.
  absl::Status Append(const wire::WindowInfo& info);
  absl::Status Append(const wire::ClockSample& sample);

  // If it fails, the first counts the batch as unstored.
  absl::Status Append(const std::string& host, const wire::Batch& batch,
                      absl::string_view payload);
  absl::Status TryAppend(const std::string& host, const wire::Batch& batch,
                         absl::string_view payload);
  // Counts it as unstored.
  void Refuse(const std::string& host, const wire::Batch& batch);

  // Deletes all batches, also those of relays, and counts as unstored the ones
  // that `counts` accepts.
  void Discard(const std::function<bool(const wire::Batch&)>& counts);

  // Takes the batches of `other`, and removes it.
  absl::Status Absorb(WindowJournal other);
  // Writes those open files to `folder` that it lacks.
  void RescueTo(const Path& folder) const;

  // Closes the files, which later records open again.
  void Close() { writers_.clear(); }
  void Close(const std::string& host) { writers_.erase(FileOf(host)); }

 private:
  std::string FileOf(const std::string& host) const;
  absl::Status AppendOwn(const wire::JournalRecord& record);
  // On opening the file, it appends `first`, unless that is empty.
  absl::StatusOr<JournalWriter*> Writer(const std::string& file_name,
                                        const std::string& first = "");

  Path folder_;
  std::uint32_t relay_;
  std::map<std::string, JournalWriter> writers_;
  std::deque<std::string> unwritten_;
  UnstoredEvents unstored_;
};

struct StoredWindow {
  Path folder;
  wire::WindowInfo info;
  std::vector<wire::ClockSample> clock_samples;
  std::vector<std::vector<Path>> host_journals;  // By host.
};

Path WindowFolder(const Path& job_folder, std::uint32_t number);

absl::StatusOr<StoredWindow> ReadWindow(const Path& folder);
// The same, but it does not look for the hosts' journals.
absl::StatusOr<StoredWindow> ReadWindowJournal(const Path& folder);

// The relay that has written a host's journal, as far as its name tells, or 0.
std::uint32_t RelayOfJournal(const Path& journal);

// All at once, as what is left of half a window would be published again.
void RemoveWindow(const Path& folder);

}  // namespace tfprof::trace

#endif  // TFPROF_TRACE_READ_JOURNAL_WINDOW_JOURNAL_H_
