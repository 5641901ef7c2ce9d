#include "node_agent/worker/command_watch.h"

#include <sys/wait.h>

#include <cstring>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"

namespace tfprof::agent {
namespace {

// A command that is told to end may first save its state, until it is killed.
constexpr Millis kPatienceAfterTerm(5000);
constexpr Millis kPatienceForLookBack(1500);

std::string EndText(int wait_status) {
  return WIFSIGNALED(wait_status)
             ? absl::StrCat("was ended by signal ", WTERMSIG(wait_status), " (",
                            strsignal(WTERMSIG(wait_status)), ")")
             : absl::StrCat("exited with status ", WEXITSTATUS(wait_status));
}

}  // namespace

void CommandWatch::Poll(Millis now) {
  ReadNews(now);
  RankHistory& history = ranks_.history();
  if (const std::uint64_t count = history.incident().number();
      std::exchange(incidents_, count) != count) {
    incident_at_ = now;
    uplink_.SendStateSoon();
  }
  // The TaskExit waits for a look-back that this task has just set off, as the
  // aggregator expects nothing after a TaskExit.
  if (!ended_at_ || has_reported_exit_ ||
      (history.awaits_order() && now - incident_at_ < kPatienceForLookBack))
    return;
  has_reported_exit_ = true;
  history.Poll(now, true);
  wire::Report report;
  report.mutable_task_exit()->set_command_failed(has_failed_);
  uplink_.Send(std::move(report), "");
}

void CommandWatch::ReadNews(Millis now) {
  if (ended_at_) supervisor_.Pulse();
  if (const std::optional<CommandNews> news = supervisor_.PollNews()) {
    is_orphan_ = news->kind == CommandNews::Kind::kSupervisorGone;
    if (news->kind == CommandNews::Kind::kToldToEnd) {
      if (!told_to_end_at_) told_to_end_at_ = now;
      was_told_to_end_ = true;
    } else if (!ended_at_) {
      Finish(news->wait_status, now);
    }
  }
  if (!ended_at_ && told_to_end_at_ &&
      now - *told_to_end_at_ > kPatienceAfterTerm) {
    told_to_end_at_.reset();
    ranks_.CutWindows(
        "the job was told to end, for example by scancel or its time limit, so "
        "recording stopped early. Choose earlier steps to profile.");
  }
}

void CommandWatch::Finish(int wait_status, Millis now) {
  ended_at_ = now;
  has_failed_ = is_orphan_ || wait_status != 0;
  if (is_orphan_) {
    ranks_.ReportStop(
        "a tfprof-agent was killed, so its command is no longer profiled. That "
        "command may still be running, so end it yourself. Next time, stop the "
        "agent with SIGTERM, which it passes on to the command.");
  } else if (has_failed_) {
    wire::Report report;
    report.set_failure(EndText(wait_status));
    uplink_.Send(std::move(report), "");
  }
  ranks_.Finish();
  if (has_failed_ && !is_orphan_ && !was_told_to_end_)
    ranks_.history().NoteCrash();
}

}  // namespace tfprof::agent
