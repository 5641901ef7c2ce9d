#include "trace/read/journal/window_journal.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <set>
#include <tuple>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/os/clocks.h"
#include "base/status_macros.h"
#include "base/text/text.h"

namespace tfprof::trace {
namespace {

constexpr const char* kWindowFile = "window.journal";
constexpr absl::string_view kHostSuffix = ".host.journal";
constexpr std::size_t kMaxUnwritten = 65536;

// By what their names start with, up to the end of the suffix.
absl::StatusOr<std::map<std::string, std::vector<Path>>> HostJournals(
    const Path& folder) {
  TFPROF_ASSIGN_OR_RETURN(const std::vector<Path> files, ListDirectory(folder));
  std::map<std::string, std::vector<Path>> by_host;
  for (const Path& file : files) {
    const std::string name = file.filename();
    if (const std::size_t at = absl::string_view(name).rfind(kHostSuffix);
        at != std::string::npos)
      by_host[name.substr(0, at + kHostSuffix.size())].push_back(file);
  }
  return by_host;
}

}  // namespace

std::uint64_t EventsBehind(const wire::Batch& batch) {
  const wire::Losses& lost = batch.losses();
  return batch.event_count() +
         std::count_if(
             batch.steps().begin(), batch.steps().end(),
             [](const wire::Step& step) { return step.count() > 0; }) +
         lost.ring_full() + lost.unpaired() + lost.gpu_dropped() +
         lost.gpu_unmeasured() + lost.gpu_unreadable();
}

void WindowJournal::AddUnstored(const wire::WindowState::Unstored& more) {
  wire::WindowState::Unstored& sum = unstored_[more.rank()];
  const std::uint64_t before = sum.events();
  sum = more;
  sum.set_events(before + more.events());
}

absl::Status WindowJournal::Append(const wire::WindowInfo& info) {
  wire::JournalRecord record;
  *record.mutable_window() = info;
  return AppendOwn(record);
}

absl::Status WindowJournal::Append(const wire::ClockSample& sample) {
  wire::JournalRecord record;
  *record.mutable_clock_sample() = sample;
  return AppendOwn(record);
}

absl::Status WindowJournal::AppendOwn(const wire::JournalRecord& record) {
  if (unwritten_.size() == kMaxUnwritten) unwritten_.pop_front();
  unwritten_.push_back(record.SerializeAsString());
  TFPROF_ASSIGN_OR_RETURN(JournalWriter * writer, Writer(kWindowFile));
  for (; !unwritten_.empty(); unwritten_.pop_front()) {
    TFPROF_RETURN_IF_ERROR(writer->Append(unwritten_.front()));
  }
  return absl::OkStatus();
}

absl::Status WindowJournal::TryAppend(const std::string& host,
                                      const wire::Batch& batch,
                                      absl::string_view payload) {
  wire::JournalRecord record;
  record.set_host(host);
  TFPROF_ASSIGN_OR_RETURN(JournalWriter * writer,
                          Writer(FileOf(host), record.SerializeAsString()));
  *record.mutable_batch() = batch;
  return writer->Append(record.SerializeAsString(), payload);
}

absl::Status WindowJournal::Append(const std::string& host,
                                   const wire::Batch& batch,
                                   absl::string_view payload) {
  absl::Status status = TryAppend(host, batch, payload);
  if (!status.ok()) Refuse(host, batch);
  return status;
}

void WindowJournal::Refuse(const std::string& host, const wire::Batch& batch) {
  if (EventsBehind(batch) == 0) return;
  wire::WindowState::Unstored unstored;
  unstored.set_rank(batch.rank());
  unstored.set_host(host);
  unstored.set_events(EventsBehind(batch));
  AddUnstored(unstored);
}

void WindowJournal::Discard(
    const std::function<bool(const wire::Batch&)>& counts) {
  Close();
  const auto hosts = HostJournals(folder_);
  if (!hosts.ok()) return;
  // A batch that was sent again can be in two journals.
  std::set<std::pair<std::uint32_t, std::uint64_t>> seen;
  for (const auto& [start, files] : *hosts) {
    for (const Path& file : files) {
      std::string host;
      ReadJournal<wire::JournalRecord>(
          file,
          [&](const wire::JournalRecord& record, const JournalReader&) {
            if (record.has_host()) host = record.host();
            const wire::Batch& batch = record.batch();
            if (record.has_batch() && counts(batch) &&
                seen.emplace(batch.task(), batch.sequence()).second)
              Refuse(host, batch);
            return absl::OkStatus();
          })
          .IgnoreError();
      // A file that a relay has open would keep its room.
      std::ignore = truncate(file.c_str(), 0);
      RemoveTree(file);
    }
  }
}

// The run says which ranks it lacks if this fails.
void WindowJournal::RescueTo(const Path& folder) const {
  mkdir(folder.c_str(), 0700);
  for (const auto& [name, writer] : writers_) {
    if (!Exists(folder / name)) writer.CopyTo(folder / name).IgnoreError();
  }
}

absl::Status WindowJournal::Absorb(WindowJournal other) {
  for (const auto& [rank, unstored] : other.unstored_) AddUnstored(unstored);
  other.Close();
  const auto hosts = HostJournals(other.folder_);
  if (!hosts.ok()) return absl::OkStatus();
  TFPROF_RETURN_IF_ERROR(Writer(kWindowFile).status());
  // Moved, as a relay may still be writing to one.
  for (const auto& [start, files] : *hosts) {
    for (const Path& file : files) {
      TFPROF_RETURN_IF_ERROR(
          Rename(file, folder_ / absl::StrCat(start, ".",
                                              absl::Hex(StableHash(absl::StrCat(
                                                  file.string(), WallNs()))))));
    }
  }
  RemoveWindow(other.folder_);
  return absl::OkStatus();
}

std::string WindowJournal::FileOf(const std::string& host) const {
  return absl::StrCat(SafeFileName(host), kHostSuffix,
                      relay_ == 0 ? "" : absl::StrCat(".", relay_));
}

absl::StatusOr<JournalWriter*> WindowJournal::Writer(
    const std::string& file_name, const std::string& first) {
  if (const auto open = writers_.find(file_name); open != writers_.end()) {
    return &open->second;
  }
  // The parents are not made: the job's folder must never come back without its
  // mode.
  if (mkdir(folder_.c_str(), 0700) != 0 && errno != EEXIST) {
    return FileError("create", folder_);
  }
  TFPROF_ASSIGN_OR_RETURN(JournalWriter writer,
                          JournalWriter::Open(folder_ / file_name));
  if (!first.empty()) TFPROF_RETURN_IF_ERROR(writer.Append(first));
  return &writers_.emplace(file_name, std::move(writer)).first->second;
}

Path WindowFolder(const Path& job_folder, std::uint32_t number) {
  return job_folder / absl::StrCat("window-", number);
}

absl::StatusOr<StoredWindow> ReadWindowJournal(const Path& folder) {
  StoredWindow window{folder};
  TFPROF_RETURN_IF_ERROR(ReadJournal<wire::JournalRecord>(
      folder / kWindowFile,
      [&](const wire::JournalRecord& record, const JournalReader&) {
        if (record.has_window()) window.info = record.window();
        if (record.has_clock_sample()) {
          window.clock_samples.push_back(record.clock_sample());
        }
        return absl::OkStatus();
      }));
  if (!window.info.has_steps()) {
    return absl::DataLossError(
        absl::StrCat((folder / kWindowFile).string(), " is incomplete"));
  }
  return window;
}

absl::StatusOr<StoredWindow> ReadWindow(const Path& folder) {
  TFPROF_ASSIGN_OR_RETURN(StoredWindow window, ReadWindowJournal(folder));
  TFPROF_ASSIGN_OR_RETURN(auto hosts, HostJournals(folder));
  for (auto& [start, files] : hosts)
    window.host_journals.push_back(std::move(files));
  return window;
}

std::uint32_t RelayOfJournal(const Path& journal) {
  const std::string extension = journal.extension();
  std::uint32_t relay = 0;
  return absl::SimpleAtoi(absl::StripPrefix(extension, "."), &relay) ? relay
                                                                     : 0;
}

void RemoveWindow(const Path& folder) {
  const Path trash = folder.parent_path() / "trash";
  RemoveTree(trash);
  RemoveTree(Rename(folder, trash).ok() ? trash : folder);
}

}  // namespace tfprof::trace
