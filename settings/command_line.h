#ifndef TFPROF_SETTINGS_COMMAND_LINE_H_
#define TFPROF_SETTINGS_COMMAND_LINE_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "settings/config.h"
#include "settings/config_file.h"

namespace tfprof {

absl::string_view Usage();

struct CommandLine {
  bool help = false;
  bool version = false;
  bool external_aggregator = false;
  std::optional<std::string> config_file;
  std::optional<std::string> logdir;
  std::vector<std::string> steps;
  // The agent's place in its job, where the user states it.
  std::optional<std::string> task;
  std::optional<std::string> task_count;
  std::optional<std::string> job;
  // The words ahead of the command.
  std::vector<std::string> options;
  std::vector<std::string> command;
};

absl::StatusOr<CommandLine> ParseCommandLine(int argc, char** argv);

// The file that LoadConfig reads if that file exists.
std::string ConfigFile(const CommandLine& command_line,
                       const Environment& environment);

// Empty unless a file that looks like the config is passed over.
std::string UnreadConfigWarning(const CommandLine& command_line,
                                const Environment& environment);

// Flags come first, then the file, then the defaults. The file is that of
// --config, $TFPROF_CONFIG, ./tfprof.yaml or ./tfprof.yml, in this order.
absl::StatusOr<Config> LoadConfig(const CommandLine& command_line,
                                  const PathContext& context);

}  // namespace tfprof

#endif  // TFPROF_SETTINGS_COMMAND_LINE_H_
