#ifndef TFPROF_CLI_PACK_H_
#define TFPROF_CLI_PACK_H_

#include <string>

#include "absl/status/status.h"

namespace tfprof::cli {

struct PackOptions {
  std::string logdir = "logs";
  std::string output;  // Empty for the default.
};

// Writes a .tar.gz with one folder in it, which holds the logs directory's
// profiles and event files, but no keys, journals or caches.
absl::Status Pack(const PackOptions& options);

}  // namespace tfprof::cli

#endif  // TFPROF_CLI_PACK_H_
