#ifndef TFPROF_AGGREGATOR_WINDOWS_WINDOW_PIPELINE_H_
#define TFPROF_AGGREGATOR_WINDOWS_WINDOW_PIPELINE_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "aggregator/job/job_store.h"
#include "aggregator/job/step_curve.h"
#include "aggregator/publish/head_start.h"
#include "aggregator/publish/host_orders.h"
#include "aggregator/publish/publisher.h"
#include "aggregator/windows/output_budget.h"
#include "aggregator/windows/window_remover.h"
#include "trace/read/journal/window_journal.h"

namespace tfprof::aggregator {

// Takes each window through its stages: journalled while events arrive, held
// until the clocks have been measured after it, and then published on another
// thread, one window at a time. Part of that work can start while it is open.
class WindowPipeline {
 public:
  WindowPipeline(JobStore& store, StepCurve& curve)
      : store_(store), curve_(curve), budget_(store) {}

  // Takes over the windows of an earlier aggregator, from JobStore::Replay.
  void Adopt(const std::map<std::uint32_t, wire::WindowState>& states);

  // A batch that cannot be stored is counted as lost. Only in a recovery is it
  // an error instead.
  absl::Status Store(const Window& leader, const std::string& host,
                     const wire::Batch& batch, absl::string_view payload);
  // Counts a batch that a relay has put in `folder`, if that is the window's
  // folder. Returns the number of the window's folder, or 0 if the batch must
  // be sent again.
  std::uint32_t CountStored(const Window& leader, std::uint32_t folder,
                            const wire::Batch& stub);
  // Must be called before a batch that Store has lost is acknowledged.
  void RecordLosses();
  void Store(const wire::ClockSample& sample);
  // Moves what has been stored for one leading window to another.
  void Merge(const Window& leader, const Window& into);

  // Completes the windows that expect no more batches.
  void CompleteDue(Millis now);
  // With `is_cut`, more batches may come, and then give runs of their own.
  void CompleteAll(Millis now, bool is_cut = false);
  // Releases each held window whose time of completion `is_measured` accepts,
  // and reports on the window that has been published, if any.
  void Poll(const std::function<bool(Millis)>& is_measured);
  // For when the script has ended: the windows that could not be published are
  // tried again, and no room is left on the disk any more.
  void StartLastTries();
  void RescueTo(const JobDirectory& directory) const;
  void NoteLeftOutWindow();

  bool IsCollecting(const Window& window) const {
    return collecting_.contains(store_.job().Leader(window));
  }
  // Whether the window is complete, and not yet published.
  bool IsPublishing(const Window& window) const;
  // When the latest window that waits for the clocks was complete.
  std::optional<Millis> awaiting_clocks() const;
  bool needs_clocks() const { return !collecting_.empty() || !held_.empty(); }
  bool publishing() const { return !queued_.empty(); }
  // When the work on the current window began.
  std::optional<Millis> publishing_since() const {
    return publishing() ? std::optional(started_at_) : std::nullopt;
  }
  bool has_unpublished() const { return needs_clocks() || publishing(); }
  HostOrders& host_orders() { return host_orders_; }
  std::uint64_t progress() const { return progress_; }
  std::uint64_t published_runs() const { return published_runs_; }
  // Some window could not be published, and its journals are still there.
  bool has_failed() const { return !failed_.empty(); }
  // Some window's events are no longer stored, to leave room on the disk.
  bool is_refusing() const;
  bool has_room() { return HasRoomFor(1); }
  bool is_at_cap() const { return budget_.is_at_cap(); }
  // The windows whose fate the job's log has told.
  const std::set<Window>& reported() const { return reported_; }

 private:
  struct Entry {
    wire::WindowState state;
    trace::WindowJournal journal;
    std::set<Window> members;  // None if the job's journal lacks the window.
    Millis complete_at{0};
    wire::WindowInfo tasks_at_completion;
    bool has_unrecorded_losses = false;
    bool is_refusing = false;
    bool is_discarded = false;
  };

  Entry& EntryOf(const Window& leader);
  Entry MakeEntry(const wire::WindowState& state) const;
  void AddRecentSamples(Entry& entry);
  void Record(Entry& entry, wire::WindowState::Stage stage);
  void Absorb(Entry entry, Entry& into);
  void Complete(const Window& leader, bool is_cut);
  void FinishEmptyLiveWindows();
  // Estimates the size of the runs that are still to be published.
  std::uint64_t UnpublishedBytes() const;
  bool HasRoomFor(std::uint64_t file_bytes);
  // Once a window has no room for a batch, it has none for any later batch.
  bool Admits(Entry& entry, const wire::Batch& batch);
  std::uint64_t MaxFileBytes() const;
  void TendHeadStart();
  void StartPublishing();
  void FinishPublishing(const absl::StatusOr<Publication>& result);
  // Tells the job's log of the first failure. Returns whether all is well.
  bool Check(const absl::Status& journal_status);
  // Deletes the window's events, which count as lost, as do its later ones.
  void Discard(Entry& entry);
  void GiveRoomBack(absl::string_view reason);
  wire::WindowInfo InfoOf(const Entry& entry,
                          const std::set<Window>& members) const;

  JobStore& store_;
  StepCurve& curve_;
  OutputBudget budget_;
  Millis now_{0};
  Millis started_at_{0};
  std::set<std::uint32_t> folder_numbers_;
  bool has_reported_trouble_ = false;
  bool has_reported_room_ = false;
  bool leaves_room_ = true;

  std::map<Window, Entry> collecting_;  // By leader.
  std::deque<Entry> held_;
  std::deque<Entry> queued_;  // The first is being published.
  std::deque<Entry> failed_;
  std::set<Window> reported_;
  std::uint64_t published_runs_ = 0;
  WindowRemover remover_;
  HostOrders host_orders_;
  std::unique_ptr<HeadStart> head_start_;
  PublishRequest request_;
  trace::Progress progress_ = 0;
  // This member is last, as its destructor waits for the publishing thread.
  std::future<absl::StatusOr<Publication>> result_;
};

}  // namespace tfprof::aggregator

#endif  // TFPROF_AGGREGATOR_WINDOWS_WINDOW_PIPELINE_H_
