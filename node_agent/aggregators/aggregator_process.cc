#include "node_agent/aggregators/aggregator_process.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/network/network.h"
#include "base/os/local_socket.h"
#include "base/process/cores.h"
#include "base/status_macros.h"
#include "base/text/text.h"
#include "proto/wire_timing.h"

namespace tfprof::agent {
namespace {

constexpr Millis kMinute(60'000);
constexpr int kMaxShortLives = 5;

}  // namespace

absl::Status AggregatorChild::Start(const Task& task,
                                    const std::vector<std::string>& options) {
  std::vector<std::string> arguments = {
      task.installation.aggregator(), "--lifeline",
      "--logdir=" + task.config.logdir.string(), "--job=" + task.placement.job};
  if (!task.placement.launch.empty())
    arguments.push_back("--launch=" + task.placement.launch);
  const Config& config = task.config;
  if (!config.interface.empty())
    arguments.push_back("--interface=" + config.interface);
  if (!config.ports.is_any())
    arguments.push_back("--ports=" + config.ports.ToString());
  // The worker may use more than the task's cores, but its parent does not.
  if (config.publishing_yields && IsBoundToCores(getppid()))
    arguments.emplace_back("--yield");
  arguments.insert(arguments.end(), options.begin(), options.end());
  auto [ours, theirs] = LocalSocketPair();
  TFPROF_ASSIGN_OR_RETURN(process,
                          HelperProcess::Start(arguments, task.environment,
                                               {.input_fd = theirs.get()}));
  lifeline = std::move(ours);
  return absl::OkStatus();
}

void AggregatorProcess::Poll(Millis now, bool command_has_ended) {
  if (state_ != State::kRunning) return;
  for (bool pulse = false; child_.lifeline;) {
    const Received received = ReceivePacket(child_.lifeline.get(), pulse);
    if (received == Received::kNothing) break;
    if (received == Received::kClosed) child_.lifeline.Reset();
    has_pulsed_ = has_pulsed_ || received == Received::kPacket;
    pulsed_at_ = now;
  }
  if (command_has_ended && child_.lifeline &&
      !std::exchange(knows_of_end_, true))
    SendPacket(child_.lifeline.get(), true);
  const Millis timeout = task_.config.timeout;
  // A thread that gives way to training is slow to show progress.
  if (!command_has_ended && now - pulsed_at_ > wire::kHeartbeatInterval &&
      HasYieldingThread(child_.process->pid()))
    pulsed_at_ = now;
  if (!child_.lifeline && child_.process->HasEnded()) {
    const int status = child_.process->wait_status();
    if (WIFEXITED(status) && WEXITSTATUS(status) == wire::kStatusForNewFolder)
      return Replace(nullptr, true, now);
    // Status 1 means that the logs directory is unusable, which no restart
    // would mend.
    if (WIFSIGNALED(status) || WEXITSTATUS(status) > 1) {
      if (command_has_ended) ++deaths_at_the_end_;
      return Replace(WIFSIGNALED(status) ? "was killed" : "failed",
                     deaths_at_the_end_ <= 2, now);
    }
    state_ = status != 0 && restarts_ > 0 ? State::kAbandoned : State::kEnded;
  } else if (now - pulsed_at_ >
             (command_has_ended ? timeout : std::max(timeout, kMinute))) {
    Replace("is stuck",
            !std::exchange(was_stuck_at_the_end_, command_has_ended), now);
  }
}

void AggregatorProcess::Replace(const char* fate, bool may_restart,
                                Millis now) {
  child_.process.reset();
  child_.lifeline.Reset();
  short_lives_ = now - started_at_ < kMinute ? short_lives_ + 1 : 0;
  if (!may_restart || short_lives_ > kMaxShortLives) {
    Say(absl::StrCat("the aggregator ",
                     fate != nullptr ? fate : "lost its working folder",
                     " once more, so tfprof has stopped gathering the profile. "
                     "Training continues. Check the free memory of ",
                     HostName(), ", and that the logs directory responds."));
    state_ = State::kAbandoned;
    return;
  }
  if (fate != nullptr) {
    Say(absl::StrCat("the aggregator ", fate,
                     ". That is the process that gathers the profile. A new "
                     "one continues from the saved events, so nothing is lost. "
                     "If this repeats, check the free memory of ",
                     HostName(), "."));
  }
  // An aggregator's first pulse says that there are journals to go on from.
  if (has_pulsed_) ++restarts_;
  Start(now);
}

void AggregatorProcess::Start(Millis now) {
  const Config& config = task_.config;
  const Placement& placement = task_.placement;
  std::vector<std::string> arguments = {
      absl::StrCat("--tasks=", placement.world_size),
      absl::StrCat("--restarts=", restarts_),
      absl::StrCat("--parent=", placement.task),
      absl::StrCat("--leave-free-bytes=", config.leave_free_bytes),
      absl::StrCat("--timeout-ms=", config.timeout.count()),
      absl::StrCat("--max-file-bytes=", config.max_file_bytes),
      absl::StrCat("--max-output-bytes=", config.max_output_bytes),
      config.align_over_mpi ? "--clock=mpi" : "--clock=zmq"};
  if (placement.single_host) arguments.emplace_back("--single-host");
  if (!placement.nodes.empty())
    arguments.push_back("--nodes=" + placement.nodes);
  if (const absl::Status status = child_.Start(task_, arguments);
      !status.ok()) {
    Say(absl::StrCat(status.message(),
                     ". No profile will be written. Check tfprof's "
                     "installation, and the limit on processes."));
    state_ = has_pulsed_ ? State::kAbandoned : State::kEnded;
    return;
  }
  started_at_ = pulsed_at_ = now;
  knows_of_end_ = false;
}

}  // namespace tfprof::agent
