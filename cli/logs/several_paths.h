// Makes sense of the paths that the shell has made of a pattern like `logs/*`.

#ifndef TFPROF_CLI_LOGS_SEVERAL_PATHS_H_
#define TFPROF_CLI_LOGS_SEVERAL_PATHS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace tfprof::cli {

// Returns the only path, or the folder of which `paths` are all the visible
// entries. Any other choice is an error, as the folder has more than the user
// has asked for. `command` is for the remedy.
absl::StatusOr<std::string> AsOnePath(const std::vector<std::string>& paths,
                                      absl::string_view command);

}  // namespace tfprof::cli

#endif  // TFPROF_CLI_LOGS_SEVERAL_PATHS_H_
