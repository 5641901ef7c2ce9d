// tfprof-agent: runs one task's command, and profiles it.

#include <unistd.h>

#include <iostream>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/files/folders.h"
#include "base/os/local_socket.h"
#include "base/process/process_table.h"
#include "base/status_macros.h"
#include "base/text/text.h"
#include "launch/placement/host_group.h"
#include "launch/placement/placement.h"
#include "launch/task/host_claim.h"
#include "launch/task/installation.h"
#include "launch/task/lasting_logs.h"
#include "launch/task/launcher_command.h"
#include "node_agent/supervisor/command.h"
#include "node_agent/supervisor/startup_error.h"
#include "node_agent/supervisor/supervisor.h"
#include "node_agent/worker/worker.h"
#include "proto/layouts/collector_protocol.h"
#include "settings/command_line.h"

namespace tfprof::agent {
namespace {

constexpr int kTfprofError = 125;
constexpr int kCannotRun = 126;
constexpr int kNotFound = 127;

// Only a mistake that every task would meet stops the job, since the other
// tasks would hang if only some ended here. On several hosts, the aggregator
// reports an unusable logs directory.
absl::Status CheckLogdir(const Path& logdir, const Placement& placement) {
  if (!placement.single_host) return absl::OkStatus();
  const char* action = Exists(logdir) ? "write to" : "create";
  const Path existing = NearestExisting(logdir);
  if (access((existing / ".").c_str(), W_OK | X_OK) == 0)
    return absl::OkStatus();
  const absl::Status status = FileError(action, logdir);
  return WithRemedy(status,
                    "Give --logdir a directory that all nodes can write to.");
}

absl::StatusOr<Task> PrepareTask(const CommandLine& command_line,
                                 const Environment& environment,
                                 const Placement& placement) {
  Task task{.placement = placement, .environment = environment};
  TFPROF_ASSIGN_OR_RETURN(
      task.config,
      LoadConfig(command_line, {environment, placement.job_label()}));
  if (const std::string warning =
          UnreadConfigWarning(command_line, environment);
      !warning.empty() && placement.task == 0)
    Say(warning);
  TFPROF_ASSIGN_OR_RETURN(task.installation, FindInstallation());
  if (const std::string news = KeepLogsOutOfContainer(task);
      !news.empty() && placement.task == 0)
    Say(news);
  TFPROF_RETURN_IF_ERROR(CheckLogdir(task.config.logdir, placement));
  return task;
}

Placement PlacementOf(const CommandLine& command_line,
                      Environment environment) {
  const auto state = [&](const char* variable, const auto& value) {
    if (value) environment.Set(variable, *value);
  };
  state(kTaskVariable, command_line.task);
  state(kTaskCountVariable, command_line.task_count);
  state(kJobVariable, command_line.job);
  return FindPlacement(environment);
}

// Not every launcher passes on the variables that name the config and the job.
std::vector<std::string> AgentWords(const CommandLine& command_line,
                                    const Task& task) {
  std::vector<std::string> words = {task.installation.agent()};
  for (const auto& [option, variable] :
       {std::pair("--config=", "TFPROF_CONFIG"),
        std::pair("--job=", kJobVariable)}) {
    if (const std::string value = task.environment.Get(variable);
        !value.empty())
      words.push_back(option + value);
  }
  words.insert(words.end(), command_line.options.begin(),
               command_line.options.end());
  return words;
}

// If the command is a launcher that can reach other hosts, this process turns
// into that launcher, with agents in front of its ranks. It returns otherwise.
void GiveWayToLauncher(CommandLine command_line, Task& task) {
  Placement& placement = task.placement;
  if (command_line.task || command_line.task_count ||
      (placement.world_size > 1 && !placement.size_is_guessed))
    return;
  const LauncherCommand launcher = PutAgentsInside(
      command_line.command, AgentWords(command_line, task), task.environment);
  using enum LauncherCommand::Kind;
  if (launcher.kind == kRewritten) {
    execvpe(launcher.words[0].c_str(), ToExecArray(launcher.words).data(),
            ToExecArray(launcher.environment.entries()).data());
  } else if (launcher.kind == kLocal && placement.size_is_guessed) {
    command_line.task = "0";
    command_line.task_count = "1";
    placement = PlacementOf(command_line, task.environment);
  } else if (launcher.kind == kUnclear && placement.world_size == 1) {
    placement.doubt = absl::StrCat(
        "only ranks on this host are profiled, because tfprof-agent comes "
        "before `",
        command_line.command[0],
        "` in the command. Put tfprof-agent after that launcher's options, "
        "directly before the program that trains, as in `LAUNCHER OPTIONS "
        "tfprof-agent python train.py`.");
  }
}

// The task that a lone agent turns out to be, going by a process that wants to
// be its rank. This runs in the worker.
std::optional<Task> TaskAbove(pid_t rank, const CommandLine& command_line,
                              Task task) {
  // A rank that srun has started is no sign of agents on the other hosts.
  if (command_line.task_count ||
      !task.environment.Get(kTaskCountVariable).empty() ||
      !IsAncestor(getppid(), rank))
    return std::nullopt;
  std::vector<std::string> entries =
      absl::StrSplit(ReadProcFile(rank, "environ"), '\0');
  Environment environment(std::move(entries));
  if (command_line.job) environment.Set(kJobVariable, *command_line.job);
  const std::optional<Placement> placement = PlacementOfHost(environment);
  if (!placement) return std::nullopt;
  // The logs directory may have the job's name in it.
  if (placement->job_label() != task.placement.job_label()) {
    task.config.logdir = absl::StrReplaceAll(
        task.config.logdir.string(),
        {{task.placement.job_label(), placement->job_label()}});
  }
  task.placement = *placement;
  return task;
}

Environment CommandEnvironment(const Task& task, const std::string& socket) {
  Environment environment = task.environment;
  environment.Set(collector_protocol::kSocketVariable, socket);
  const std::string users_path = environment.Get("PYTHONPATH");
  environment.Set("PYTHONPATH",
                  absl::StrCat(task.installation.python_hooks().string(),
                               users_path.empty() ? "" : ":", users_path));

  const std::string library = task.installation.collector();
  environment.Set(collector_protocol::kLibraryVariable, library);
  // A tool that was there first, such as Nsight, keeps its place.
  const auto inject = [&](absl::string_view variable) {
    if (environment.Get(variable).empty()) environment.Set(variable, library);
  };
  const Config& config = task.config;
  for (const auto& vendor : collector_protocol::kGpuVendors) {
    if (config.gpu != GpuMode::kOff) inject(vendor.driver_variable);
    // Without the range that marks steps, there would be no profile at all.
    if (!config.step_nvtx_range.empty())
      environment.Set(vendor.ranges_variable, library);
    if (config.nvtx) inject(vendor.ranges_variable);
  }
  if (config.AttachesEarly())
    environment.Set(collector_protocol::kAttachEarlyVariable, "1");
  ExportSettings(config, environment);
  return environment;
}

int ReportUnstartedCommand(const Placement& placement,
                           const absl::Status& error) {
  const bool missing = absl::IsNotFound(error);
  ReportStartupError(placement,
                     absl::StrCat(error.message(),
                                  missing ? ". Check its name, and PATH."
                                          : ". Check that it is executable."));
  if (absl::IsInternal(error)) return kTfprofError;
  return missing ? kNotFound : kCannotRun;
}

int RunTask(Task task, const CommandLine& command_line,
            const InheritedState& inherited, char** argv) {
  const std::vector<std::string>& command = command_line.command;
  if (!task.placement.doubt.empty()) Say(task.placement.doubt);
  UniqueFd launch_number = NumberLaunch(task);
  LocalListener listener = ListenLocally();
  if (!listener.fd) {
    ReportStartupError(task.placement,
                       absl::StrCat(FileError("create", "a socket").message(),
                                    ". Check the limit on open files."));
    return kTfprofError;
  }
  const absl::StatusOr<pid_t> pid =
      inherited.StartCommand(command, CommandEnvironment(task, listener.name));
  if (!pid.ok()) return ReportUnstartedCommand(task.placement, pid.status());

  // From here on, nothing may keep the agent from passing on the command's
  // status.
  absl::StatusOr<WorkerLink> forked =
      WorkerLink::Fork(argv, command, [&](const SupervisorLink& supervisor) {
        inherited.CloseDescriptors();
        // The task's next command can start while a worker still lingers.
        launch_number.Reset();
        RunWorker(task, std::move(listener.fd), supervisor, [&](pid_t rank) {
          return TaskAbove(rank, command_line, task);
        });
      });
  listener.fd.Reset();
  std::optional<WorkerLink> worker;
  if (forked.ok()) {
    worker = *std::move(forked);
  } else {
    Say(absl::StrCat(forked.status().message(),
                     ". The command runs unprofiled. Check the limit on "
                     "processes."));
  }
  inherited.CloseDescriptors(task.placement.launcher_fd);
  ExitLike(Supervise(*pid, std::move(worker), inherited.handled_signals(),
                     task.config.timeout));
}

int Main(int argc, char** argv) {
  const absl::StatusOr<CommandLine> command_line = ParseCommandLine(argc, argv);
  if (command_line.ok() && (command_line->help || command_line->version)) {
    std::cout << (command_line->help ? Usage()
                                     : "tfprof-agent " TFPROF_VERSION "\n");
    return 0;
  }
  const Environment environment = Environment::OfThisProcess();
  const Placement placement =
      PlacementOf(command_line.value_or(CommandLine()), environment);
  absl::StatusOr<Task> task =
      command_line.ok() ? PrepareTask(*command_line, environment, placement)
                        : command_line.status();
  if (!task.ok()) {
    ReportStartupError(placement, task.status().message());
    return kTfprofError;
  }
  GiveWayToLauncher(*command_line, *task);
  return RunTask(*std::move(task), *command_line, InheritedState(), argv);
}

}  // namespace
}  // namespace tfprof::agent

int main(int argc, char** argv) { return tfprof::agent::Main(argc, argv); }
