#ifndef TFPROF_CLI_VIEW_H_
#define TFPROF_CLI_VIEW_H_

#include <optional>
#include <string>

#include "absl/status/status.h"

namespace tfprof::cli {

struct ViewOptions {
  std::string logs = "logs";
  std::optional<int> port;  // 0 for any.
  bool allow_public_ports = false;
};

// Runs the viewer on loopback, until it ends or is interrupted.
absl::Status View(const ViewOptions& options);

}  // namespace tfprof::cli

#endif  // TFPROF_CLI_VIEW_H_
