// The commands of `tfprof`, one file each. They describe their options as data,
// so that only main.cc pays for compiling the parser's large header.

#ifndef TFPROF_CLI_COMMANDS_COMMANDS_H_
#define TFPROF_CLI_COMMANDS_COMMANDS_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "base/os/clocks.h"

namespace tfprof::cli {

// A path that may also be given as all the entries of a folder, as by `logs/*`.
struct PathOrPattern {
  std::string* path;
};

struct Option {
  // The message of an error is shown as a mistake in the command line.
  using Parser = std::function<absl::Status(const std::string&)>;

  // Without a leading hyphen, it is a positional argument. A word after a space
  // names the value in the help, as in "--html FILE".
  const char* name;
  // A bool makes a flag, and a vector takes a list with commas.
  std::variant<bool*, std::string*, std::optional<std::string>*, std::uint64_t*,
               std::optional<int>*, std::vector<std::string>*, Parser,
               PathOrPattern>
      target;
  std::string help;  // Empty for a hidden option.
  std::optional<std::pair<int, int>> range;
  std::vector<std::string> choices;
  std::vector<std::string> excludes;  // The names of earlier options.
  bool is_required = false;
};

struct Outcome {
  absl::Status
      error;  // Unless it is OK, it is printed, and tfprof exits with 1.
  int exit_status = 0;
};

struct Command {
  const char* name;
  const char* summary;
  std::vector<Option> options;
  const char* footer;
  // The function owns the targets of the options.
  std::function<Outcome()> run;
};

inline constexpr const char* kRunsHelp =
    "The profile to read. This can be a logs directory, its tarball, the "
    "folder of one run, an .xplane.pb file, or a file or folder of traces from "
    "PyTorch's profiler";
inline constexpr const char* kWhereHelp =
    "The job's logs directory, or its Slurm job id (default: logs)";
inline constexpr const char* kJobHelp =
    "Choose the job by its Slurm id or its name, if several jobs share the "
    "logs directory";

// An option that takes a time of up to a day.
Option DurationOption(const char* name, Millis& target, const char* help);

// In the order of `tfprof --help`.
std::vector<Command> AllCommands();

Command CaptureCommand();
Command DiffCommand();
Command DoctorCommand();
Command ExportCommand();
Command PackCommand();
Command RecoverCommand();
Command ReportCommand();
Command StatusCommand();
Command ViewCommand();

}  // namespace tfprof::cli

#endif  // TFPROF_CLI_COMMANDS_COMMANDS_H_
