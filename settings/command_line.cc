#include "settings/command_line.h"

#include <getopt.h>

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/status_macros.h"

namespace tfprof {
namespace {

constexpr std::size_t kMaxConfigBytes = std::size_t{1} << 20;

absl::Status UsageError(absl::string_view cause) {
  return absl::InvalidArgumentError(
      absl::StrCat(cause, ". See `tfprof-agent --help`."));
}

absl::StatusOr<Config> LoadFile(const CommandLine& command_line,
                                const PathContext& context) {
  const bool is_named = command_line.config_file ||
                        !context.environment.Get("TFPROF_CONFIG").empty();
  const std::string file = ConfigFile(command_line, context.environment);
  const absl::StatusOr<std::string> yaml = ReadFile(file, kMaxConfigBytes);
  if (yaml.ok()) return ParseConfig(*yaml, file, context);
  if (!is_named && absl::IsNotFound(yaml.status())) return Config();
  return absl::InvalidArgumentError(absl::StrCat(
      yaml.status().message(), ". Point ",
      !is_named || command_line.config_file ? "--config" : "TFPROF_CONFIG",
      " to a YAML file that every node can read."));
}

absl::StatusOr<std::vector<StepRange>> WindowsOf(
    const std::vector<std::string>& flags) {
  std::vector<StepRange> ranges;
  for (const std::string& flag : flags) {
    if (flag == "none") continue;
    TFPROF_ASSIGN_OR_RETURN(const std::vector<StepRange> parsed,
                            ParseStepRanges(flag));
    ranges.insert(ranges.end(), parsed.begin(), parsed.end());
  }
  return ToWindows(std::move(ranges));
}

absl::Status CheckPlace(const CommandLine& parsed) {
  constexpr std::uint32_t kMaxTasks = 1 << 20;
  std::uint32_t task = 0;
  std::uint32_t count = kMaxTasks;
  if (parsed.task_count && (!absl::SimpleAtoi(*parsed.task_count, &count) ||
                            count == 0 || count > kMaxTasks))
    return UsageError("--tasks needs a number from 1 to 1048576");
  if (parsed.task && (!absl::SimpleAtoi(*parsed.task, &task) || task >= count))
    return UsageError(
        absl::StrCat("--task needs a number from 0 to ", count - 1));
  return absl::OkStatus();
}

void PassToScript(const std::string& option,
                  std::vector<std::string>& command) {
  auto script = command.begin();
  if (Path(*script).filename().string().starts_with("python")) {
    script = std::find_if(
        script + 1, command.end(),
        [](const std::string& word) { return !word.starts_with('-'); });
  }
  command.insert(script == command.end() ? script : script + 1, option);
}

}  // namespace

absl::string_view Usage() {
  return R"(Usage: tfprof-agent [OPTION]... [--] COMMAND [ARGUMENT]...

Runs COMMAND and profiles some of its training steps. In a job with several
tasks, put tfprof-agent after srun, mpirun or another launcher, so that each
task has an agent. Afterwards, `tfprof report` explains the profile.

Options:
  --steps RANGE   Profile these steps, counted from 1 (default: 10-20). Repeat
                  the option to profile several ranges. With `none`, nothing is
                  profiled until you run `tfprof capture`.
  --logdir DIR    Write the profile to DIR (default: logs). It must be on a
                  file system that all nodes share. %j stands for the job's id,
                  as in logs/%j.
  --config FILE   Read more settings from this YAML file. The default is
                  $TFPROF_CONFIG, or else ./tfprof.yaml or ./tfprof.yml. Options
                  on the command line override the file.
  --external-aggregator
                  Let a tfprof-aggregator that you have started on a node of
                  its own gather the events and write the profile.
  --help          Print this help.
  --version       Print the version.

These options are needed only under a launcher that tfprof does not know:
  --task N        The number of this agent in its job, counted from 0.
  --tasks N       The number of agents in the job.
  --job NAME      A name that all agents of this job share, and that no other
                  running job has.

The exit status is that of COMMAND. If COMMAND could not be started, the status
is 125 for an error in tfprof's options or setup, 126 if COMMAND cannot be run,
and 127 if it was not found.

Examples:
  srun tfprof-agent python train.py
  mpirun -n 4 tfprof-agent --steps 10-20 --steps 500-520 python train.py
  tfprof-agent --task 3 --tasks 8 --job my-run-17 python train.py
)";
}

absl::StatusOr<CommandLine> ParseCommandLine(int argc, char** argv) {
  static constexpr std::array<option, 10> kOptions = {{
      {"config", required_argument, nullptr, 'c'},
      {"logdir", required_argument, nullptr, 'l'},
      {"steps", required_argument, nullptr, 's'},
      {"external-aggregator", no_argument, nullptr, 'e'},
      {"task", required_argument, nullptr, 't'},
      {"tasks", required_argument, nullptr, 'n'},
      {"job", required_argument, nullptr, 'j'},
      {"help", no_argument, nullptr, 'h'},
      {"version", no_argument, nullptr, 'v'},
  }};
  CommandLine parsed;
  const char* local_rank = nullptr;
  // deepspeed puts this option right after the program that it starts.
  if (argc > 1 && absl::StartsWith(argv[1], "--local_rank=")) {
    local_rank = *++argv;
    --argc;
  }
  optind = 0;
  for (;;) {
    const char* word = argv[optind == 0 ? 1 : optind];
    // The + stops getopt at the command, whose options are its own.
    const int option = getopt_long(argc, argv, "+:h", kOptions.data(), nullptr);
    if (option == -1) break;
    if (option == ':' || (optarg != nullptr && *optarg == '\0')) {
      return UsageError(absl::StrCat(word, " needs a value"));
    }
    switch (option) {
      case 'c':
        parsed.config_file = optarg;
        break;
      case 'l':
        parsed.logdir = optarg;
        break;
      case 's':
        parsed.steps.emplace_back(optarg);
        break;
      case 'e':
        parsed.external_aggregator = true;
        break;
      case 't':
        parsed.task = optarg;
        break;
      case 'n':
        parsed.task_count = optarg;
        break;
      case 'j':
        parsed.job = optarg;
        break;
      case 'h':
        parsed.help = true;
        break;
      case 'v':
        parsed.version = true;
        break;
      default:
        return UsageError(absl::StrCat("unknown option ", word));
    }
  }
  parsed.options.assign(argv + 1, argv + optind);
  if (!parsed.options.empty() && parsed.options.back() == "--")
    parsed.options.pop_back();
  parsed.command.assign(argv + optind, argv + argc);
  if (parsed.command.empty() && !parsed.help && !parsed.version) {
    return UsageError(
        "there is no command to run. Name one, as in `tfprof-agent python "
        "train.py`");
  }
  TFPROF_RETURN_IF_ERROR(CheckPlace(parsed));
  if (local_rank != nullptr && !parsed.command.empty())
    PassToScript(local_rank, parsed.command);
  return parsed;
}

std::string ConfigFile(const CommandLine& command_line,
                       const Environment& environment) {
  std::string named =
      command_line.config_file.value_or(environment.Get("TFPROF_CONFIG"));
  if (!named.empty()) return named;
  return !Exists("tfprof.yaml") && Exists("tfprof.yml") ? "tfprof.yml"
                                                        : "tfprof.yaml";
}

std::string UnreadConfigWarning(const CommandLine& command_line,
                                const Environment& environment) {
  if (command_line.config_file || !environment.Get("TFPROF_CONFIG").empty() ||
      !Exists("tfprof.yaml") || !Exists("tfprof.yml"))
    return "";
  return "this folder has both tfprof.yaml and tfprof.yml, and only "
         "tfprof.yaml is read. Remove one of the two.";
}

absl::StatusOr<Config> LoadConfig(const CommandLine& command_line,
                                  const PathContext& context) {
  TFPROF_ASSIGN_OR_RETURN(Config config, LoadFile(command_line, context));
  if (command_line.external_aggregator) config.external_aggregator = true;
  if (command_line.logdir) {
    // The shell has expanded ~ and variables already, so only %j is replaced.
    config.logdir = absl::StrReplaceAll(*command_line.logdir,
                                        {{"%%", "%"}, {"%j", context.job}});
  }
  if (!command_line.steps.empty()) {
    const auto windows = WindowsOf(command_line.steps);
    if (!windows.ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat("--steps: ", windows.status().message()));
    }
    config.windows = *windows;
    config.time_windows.clear();
    config.windows_are_default = false;
  }
  return config;
}

}  // namespace tfprof
