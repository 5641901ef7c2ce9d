// tfprof capture: has a running job record a window, and prints the verdict.

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <memory>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "aggregator/job/window.h"
#include "aggregator/publish/run_messages.h"
#include "analysis/summary/summary_json.h"
#include "base/files/folders.h"
#include "base/status_macros.h"
#include "base/text/text.h"
#include "cli/commands/commands.h"
#include "cli/live/running_job.h"
#include "cli/support/terminal.h"

namespace tfprof::cli {
namespace {

struct CaptureOptions {
  JobChoice choice;
  std::uint64_t next_steps = 10;
  // At most one of these two is not 0, and then counts instead of `next_steps`.
  std::uint64_t last_steps = 0;
  Millis length{0};
  Millis timeout{30'000};
};

using Progress = wire::CaptureProgress;

constexpr Millis kAskInterval(50);

// On a terminal each text replaces the one before. In a log, only stages are
// told.
class ProgressText {
 public:
  ProgressText() = default;
  ProgressText(const ProgressText&) = delete;
  ProgressText& operator=(const ProgressText&) = delete;
  ~ProgressText() {
    if (is_terminal_) std::cerr << "\r\033[K";
  }

  void Show(const Progress& progress) {
    const std::string window = TextOf(aggregator::WindowOf(progress.window()));
    const std::string stage =
        progress.stage() == Progress::PLANNING
            ? "asking the job which step it is at"
        : progress.stage() == Progress::PUBLISHING ? "publishing " + window
        : progress.window().kind() == wire::LiveWindow::LOOK_BACK
            ? "gathering " + window
            : "recording " + window;
    if (!is_terminal_) {
      if (std::exchange(shown_, stage) != stage) Say(stage + " ...");
      return;
    }
    const bool has_steps =
        progress.stage() == Progress::RECORDING && progress.has_last_rank();
    std::cerr << "\rtfprof: " << stage
              << (has_steps ? absl::StrCat(": the job has reached step ",
                                           progress.last_rank().step())
                            : "")
              << "\033[K";
  }

 private:
  const bool is_terminal_ = isatty(STDERR_FILENO) == 1;
  std::string shown_;
};

// Fails if the rank that is furthest behind has stood still for too long.
// `waited` counts from when the window was planned.
absl::Status CheckForStall(const Progress& progress, Millis waited,
                           Millis timeout) {
  constexpr double kSlowestStep = 5;  // Times the usual one.
  constexpr Millis kUntilOpening(2000);
  if (progress.stage() != Progress::RECORDING) return absl::OkStatus();
  const wire::LiveWindow& window = progress.window();
  if (const Millis length(window.range().last() - window.range().first());
      window.kind() == wire::LiveWindow::TIME &&
      waited > kUntilOpening + length + timeout) {
    return absl::DeadlineExceededError(
        "the time is over, but a training process has not stopped recording. "
        "It may be stuck while it holds Python's global lock (the GIL). If it "
        "continues, the profile will still be written. See where it is with "
        "`tfprof status --stacks`.");
  }
  if (window.kind() != wire::LiveWindow::STEPS || !progress.has_last_rank())
    return absl::OkStatus();
  const wire::Status::Rank& rank = progress.last_rank();
  const double seconds = rank.has_seconds_since_step()
                             ? rank.seconds_since_step()
                             : static_cast<double>(waited.count()) / 1e3;
  if (seconds < std::max(static_cast<double>(timeout.count()) / 1e3,
                         kSlowestStep * rank.step_seconds()))
    return absl::OkStatus();
  const std::string who =
      rank.host().empty() ? "it" : absl::StrCat("rank ", rank.rank());
  return absl::DeadlineExceededError(absl::StrCat(
      "the job is stalled: ",
      rank.step() > 0 ? absl::StrCat(who, " finished step ", rank.step(),
                                     ", and has finished no other")
                      : "no step has ended",
      " for ", static_cast<int>(seconds),
      " s. If it continues, the profile of ",
      TextOf(aggregator::WindowOf(progress.window())),
      " will still be written. See where it is with `tfprof status --stacks`, "
      "or use `--for 10s`, which needs no steps."));
}

// Keeps in `progress` the latest that it has heard.
absl::Status Follow(RunningJob& job, const CaptureOptions& options,
                    Progress& progress) {
  wire::Query query = NewQuery();
  wire::Query::Capture& what = *query.mutable_capture();
  what.set_next_steps(options.next_steps);
  if (options.last_steps != 0) what.set_last_steps(options.last_steps);
  if (options.length != Millis(0)) what.set_for_ms(options.length.count());
  ProgressText text;
  Millis planned_at(0);
  for (LoopClock clock;; std::this_thread::sleep_for(kAskInterval)) {
    TFPROF_ASSIGN_OR_RETURN(const wire::Answer answer,
                            job.Ask(query, options.timeout));
    if (answer.has_capture()) progress = answer.capture();
    if (progress.stage() == Progress::DONE ||
        progress.stage() == Progress::REFUSED)
      return absl::OkStatus();
    text.Show(progress);
    if (progress.stage() == Progress::PLANNING) planned_at = clock.Tick();
    TFPROF_RETURN_IF_ERROR(
        CheckForStall(progress, clock.Tick() - planned_at, options.timeout));
  }
}

// Reads the verdict from the published run, as the aggregator may have ended or
// been replaced before it could answer.
std::vector<std::string> VerdictFromRun(const RunningJob& job,
                                        const wire::LiveWindow& window) {
  std::vector<Path> runs = EntriesOf(job.logdir() / "plugins" / "profile");
  for (auto run = runs.rbegin(); run != runs.rend(); ++run) {
    if (run->filename().string().find(SafeFileName(job.name())) ==
        std::string::npos)
      continue;
    const summary::Summary summary =
        analysis::ReadSummary(*run).value_or(summary::Summary());
    const summary::TimeWindow& time = summary.requested_time();
    const auto first = static_cast<double>(window.range().first());
    const bool has_it =
        window.kind() == wire::LiveWindow::TIME
            ? std::abs(first / 1e3 - time.after_seconds() -
                       time.for_seconds() / 2) < time.for_seconds() / 2 + 1e-3
            : summary.requested_steps().first() <= window.range().first() &&
                  window.range().first() <= summary.requested_steps().last();
    if (has_it && summary.has_trigger())
      return aggregator::Verdict(summary, job.logdir(), *run);
  }
  return {};
}

absl::Status Capture(const CaptureOptions& options) {
  TFPROF_ASSIGN_OR_RETURN(const std::vector<FoundJob> jobs,
                          FindJobs(options.choice));
  if (jobs.size() > 1) {
    Print(JobsTable(jobs));
    return absl::InvalidArgumentError(Count(jobs.size(), "job") +
                                      " were found. Choose one with --job.");
  }
  RunningJob job(jobs.front());
  Progress progress;
  absl::Status status = Follow(job, options, progress);
  if (!status.ok() && !absl::IsOutOfRange(status)) return status;
  // The run is preferred to the aggregator's lines, whose paths are relative to
  // the job's working directory.
  const std::vector<std::string> verdict =
      progress.has_window() ? VerdictFromRun(job, progress.window())
                            : std::vector<std::string>();
  if (!verdict.empty() || progress.has_run()) {
    Print(!verdict.empty() ? verdict
                           : std::vector<std::string>(progress.lines().begin(),
                                                      progress.lines().end()));
    return absl::OkStatus();
  }
  if (!progress.lines().empty())
    return absl::UnavailableError(absl::StrJoin(progress.lines(), " "));
  return absl::UnavailableError(absl::StrCat(
      status.ok() ? "the job has recorded nothing of "
                  : "job " + job.name() + " has ended before ",
      progress.has_window() ? TextOf(aggregator::WindowOf(progress.window()))
                            : "it could answer",
      ". See the job's log, and `tfprof report ",
      ShellQuote(job.logdir().string()), "` for its earlier runs."));
}

}  // namespace

Command CaptureCommand() {
  const auto options = std::make_shared<CaptureOptions>();
  constexpr std::pair kStepRange(1, 1'000'000'000);
  Option length = DurationOption("--for TIME", options->length,
                                 "Profile for this long, such as 10s. This "
                                 "also works while the job makes no steps");
  length.excludes = {"--next", "--last"};
  return {"capture",
          "Profile a job that is already running",
          {{"logs", &options->choice.where, kWhereHelp},
           {"--job JOB", &options->choice.job, kJobHelp},
           DurationOption("--timeout TIME", options->timeout,
                          "Give up if the job does not answer, or finishes no "
                          "step, within this time (default: 30s)"),
           {"--next", &options->next_steps,
            "Profile the next N steps (default: 10)", kStepRange},
           {.name = "--last",
            .target = &options->last_steps,
            .help = "Profile the last N steps that the job has already "
                    "finished. The job must keep its past steps, as with "
                    "`look_back: 20` in its config",
            .range = kStepRange,
            .excludes = {"--next"}},
           length},
          "The job must have been started with tfprof-agent. Give only one of "
          "--next, --last and --for.\n\n"
          "Examples:\n"
          "  tfprof capture logs --next 5\n"
          "  tfprof capture --job 123456 --for 10s\n"
          "  tfprof capture logs --last 20",
          [options] { return Outcome{Capture(*options)}; }};
}

}  // namespace tfprof::cli
