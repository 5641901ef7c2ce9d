// tfprof doctor: checks what a job needs, or explains what a job has written.

#include <memory>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "aggregator/job/window.h"
#include "base/network/network.h"
#include "base/text/text.h"
#include "cli/commands/commands.h"
#include "cli/doctor/checklist.h"
#include "cli/doctor/host_checks.h"
#include "cli/doctor/latest_profile.h"
#include "cli/doctor/logs_checks.h"
#include "cli/doctor/trial_job.h"
#include "cli/support/terminal.h"
#include "launch/task/lasting_logs.h"
#include "settings/command_line.h"

namespace tfprof::cli {
namespace {

struct DoctorOptions {
  std::optional<std::string> logs;
  CommandLine agent;
  std::string python;
  bool makes_trial_steps = false;
};

std::string PlanText(const Config& config) {
  using aggregator::Window;
  std::vector<std::string> windows;
  windows.reserve(config.windows.size() + config.time_windows.size());
  for (const StepRange& range : config.windows)
    windows.push_back(TextOf(Window{range.first, range.last}));
  for (const StepRange& range : config.time_windows)
    windows.push_back(
        TextOf(Window{range.first, range.last, Window::Kind::kTime}));
  if (config.every_steps > 0)
    windows.push_back("every " + Count(config.every_steps, "step"));
  if (config.look_back_steps > 0)
    windows.push_back("a look-back of " +
                      Count(config.look_back_steps, "step"));
  return windows.empty() ? "nothing is recorded until you run `tfprof capture`"
                         : absl::StrJoin(windows, ", ");
}

void CheckBeforeJob(const DoctorOptions& options, Task task, Checklist& list) {
  const absl::StatusOr<Installation> installation = FindInstallation();
  if (!installation.ok())
    return list.Fail("tfprof", installation.status().message());
  task.installation = *installation;
  list.Pass("tfprof", TFPROF_VERSION " in " + installation->programs.string());

  const auto config =
      LoadConfig(options.agent, {task.environment, task.placement.job_label()});
  if (config.ok()) {
    task.config = *config;
    const std::string file = ConfigFile(options.agent, task.environment);
    list.Pass("config",
              absl::StrCat(Exists(file) ? file
                                        : "There is no " + file +
                                              ", so the defaults apply",
                           ": ", PlanText(*config)));
    if (const std::string warning =
            UnreadConfigWarning(options.agent, task.environment);
        !warning.empty())
      list.Warn("config", warning);
    if (const std::string news = KeepLogsOutOfContainer(task);
        !news.empty() && task.placement.task == 0)
      list.Warn("container", news);
  } else if (task.placement.task == 0) {
    list.Fail("config", config.status().message());
  }
  if (!task.placement.doubt.empty())
    list.Warn("launcher", task.placement.doubt);
  // The trial job comes first, while the tasks are still in step with each
  // other.
  const bool is_first_on_host = task.placement.local_task == 0;
  const bool is_writable = !config.ok() || !is_first_on_host ||
                           CheckLogdir(task.config.logdir, list);
  if (config.ok() && is_writable) RunTrialJob(task, list);
  if (!is_first_on_host) return;
  CheckGpu(task, CheckPython(options.python, task.config, list), list);
  if (task.placement.task != 0) return;
  CheckMpi(task, list);
  CheckViewer(false, list);
  CheckLatestProfile(task.config.logdir, list);
}

// Returns whether no check failed.
bool Doctor(const DoctorOptions& options) {
  Task task{.environment = Environment::OfThisProcess()};
  task.placement = FindPlacement(task.environment);
  const bool is_first = task.placement.task == 0;
  Checklist list(is_first ? "" : HostName());
  if (!options.logs) {
    CheckBeforeJob(options, task, list);
  } else if (is_first) {
    CheckLogs(*options.logs, list);
    CheckViewer(true, list);
  }
  if (is_first) {
    Print({"",
           absl::StrCat(
               "The checks found ", Count(list.failures(), "failure"), " and ",
               Count(list.warnings(), "warning"),
               task.placement.single_host
                   ? "."
                   : " on this host. Other hosts print their own failures.")});
  }
  return list.failures() == 0;
}

}  // namespace

Command DoctorCommand() {
  const auto options = std::make_shared<DoctorOptions>();
  const auto before_job = [](Option option) {
    option.excludes = {"logs"};
    return option;
  };
  return {
      "doctor",
      "Check your setup, find your latest profile, or explain why one is "
      "missing",
      {{"logs", &options->logs,
        "A logs directory or its tarball. If you give one, doctor checks the "
        "profiles in it instead of your setup"},
       before_job({"--config", &options->agent.config_file,
                   "The config file that you will give to tfprof-agent"}),
       before_job({"--logdir", &options->agent.logdir,
                   "The logs directory that you will give to tfprof-agent"}),
       before_job({"--python", &options->python,
                   "The Python that the job will run. The default is the one "
                   "on PATH"}),
       {"--make-trial-steps", &options->makes_trial_steps}},
      "The exit status is 1 if a check failed.\n\nExamples:\n  tfprof doctor\n "
      " srun --nodes=2 --gpus-per-node=1 tfprof doctor\n  tfprof doctor logs",
      [options] {
        if (!options->makes_trial_steps)
          return Outcome{.exit_status = Doctor(*options) ? 0 : 1};
        MakeTrialSteps();
        return Outcome();
      }};
}

}  // namespace tfprof::cli
