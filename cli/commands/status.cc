// tfprof status: asks a running job's aggregator where the ranks stand.

#include <unistd.h>

#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>
#include <thread>

#include "analysis/summary/summary_json.h"
#include "base/status_macros.h"
#include "base/text/text.h"
#include "cli/commands/commands.h"
#include "cli/live/running_job.h"
#include "cli/live/status_text.h"
#include "cli/support/terminal.h"

namespace tfprof::cli {
namespace {

struct StatusOptions {
  JobChoice choice;
  bool watch = false;
  bool json = false;
  bool stacks = false;
  bool all = false;
  Millis timeout{10'000};
};

constexpr Millis kStatusInterval(20);
constexpr Millis kWatchInterval(2000);

void ListJobs(const std::vector<FoundJob>& jobs, bool as_json) {
  if (!as_json) {
    Print(JobsTable(jobs));
    return Print({"", Count(jobs.size(), "job") +
                          " were found. Choose one with --job."});
  }
  nlohmann::ordered_json list = {{"format", 1}};
  for (const auto& [directory, contact] : jobs) {
    list["jobs"].push_back({{"job", contact.job()},
                            {"slurm_id", contact.allocation()},
                            {"host", contact.host()},
                            {"logdir", directory.logdir()}});
  }
  std::cout << list.dump(2, ' ', false,
                         nlohmann::json::error_handler_t::replace)
            << "\n";
}

// The aggregator has its own deadlines for the agents.
absl::StatusOr<wire::Status> AskForStatus(RunningJob& job,
                                          const StatusOptions& options) {
  wire::Query query = NewQuery();
  query.set_wants_stacks(options.stacks);
  for (;; std::this_thread::sleep_for(kStatusInterval)) {
    TFPROF_ASSIGN_OR_RETURN(const wire::Answer answer,
                            job.Ask(query, options.timeout));
    if (answer.has_status()) return answer.status();
  }
}

absl::Status ShowStatus(const StatusOptions& options) {
  TFPROF_ASSIGN_OR_RETURN(const std::vector<FoundJob> jobs,
                          FindJobs(options.choice));
  if (jobs.size() > 1) {
    ListJobs(jobs, options.json);
    return absl::OkStatus();
  }
  RunningJob job(jobs.front());
  for (;; std::this_thread::sleep_for(kWatchInterval)) {
    const absl::StatusOr<wire::Status> status = AskForStatus(job, options);
    if (absl::IsOutOfRange(status.status())) {
      absl::Status ended = WithRemedy(
          absl::OutOfRangeError("job " + job.name() + " has ended"),
          "See `tfprof report " + ShellQuote(job.logdir().string()) + "`.");
      if (!options.watch) return ended;
      Say(ended.message());
      return absl::OkStatus();
    }
    TFPROF_RETURN_IF_ERROR(status.status());
    if (options.json) {
      std::cout << analysis::ToJson(*status, !options.watch) << std::flush;
    } else {
      if (options.watch)
        std::cout << (isatty(STDOUT_FILENO) == 1 ? "\033[H\033[J" : "\n");
      Print(StatusText(*status, options.all));
    }
    if (!options.watch || !std::cout) return absl::OkStatus();
  }
}

}  // namespace

Command StatusCommand() {
  const auto options = std::make_shared<StatusOptions>();
  return {"status",
          "Show the step and the speed of each rank of a running job",
          {{"logs", &options->choice.where, kWhereHelp},
           {"--job JOB", &options->choice.job, kJobHelp},
           DurationOption("--timeout TIME", options->timeout,
                          "Give up if the job does not answer within this time "
                          "(default: 10s)"),
           {"--watch", &options->watch,
            "Show the status again every 2 seconds, until the job ends"},
           {"--json", &options->json,
            "Print the status as JSON. With --watch, each update is one line"},
           {"--stacks", &options->stacks,
            "Also show which Python code each rank is running. Ranks that are "
            "at the same place are listed together"},
           {"--all", &options->all,
            "List every rank. Without this, at most 16 ranks are listed"}},
          "Examples:\n"
          "  tfprof status logs --watch\n"
          "  tfprof status 123456 --stacks",
          [options] { return Outcome{ShowStatus(*options)}; }};
}

}  // namespace tfprof::cli
