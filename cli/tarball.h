#ifndef TFPROF_CLI_TARBALL_H_
#define TFPROF_CLI_TARBALL_H_

#include <archive.h>

#include <cstdint>
#include <ctime>
#include <memory>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "base/files.h"
#include "cli/progress_line.h"

namespace tfprof::cli {

// Writes a .tar.gz that any tar opens.
class Tarball {
 public:
  absl::Status Open(const File& output);
  // A file that is still growing is taken as it is now.
  absl::Status Add(const Path& source, const Path& name,
                   ProgressLine& progress);
  absl::Status AddText(absl::string_view text, const Path& name);
  absl::Status Close();

 private:
  absl::Status StartEntry(const Path& name, std::uint64_t size,
                          std::time_t modified);
  absl::Status Write(absl::string_view bytes);
  absl::Status Check(bool succeeded) const;

  Path path_;
  std::unique_ptr<archive, decltype(&archive_write_free)> archive_{
      archive_write_new(), &archive_write_free};
};

}  // namespace tfprof::cli

#endif  // TFPROF_CLI_TARBALL_H_
