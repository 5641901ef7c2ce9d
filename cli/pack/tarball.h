#ifndef TFPROF_CLI_PACK_TARBALL_H_
#define TFPROF_CLI_PACK_TARBALL_H_

#include <archive.h>
#include <sys/stat.h>

#include <cstdint>
#include <ctime>
#include <memory>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "base/files/files.h"
#include "cli/support/terminal.h"

namespace tfprof::cli {

// Writes a .tar.gz that any tar opens.
class Tarball {
 public:
  absl::Status Open(const File& output);
  // A file that is still growing is taken as it is now. The error is DataLoss
  // if it cannot be read to that size, and zeros then stand for the rest.
  // `ending` is added to its content.
  absl::Status Add(const File& file, const Path& name, absl::string_view ending,
                   ProgressLine& progress);
  absl::Status AddPrivateFolder(const Path& name);
  absl::Status AddText(absl::string_view text, const Path& name);
  absl::Status Close();

 private:
  absl::Status StartEntry(const Path& name, std::uint64_t size,
                          std::time_t modified, mode_t mode = S_IFREG | 0644);
  absl::Status Write(absl::string_view bytes);
  absl::Status Check(bool succeeded) const;

  Path path_;
  std::unique_ptr<archive, decltype(&archive_write_free)> archive_{
      archive_write_new(), &archive_write_free};
};

}  // namespace tfprof::cli

#endif  // TFPROF_CLI_PACK_TARBALL_H_
