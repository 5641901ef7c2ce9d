// tfprof-script-run JOURNAL FOLDER writes one rank's profile into the folder of
// a script's own profiler. node_agent/ranks/script_run.h says why.

#include <cstdint>
#include <cstdlib>
#include <exception>

#include "absl/strings/str_cat.h"
#include "aggregator/publish/publisher.h"
#include "aggregator/publish/script_folders.h"
#include "base/files/journal_file.h"
#include "base/status_macros.h"
#include "base/text/text.h"
#include "trace/read/journal/window_journal.h"

namespace tfprof::aggregator {
namespace {

absl::Status StoreAsWindow(const Path& batches, const Path& window_folder) {
  trace::WindowJournal window(window_folder);
  std::string host;
  return ReadJournal<wire::JournalRecord>(
      batches,
      [&](const wire::JournalRecord& record,
          const JournalReader& reader) -> absl::Status {
        if (record.has_window()) {
          host = record.window().reference_host();
          return window.Append(record.window());
        }
        TFPROF_ASSIGN_OR_RETURN(const std::string payload,
                                reader.ReadPayload());
        return window.Append(host, record.batch(), payload);
      });
}

absl::Status WriteScriptRun(const Path& batches, const Path& folder) {
  // The agent removes this folder afterwards.
  const Path scratch = batches.parent_path();
  PublishRequest request;
  request.window_folder = scratch / "window";
  request.logdir = scratch / "logs";
  // The script expects one file, which protobuf must still be able to read.
  request.max_file_bytes = std::uint64_t{1900} << 20;
  request.max_steps = UINT64_MAX;
  TFPROF_RETURN_IF_ERROR(StoreAsWindow(batches, request.window_folder));
  trace::Progress progress = 0;
  TFPROF_ASSIGN_OR_RETURN(const Publication publication,
                          Publish(request, progress));
  if (publication.runs.empty()) return absl::OkStatus();
  const PublishedRun& run = publication.runs.front();
  for (const summary::Host& host : run.summary.hosts()) {
    if (host.has_file())
      TFPROF_RETURN_IF_ERROR(
          PlaceInScriptFolder(run.path / host.file(), folder, scratch));
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace tfprof::aggregator

int main(int argc, char** argv) try {
  if (argc != 3) {
    tfprof::Say(
        "tfprof-script-run is an internal program. Run tfprof-agent, which "
        "starts it.");
    return EXIT_FAILURE;
  }
  const absl::Status status =
      tfprof::aggregator::WriteScriptRun(argv[1], argv[2]);
  if (status.ok()) return EXIT_SUCCESS;
  tfprof::Say(absl::StrCat(
      "the folder that the script gave its own profiler stays empty until "
      "tfprof has written the profile of the whole job: ",
      status.message(), ". Check the free space there and in TMPDIR."));
  return EXIT_FAILURE;
} catch (const std::exception&) {
  return EXIT_FAILURE;
}
