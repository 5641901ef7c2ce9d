#include "aggregator/ingest/spool_reader.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/files/journal_file.h"
#include "base/status_macros.h"
#include "launch/job_folder/job_directory.h"

namespace tfprof::aggregator {

absl::StatusOr<bool> SpoolReader::Read(Millis now) {
  constexpr std::uint64_t kBytesPerCall = std::uint64_t{64} << 20;
  TFPROF_ASSIGN_OR_RETURN(const std::vector<Path> files,
                          ListDirectory(store_.directory().path()));
  std::uint64_t bytes = 0;
  absl::Status trouble;
  wire::AgentMessage message;
  for (const Path& file : files) {
    if (!absl::EndsWith(file.string(), kSpoolSuffix)) continue;
    Position& position = positions_[file];
    // NFS shows another node's writes only to a file that is opened anew.
    absl::StatusOr<JournalReader> reader =
        JournalReader::Open(file, position.offset);
    if (!absl::IsNotFound(reader.status())) trouble.Update(reader.status());
    while (reader.ok()) {
      const absl::StatusOr<bool> found = reader->Next(message);
      trouble.Update(found.status());
      if (!found.value_or(false) || !reader->is_whole()) break;
      const absl::StatusOr<std::string> payload = reader->ReadPayload();
      trouble.Update(payload.status());
      if (!payload.ok()) break;
      if (message.has_hello()) position.identity = message.hello().identity();
      ingest_.Receive(position.identity, message, *payload, now);
      position.offset = reader->offset();
      bytes += reader->offset() - reader->record_offset();
      if (bytes > kBytesPerCall) return false;
    }
  }
  TFPROF_RETURN_IF_ERROR(trouble);
  return true;
}

void SpoolReader::Hear(std::uint32_t task, const wire::AgentMessage& message,
                       Millis now) {
  Spool& spool = spools_[task];
  spool.agent_heard_at = now;
  if (!IsBehind(task)) spool.caught_up_at = now;
  spool.last_report = message.spooled();
  // The report of the exit may have been among those that were skipped, by this
  // aggregator or by one before it.
  if (message.has_task_exit() && !IsBehind(task))
    store_.GiveUpOn(task, message.task_exit().command_failed(), now);
}

std::vector<std::uint32_t> SpoolReader::Poll(Millis now) {
  constexpr Millis kReadInterval(250);
  if (is_all_read_ && now - read_at_ < kReadInterval) return {};
  read_at_ = now;
  bool is_needed = !is_all_read_;
  for (std::uint32_t task = 0; task < spools_.size() && !is_needed; ++task) {
    is_needed =
        IsBehind(task) || (now - spools_[task].agent_heard_at > kQuietAfter &&
                           !store_.job().finished(task));
  }
  if (!is_needed) return {};
  std::vector<std::uint64_t> before(spools_.size());
  for (std::uint32_t task = 0; task < spools_.size(); ++task)
    before[task] = store_.agents()[task].acknowledged;
  is_all_read_ = Read(now).value_or(true);
  std::vector<std::uint32_t> advanced;
  for (std::uint32_t task = 0; task < spools_.size(); ++task) {
    Spool& spool = spools_[task];
    if (store_.agents()[task].acknowledged > before[task] || !is_all_read_) {
      spool.caught_up_at = now;
      advanced.push_back(task);
    } else if (IsBehind(task) &&
               now - spool.caught_up_at > store_.job().timeout()) {
      store_.Acknowledge(task, spool.last_report);
      store_.Notice(
          absl::StrCat("what ", store_.agents()[task].hello.host(),
                       " left in the logs directory cannot be read, so an "
                       "unknown number of its events are missing. Check that "
                       "all nodes see the same directory."));
    }
  }
  return advanced;
}

void SpoolReader::ReadRest(Millis now) {
  for (LoopClock clock; clock.Tick() < store_.job().timeout();) {
    if (Read(now).value_or(true)) return;
  }
}

}  // namespace tfprof::aggregator
