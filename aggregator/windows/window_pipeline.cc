#include "aggregator/windows/window_pipeline.h"

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "aggregator/publish/publication_report.h"
#include "base/files/folders.h"
#include "base/files/quota.h"
#include "base/process/cores.h"
#include "base/text/text.h"

namespace tfprof::aggregator {

using State = wire::WindowState;

void WindowPipeline::Adopt(const std::map<std::uint32_t, State>& states) {
  for (const auto& [number, state] : states) {
    folder_numbers_.insert(number);
    const Window leader = store_.job().Leader(WindowOf(state));
    Entry entry = MakeEntry(state);
    if (state.stage() == State::GONE) {
      trace::RemoveWindow(entry.journal.folder());
      budget_.AddPublished(state.output_bytes());
      if (state.output_bytes() > 0)
        reported_.merge(store_.job().Members(leader));
    } else if (state.stage() == State::COMPLETE) {
      entry.members = store_.job().Members(leader);
      AddRecentSamples(held_.emplace_back(std::move(entry)));
    } else if (collecting_.contains(leader)) {
      Absorb(std::move(entry), collecting_.at(leader));
    } else {
      AddRecentSamples(
          collecting_.emplace(leader, std::move(entry)).first->second);
    }
  }
  // The job's journal lacks a window if the disk was full, or a node was lost.
  for (const Path& folder : EntriesOf(store_.directory().path())) {
    const std::string name = folder.filename();
    absl::string_view digits = name;
    std::uint32_t number = 0;
    if (!absl::ConsumePrefix(&digits, "window-") ||
        !absl::SimpleAtoi(digits, &number) ||
        !folder_numbers_.insert(number).second)
      continue;
    State state;
    state.set_number(number);
    queued_.push_back(MakeEntry(state));
  }
}

absl::Status WindowPipeline::Store(const Window& leader,
                                   const std::string& host,
                                   const wire::Batch& batch,
                                   absl::string_view payload) {
  Entry& entry = EntryOf(leader);
  if (store_.is_recovery())
    return entry.journal.TryAppend(host, batch, payload);
  const auto append = [&] {
    absl::Status status = entry.journal.TryAppend(host, batch, payload);
    if (status.ok() || head_start_ == nullptr) return status;
    // The head start's scratch file may have used up a quota.
    head_start_->Take();
    return entry.journal.TryAppend(host, batch, payload);
  };
  if (Admits(entry, batch) && Check(append())) {
    entry.state.set_output_bytes(entry.state.output_bytes() +
                                 batch.file_bytes());
  } else {
    entry.journal.Refuse(host, batch);
    entry.has_unrecorded_losses = true;
  }
  return absl::OkStatus();
}

std::uint32_t WindowPipeline::CountStored(const Window& leader,
                                          std::uint32_t folder,
                                          const wire::Batch& stub) {
  Entry& entry = EntryOf(leader);
  State& state = entry.state;
  // This batch is on the disk already. If that is low, the relay passes the
  // next batch on instead of storing it.
  Admits(entry, stub);
  // Only the whole batch tells how many events are lost with it.
  if (entry.is_discarded && state.number() == folder) return 0;
  if (state.number() == folder)
    state.set_output_bytes(state.output_bytes() + stub.file_bytes());
  return state.number();
}

// A run takes its room once more while it is a journal, or is being sorted.
bool WindowPipeline::HasRoomFor(std::uint64_t file_bytes) {
  return budget_.DiskAllows(2 * (UnpublishedBytes() + file_bytes));
}

bool WindowPipeline::Admits(Entry& entry, const wire::Batch& batch) {
  if (!entry.is_refusing && HasRoomFor(batch.file_bytes())) return true;
  const bool was_refusing = std::exchange(entry.is_refusing, true);
  // A full disk has one outcome, whether it is seen here or in a failed write.
  if (!was_refusing && entry.state.output_bytes() > 0 && budget_.is_disk_full())
    GiveRoomBack("the disk of the logs, or your quota on it, is full");
  if (!std::exchange(has_reported_room_, true)) {
    Say(absl::StrCat(
        "capture stops, as ", budget_.DescribeDisk(),
        ". Training goes on. Events that do not fit are lost, and counted. "
        "Make room, choose another `logdir`, or lower `leave_free`."));
  }
  return false;
}

bool WindowPipeline::is_refusing() const {
  return std::ranges::any_of(
      collecting_, [](const auto& each) { return each.second.is_refusing; });
}

void WindowPipeline::StartLastTries() {
  leaves_room_ = false;
  for (; !failed_.empty(); failed_.pop_front())
    queued_.push_back(std::move(failed_.front()));
}

void WindowPipeline::RescueTo(const JobDirectory& directory) const {
  const auto rescue = [&](const Entry& entry) {
    entry.journal.RescueTo(
        trace::WindowFolder(directory.path(), entry.state.number()));
  };
  for (const auto& [window, entry] : collecting_) rescue(entry);
  std::ranges::for_each(held_, rescue);
}

void WindowPipeline::RecordLosses() {
  for (auto& [window, entry] : collecting_) {
    if (entry.has_unrecorded_losses) Record(entry, State::COLLECTING);
  }
}

void WindowPipeline::Store(const wire::ClockSample& sample) {
  store_.AddClockSample(sample);
  for (auto& [window, entry] : collecting_) Check(entry.journal.Append(sample));
  for (Entry& entry : held_) Check(entry.journal.Append(sample));
}

void WindowPipeline::Merge(const Window& leader, const Window& into) {
  Entry& entry = EntryOf(into);
  if (leader == into) return;
  if (auto other = collecting_.extract(leader))
    Absorb(std::move(other.mapped()), entry);
}

void WindowPipeline::CompleteDue(Millis now) {
  now_ = now;
  for (const Window& leader : store_.TakeCompleteWindows(now))
    Complete(leader, false);
  FinishEmptyLiveWindows();
  budget_.CheckCap(UnpublishedBytes());
}

void WindowPipeline::CompleteAll(Millis now, bool is_cut) {
  now_ = now;
  while (!collecting_.empty()) {
    const Window leader = collecting_.begin()->first;
    store_.StopWaitingFor(leader);
    Complete(leader, is_cut);
  }
}

void WindowPipeline::Complete(const Window& leader, bool is_cut) {
  auto node = collecting_.extract(leader);
  if (!node) return;
  Entry& entry = held_.emplace_back(std::move(node.mapped()));
  entry.members = store_.job().Members(leader);
  entry.complete_at = now_;
  if (entry.is_discarded) Discard(entry);
  entry.tasks_at_completion = store_.DescribeTasks(now_);
  if (is_cut) entry.tasks_at_completion.mutable_tasks()->set_is_cut(true);
  Record(entry, State::COMPLETE);
}

// A live window is empty if no rank has sent anything for it, or will.
void WindowPipeline::FinishEmptyLiveWindows() {
  std::set<Window> empty;
  for (const wire::LiveWindow& each : store_.live().unfinished()) {
    const Window window = WindowOf(each);
    if (store_.job().IsExpected(window, now_) || IsCollecting(window) ||
        IsPublishing(window))
      continue;
    empty.insert(window);
    if (each.trigger() == wire::EVERY &&
        window.first <= store_.job().most_steps())
      NoteLeftOutWindow();
  }
  if (!empty.empty()) store_.FinishLiveWindows(empty);
}

void WindowPipeline::NoteLeftOutWindow() {
  if (is_at_cap() || store_.is_closed()) return;
  store_.Notice(
      "some periodic windows are left out, as their steps come before they can "
      "be announced, or the disk has no room for them. The job's end says how "
      "many. Raise `every`.");
}

bool WindowPipeline::IsPublishing(const Window& window) const {
  const auto has_window = [&](const Entry& entry) {
    return entry.members.contains(window);
  };
  return std::ranges::any_of(held_, has_window) ||
         std::ranges::any_of(queued_, has_window);
}

std::optional<Millis> WindowPipeline::awaiting_clocks() const {
  if (held_.empty()) return std::nullopt;
  return held_.back().complete_at;
}

void WindowPipeline::Poll(const std::function<bool(Millis)>& is_measured) {
  for (; !held_.empty() && is_measured(held_.front().complete_at);
       held_.pop_front()) {
    Entry& entry = queued_.emplace_back(std::move(held_.front()));
    wire::WindowInfo info = InfoOf(entry, entry.members);
    info.MergeFrom(entry.tasks_at_completion);
    Check(entry.journal.Append(info));
    entry.journal.Close();
  }
  if (result_.valid() &&
      result_.wait_for(Millis(0)) == std::future_status::ready) {
    FinishPublishing(result_.get());
  }
  if (!result_.valid() && !queued_.empty()) StartPublishing();
  TendHeadStart();
}

std::uint64_t WindowPipeline::MaxFileBytes() const {
  const std::uint64_t bytes = store_.settings().max_file_bytes();
  return bytes != 0 ? bytes : PublishRequest().max_file_bytes;
}

// One window at a time has a head start, and only while no other needs work.
void WindowPipeline::TendHeadStart() {
  if (store_.is_recovery() || collecting_.size() != 1 || !held_.empty() ||
      !queued_.empty())
    return;
  const Path& folder = collecting_.begin()->second.journal.folder();
  if (head_start_ == nullptr || head_start_->folder() != folder)
    head_start_ = std::make_unique<HeadStart>(folder, MaxFileBytes());
  // Its scratch file must never be the reason for a lack of room.
  if (!budget_.DiskAllows(6 * UnpublishedBytes())) head_start_->Take();
  head_start_->Poll(now_);
}

std::uint64_t WindowPipeline::UnpublishedBytes() const {
  std::uint64_t bytes = 0;
  for (const auto& [window, entry] : collecting_)
    bytes += entry.state.output_bytes();
  for (const Entry& entry : held_) bytes += entry.state.output_bytes();
  for (const Entry& entry : queued_) bytes += entry.state.output_bytes();
  return bytes;
}

WindowPipeline::Entry& WindowPipeline::EntryOf(const Window& leader) {
  if (const auto found = collecting_.find(leader); found != collecting_.end())
    return found->second;
  State state;
  state.set_number(folder_numbers_.empty() ? 1 : *folder_numbers_.rbegin() + 1);
  state.mutable_range()->set_first(leader.first);
  state.mutable_range()->set_last(leader.last);
  state.set_kind(static_cast<std::uint32_t>(leader.kind));
  state.set_live_id(leader.live_id);
  state.set_reference_host(store_.settings().reference_host());
  folder_numbers_.insert(state.number());
  Entry& entry = collecting_.emplace(leader, MakeEntry(state)).first->second;
  Record(entry, State::COLLECTING);
  Check(entry.journal.Append(InfoOf(entry, {leader})));
  AddRecentSamples(entry);
  return entry;
}

WindowPipeline::Entry WindowPipeline::MakeEntry(const State& state) const {
  Entry entry{state, trace::WindowJournal(trace::WindowFolder(
                         store_.directory().path(), state.number()))};
  for (const State::Unstored& unstored : state.unstored())
    entry.journal.AddUnstored(unstored);
  return entry;
}

void WindowPipeline::AddRecentSamples(Entry& entry) {
  for (const wire::ClockSample& sample : store_.clocks().All())
    Check(entry.journal.Append(sample));
}

void WindowPipeline::Record(Entry& entry, State::Stage stage) {
  entry.has_unrecorded_losses = false;
  entry.state.set_stage(stage);
  entry.state.clear_unstored();
  for (const auto& [rank, unstored] : entry.journal.unstored())
    *entry.state.add_unstored() = unstored;
  store_.RecordWindow(entry.state);
}

void WindowPipeline::Absorb(Entry entry, Entry& into) {
  if (into.is_discarded || entry.is_discarded) Discard(entry);
  if (!Check(into.journal.Absorb(std::move(entry.journal)))) {
    // What could not be moved gives a run of its own.
    State rest;
    rest.set_number(entry.state.number());
    held_.push_back(MakeEntry(rest));
    return;
  }
  into.state.set_output_bytes(into.state.output_bytes() +
                              entry.state.output_bytes());
  Record(into, State::COLLECTING);
  entry.state.clear_output_bytes();
  entry.state.set_stage(State::GONE);
  store_.RecordWindow(entry.state);
}

void WindowPipeline::StartPublishing() {
  started_at_ = now_;
  const trace::WindowJournal& journal = queued_.front().journal;
  request_ = {journal.folder(), store_.directory().logdir(),
              journal.unstored()};
  request_.host_orders = &host_orders_;
  request_.kept_runs = KeptRuns(store_.directory());
  request_.fills_script_folders = true;
  if (!store_.is_recovery())
    request_.job_start_unix_ns = store_.settings().start().wall_ns();
  request_.max_file_bytes = MaxFileBytes();
  request_.max_bytes = budget_.BytesUnderCap();
  std::unique_ptr<HeadStart> head_start = std::move(head_start_);
  if (leaves_room_ && !budget_.DiskAllows(queued_.front().state.output_bytes()))
    return FinishPublishing(
        absl::ResourceExhaustedError(budget_.DescribeDisk()));
  // A job that is ending cannot wait, and journals must not pile up.
  const JobState& job = store_.job();
  const bool yields = store_.settings().yields_to_training() &&
                      !store_.is_closed() && !job.has_failure() &&
                      !job.finished(job.parent()) && queued_.size() <= 2;
  result_ = std::async(
      std::launch::async,
      // The head start is an argument so that it ends on this thread. Its end
      // waits for a thread that may hardly run, which the loop must not do.
      [this, yields, request = request_](std::unique_ptr<HeadStart> begun) {
        if (yields) YieldToTraining();
        return Publish(request, progress_, begun ? begun->Take() : nullptr);
      },
      std::move(head_start));
}

void WindowPipeline::FinishPublishing(
    const absl::StatusOr<Publication>& result) {
  Entry entry = std::move(queued_.front());
  queued_.pop_front();
  const std::vector<std::string> lines = ReportOn(
      result, request_,
      entry.members.empty() ? "a window" : TextOf(*entry.members.begin()),
      {store_.notices().begin(), store_.notices().end()});
  for (const std::string& line : lines) Say(line);
  Publication publication = result.value_or(Publication());
  if (result.ok()) {
    if (result->reached_max_bytes) {
      entry.state.set_output_bytes(request_.max_bytes);
    } else if (!result->was_resumed) {
      entry.state.set_output_bytes(result->bytes);
    }
    budget_.AddPublished(entry.state.output_bytes());
    publication.bytes = entry.state.output_bytes();
    published_runs_ += result->runs.size();
    if (!entry.members.empty()) Record(entry, State::GONE);
    remover_.Remove(entry.journal.folder());
  }
  store_.FinishLiveWindows(entry.members, publication, lines);
  if (!publication.runs.empty()) curve_.Show(false);
  if (!lines.empty() || publication.was_resumed)
    reported_.insert(entry.members.begin(), entry.members.end());
  budget_.NoteFailure(result.status());
  if (!result.ok()) failed_.push_back(std::move(entry));
}

void WindowPipeline::Discard(Entry& entry) {
  // A relay can have stored batches that are not acknowledged, and can store
  // more until it hears of this. Those are counted when they are sent again.
  const bool is_first = !std::exchange(entry.is_discarded, true);
  entry.journal.Discard([&](const wire::Batch& batch) {
    return is_first && batch.task() < store_.agents().all().size() &&
           batch.sequence() <= store_.agents()[batch.task()].acknowledged;
  });
  entry.is_refusing = true;
  entry.state.clear_output_bytes();
}

void WindowPipeline::GiveRoomBack(absl::string_view reason) {
  if (store_.is_recovery() || store_.is_closed()) return;
  for (auto& [window, entry] : collecting_) {
    if (entry.is_discarded) continue;
    Discard(entry);
    Record(entry, State::COLLECTING);
    has_reported_trouble_ = true;
    if (std::exchange(has_reported_room_, true)) continue;
    Say(absl::StrCat(
        reason,
        ". Recording stops, and the events of the open window are deleted, so "
        "that the job has that room for its own files. Training goes on. Make "
        "room, or choose another `logdir`."));
  }
}

bool WindowPipeline::Check(const absl::Status& journal_status) {
  budget_.NoteFailure(journal_status);
  if (IsDiskFull(journal_status)) GiveRoomBack(journal_status.message());
  if (!journal_status.ok() && !std::exchange(has_reported_trouble_, true)) {
    Say(absl::StrCat(
        journal_status.message(),
        ". Events that do not fit are lost, and counted. Check the free "
        "space and quota of the logs directory."));
  }
  return journal_status.ok();
}

wire::WindowInfo WindowPipeline::InfoOf(const Entry& entry,
                                        const std::set<Window>& members) const {
  wire::WindowInfo info = store_.Describe(members, now_);
  if (const auto& times = curve_.log().entries(); !members.empty())
    info.mutable_step_times()->Add(times.begin(), times.end());
  // Release 0.1 did not record a window's own reference host.
  if (!entry.state.reference_host().empty())
    info.set_reference_host(entry.state.reference_host());
  info.mutable_steps();
  for (const Window& member : members) {
    if (member.kind == Window::Kind::kScript) {
      info.set_by_script(true);
      continue;
    }
    if (member.kind == Window::Kind::kLookBack) info.set_is_look_back(true);
    wire::StepRange& range =
        *(member.kind == Window::Kind::kTime ? info.mutable_time()
                                             : info.mutable_steps());
    if (range.last() == 0) range.set_first(member.first);
    range.set_last(std::max(range.last(), member.last));
  }
  return info;
}

}  // namespace tfprof::aggregator
