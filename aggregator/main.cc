// tfprof-aggregator: journals what a job's agents send, and publishes the runs.

#include <sys/resource.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <cstdint>
#include <exception>
#include <string>

#include "absl/strings/str_cat.h"
#include "aggregator/server.h"
#include "base/text.h"

namespace tfprof::aggregator {
namespace {

// Each agent takes a descriptor, and the usual soft limit is 1,024.
void RaiseOpenFileLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

int Main(int argc, char** argv) {
  CLI::App app(
      "Gathers one job's events, and publishes its runs. The tfprof-agent of "
      "rank 0 starts it.");
  app.set_version_flag("--version", "tfprof-aggregator " TFPROF_VERSION);
  ServerOptions options;
  std::string logdir;
  std::string clock = "mpi";
  std::int64_t timeout_ms = options.timeout.count();
  bool lifeline = false;
  app.add_option("--logdir", logdir, "The shared logs directory")->required();
  app.add_option("--job", options.job, "The name that the agents know")
      ->required();
  app.add_option("--tasks", options.task_count, "How many agents will join")
      ->check(CLI::Range(1, 1 << 20));
  app.add_option("--clock", clock, "How to align the hosts' clocks")
      ->check(CLI::IsMember({"mpi", "zmq"}));
  app.add_option("--timeout-ms", timeout_ms, "How long an agent may be silent")
      ->check(CLI::PositiveNumber);
  app.add_flag("--single-host", options.single_host, "Listen on loopback only");
  app.add_flag("--lifeline", lifeline,
               "Standard input leads to rank 0's agent");
  CLI11_PARSE(app, argc, argv);
  options.logdir = logdir;
  options.try_mpi = clock == "mpi";
  options.timeout = Millis(timeout_ms);
  if (lifeline) options.lifeline_fd = STDIN_FILENO;

  RaiseOpenFileLimit();
  const absl::Status status = Serve(options);
  if (status.ok()) return 0;
  Say(absl::StrCat(
      status.message(),
      ". The job runs unprofiled. Give --logdir a directory that "
      "you can write to, on a POSIX file system with free space."));
  return 1;
}

}  // namespace
}  // namespace tfprof::aggregator

int main(int argc, char** argv) {
  try {
    return tfprof::aggregator::Main(argc, argv);
  } catch (const std::exception& error) {
    tfprof::Say(absl::StrCat(
        "the aggregator stopped after an error: ", error.what(),
        ". The job runs on. Check the limits on memory, threads and open files "
        "on rank 0's node."));
    return 1;
  }
}
