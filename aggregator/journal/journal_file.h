// An append-only file of checksummed records. docs/formats.md has the layout.

#ifndef TFPROF_AGGREGATOR_JOURNAL_JOURNAL_FILE_H_
#define TFPROF_AGGREGATOR_JOURNAL_JOURNAL_FILE_H_

#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "base/files.h"
#include "proto/journal.pb.h"

namespace tfprof::aggregator {

class JournalWriter {
 public:
  static absl::StatusOr<JournalWriter> Create(const Path& path);

  // On failure the file is as it was.
  absl::Status Append(const wire::JournalRecord& record,
                      absl::string_view payload = "");

 private:
  explicit JournalWriter(File file) : file_(std::move(file)) {}
  absl::Status AppendBytes(absl::string_view bytes);

  File file_;
  std::uint64_t size_ = 0;
};

enum class Payloads { kSkip, kRead };

using JournalVisitor = std::function<absl::Status(
    const wire::JournalRecord& record, const std::string& payload)>;

// Visits the records in order. A damaged or cut-off record ends the journal, as
// that is what a kill leaves. A payload is not checked here, and can be short.
absl::Status ReadJournal(const Path& path, Payloads payloads,
                         const JournalVisitor& visit);

}  // namespace tfprof::aggregator

#endif  // TFPROF_AGGREGATOR_JOURNAL_JOURNAL_FILE_H_
