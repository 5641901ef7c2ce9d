// A dead job's folder, through recovery. The input is a spool as it stands, and
// then, in turn, a byte that chooses a file and a record for that file. The
// records get their checksums here.

#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "aggregator/ingest/spool_reader.h"
#include "base/files/journal_file.h"
#include "tests/fuzz/job_support.h"

namespace tfprof::fuzz {
namespace {

std::string Seed(Device device, bool is_look_back) {
  const Job job;
  std::vector<wire::JobRecord> own(3);
  *own[0].mutable_settings() = job.settings();
  *own[1].mutable_hello() = SampleHello();
  own[2].mutable_window()->set_number(1);
  own[2].mutable_window()->set_stage(wire::WindowState::COMPLETE);
  own[2].mutable_window()->add_unstored()->set_events(3);
  std::vector<wire::JournalRecord> stored(5);
  wire::WindowInfo& window = *stored[0].mutable_window();
  window.set_world_size(2);
  window.set_reference_host("a");
  window.mutable_steps()->set_first(is_look_back ? 2 : 1);
  window.mutable_steps()->set_last(3);
  window.set_is_look_back(is_look_back);
  wire::ClockSample& sample = *stored[1].mutable_clock_sample();
  sample.set_host("b");
  sample.set_peer("a");
  sample.set_raw_ns(5);
  sample.set_raw_offset_ns(7);
  stored[2].set_host("b");
  *stored[3].mutable_batch() = SampleBatch(device).first;
  stored[4] = stored[3];
  stored[4].mutable_batch()->set_rank(1);

  wire::AgentMessage hello;
  *hello.mutable_hello() = SampleHello();
  const Path spool = job.directory().SpoolFile(0, 1);
  Require(JournalWriter::Open(spool)
              ->Append(hello.SerializeAsString(), "payload")
              .ok());
  std::vector<std::string> parts = {*ReadFile(spool, 1000)};
  for (const auto& record : own)
    parts.insert(parts.end(), {"0", InFixedOrder(record)});
  for (std::size_t i = 0; i < stored.size(); ++i) {
    parts.insert(parts.end(), {i < 2 ? "1" : "2", InFixedOrder(stored[i])});
  }
  return absl::StrJoin(parts, kSeparator);
}

// The block that goes with a record of a host's journal.
const std::string& PayloadFor(absl::string_view record) {
  static const std::string kGpu = Compress(SampleBatch(Device::kGpu).second);
  static const std::string kXla =
      Compress(SampleBatch(Device::kXlaOnCpu).second);
  return absl::StrContains(record, "gpu") ? kGpu : kXla;
}

}  // namespace

std::vector<std::string> Seeds() {
  return {Seed(Device::kGpu, false), Seed(Device::kGpu, true),
          Seed(Device::kXlaOnCpu, false), Seed(Device::kXlaOnCpu, true)};
}

void Try(absl::string_view input) {
  const Job job;
  const Path& folder = job.directory().path();
  Require(MakeDirectories(folder / "window-1").ok());
  const std::vector<absl::string_view> parts =
      absl::StrSplit(input, kSeparator);
  Require(WriteFileAtomically(job.directory().SpoolFile(0, 1), parts[0]).ok());
  std::array files = {*JournalWriter::Open(folder / "job.journal"),
                      *JournalWriter::Open(folder / "window-1/window.journal"),
                      *JournalWriter::Open(folder / "window-1/b.host.journal")};
  for (std::size_t i = 1; i + 1 < parts.size(); i += 2) {
    if (parts[i].empty()) continue;
    const std::size_t file =
        static_cast<unsigned char>(parts[i][0]) % files.size();
    const absl::string_view record = parts[i + 1];
    Require(
        files[file].Append(record, file == 2 ? PayloadFor(record) : "").ok());
  }
  // Memory and time follow the number of tasks, which has its own limit.
  if (const auto records = aggregator::JobJournal(job.directory()).Read();
      !records.ok() || records->front().settings().task_count() > 1000) {
    return;
  }
  const auto aggregation = *aggregator::Aggregation::Resume(job.directory());
  aggregator::SpoolReader(*aggregation).Read(Millis(0)).IgnoreError();
  job.PublishAndCheck(*aggregation);
}

}  // namespace tfprof::fuzz
