// tfprof-aggregator: journals what a job's agents send, and publishes the runs.

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <cstdint>
#include <exception>
#include <string>

#include "absl/strings/str_cat.h"
#include "aggregator/relay/relay_server.h"
#include "aggregator/server/external_mode.h"
#include "aggregator/server/job_host.h"
#include "base/process/address_space.h"
#include "base/process/cores.h"
#include "base/text/text.h"
#include "base/text/wrap.h"
#include "launch/placement/hostlist.h"
#include "launch/placement/placement.h"
#include "proto/wire_timing.h"

namespace tfprof::aggregator {
namespace {

// Each agent takes a descriptor, and the usual soft limit is 1,024.
void RaiseOpenFileLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

// Left to itself, the C library soon serves large blocks from its heap too, and
// each run of a long window leaves more holes in that.
void KeepLargeBlocksApart() {
  mallopt(M_MMAP_THRESHOLD, 2 << 20);
  mallopt(M_TRIM_THRESHOLD, 8 << 20);
}

// Returns the process's exit status.
int ExitAfter(const absl::Status& status, absl::string_view remedy = "") {
  if (!status.ok()) Say(absl::StrCat(status.message(), remedy));
  return status.ok() ? 0 : 1;
}

int Main(int argc, char** argv) {
  CLI::App app(
      Wrap("Gathers the events of one job, and writes its profile. Normally "
           "tfprof-agent starts it for you, on the job's first node. To give "
           "it a node of its own, start it there before the job, with the "
           "job's --logdir, and give the agents --external-aggregator.",
           kHelpWidth));
  app.set_version_flag("--version", "tfprof-aggregator " TFPROF_VERSION);
  app.footer(
      "Example:\n  srun --nodes=1 --ntasks=1 tfprof-aggregator --logdir logs "
      "&");
  ServerOptions options;
  std::string logdir;
  std::string job;
  std::string launch;
  std::string nodes;
  std::string clock = "mpi";
  std::uint32_t task_count = 1;
  std::int64_t timeout_ms = 60'000;
  std::uint64_t max_file_bytes = 0;
  std::uint64_t max_output_bytes = 0;
  std::uint64_t leave_free_bytes = 0;
  std::uint32_t wait_seconds = 300;
  std::uint32_t relay = 0;
  std::string ports;
  NetworkChoice network;
  bool yields = false;
  bool single_host = false;
  bool lifeline = false;
  app.add_option("--logdir", logdir, "The job's logs directory")->required();
  app.add_option(
      "--wait", wait_seconds,
      "Give up if no job has started within this many seconds (default: 300)");
  app.option_defaults()->group("Options that only tfprof-agent needs to set");
  app.add_option("--job", job, "The name of the job");
  app.add_option("--relay", relay,
                 "In a large job with several aggregators, the number of this "
                 "one. The main one is 0");
  app.add_option(
      "--launch", launch,
      "An id that tells this job apart from others with the same name");
  app.add_option("--tasks", task_count, "The number of agents in the job")
      ->check(CLI::Range(1, 1 << 20).description(""));
  app.add_option("--nodes", nodes,
                 "The job's nodes, as a list such as node[01-04]");
  app.add_option("--clock", clock, "How the clocks of the nodes are aligned")
      ->check(CLI::IsMember({"mpi", "zmq"}));
  app.add_option("--timeout-ms", timeout_ms,
                 "How many milliseconds to wait for an agent that has stopped "
                 "answering")
      ->check(CLI::PositiveNumber);
  app.add_option("--max-file-bytes", max_file_bytes,
                 "The value of `max_file_size` in the config");
  app.add_option("--max-output-bytes", max_output_bytes,
                 "The value of `max_output` in the config");
  app.add_option("--leave-free-bytes", leave_free_bytes,
                 "The value of `leave_free` in the config");
  app.add_option("--parent", options.parent,
                 "The number of the task whose agent starts this aggregator");
  app.add_option("--restarts", options.restarts,
                 "How many aggregators this job has had before. If any, this "
                 "one continues from the events that they saved");
  app.add_option("--interface", network.interface,
                 "The value of `interface` in the config")
      ->needs("--job");
  app.add_option("--ports", ports, "The value of `ports` in the config")
      ->needs("--job")
      ->check([](const std::string& text) {
        return PortRange::Parse(text) ? ""
                                      : "write a range, such as 20000-20019";
      });
  app.add_flag(
      "--yield", yields,
      "Write profiles at the lowest CPU priority while the job trains");
  app.add_flag("--single-host", single_host,
               "Accept connections only from this host, unless the job runs "
               "under Slurm");
  app.add_flag("--lifeline", lifeline,
               "Standard input is connected to the agent that starts this "
               "aggregator, so that each notices if the other ends");
  for (CLI::Option* option : app.get_options())
    option->description(Wrap(option->get_description(), kOptionHelpWidth));
  CLI11_PARSE(app, argc, argv);
  options.try_mpi = clock == "mpi";
  network.ports = PortRange::Parse(ports).value_or(PortRange());
  if (lifeline) {
    options.lifeline_fd = STDIN_FILENO;
    // It shares a task's memory limit, and its agent would start another.
    OfferToOomKiller();
  }

  RaiseOpenFileLimit();
  SpareAddressSpace();
  KeepLargeBlocksApart();
  // Other Slurm jobs can share the logs directory.
  const std::string allocation =
      FindAllocation(Environment::OfThisProcess()).id;
  if (job.empty())
    return ExitAfter(
        ServeOnRequest(logdir, allocation, std::chrono::seconds(wait_seconds)));
  const JobId id{logdir, job, launch};
  const bool is_first = relay == 0 && options.restarts == 0;
  const absl::StatusOr<JobDirectory> directory =
      is_first ? JobDirectory::Create(id) : JobDirectory::Find(id);
  // The job is over, and its folder is cleared.
  if (!is_first && absl::IsNotFound(directory.status())) return 0;
  if (relay > 0) {
    return ExitAfter(
        directory.ok() ? ServeAsRelay(*directory, relay,
                                      {options.lifeline_fd, network, yields})
                       : directory.status(),
        absl::StrCat(". The agents of aggregator ", relay,
                     " now send their events to the main aggregator. Check "
                     "that the logs directory can be reached from ",
                     HostName(), "."));
  }

  wire::JobSettings settings;
  settings.set_job(job);
  settings.set_task_count(task_count);
  settings.set_reference_host(HostName());
  for (const std::string& node : ExpandHostlist(nodes))
    settings.add_nodes(node);
  settings.set_max_file_bytes(max_file_bytes);
  settings.set_max_output_bytes(max_output_bytes);
  settings.set_leave_free_bytes(leave_free_bytes);
  settings.set_timeout_ms(timeout_ms);
  const ClockPair now = ReadClockPair();
  settings.mutable_start()->set_wall_ns(now.wall_ns);
  settings.mutable_start()->set_raw_ns(now.raw_ns);
  settings.set_allocation(allocation);
  settings.set_yields_to_training(yields);

  // Under Slurm, `tfprof status` comes from a login node.
  const Reach::Hosts hosts = !single_host ? Reach::kAllHosts
                             : settings.allocation().empty()
                                 ? Reach::kThisHost
                                 : Reach::kThisHostFirst;
  const absl::StatusOr<Ending> ending =
      directory.ok() ? HostJob(*directory, settings, {hosts, network}, options)
                     : directory.status();
  if (ending.ok() && *ending == Ending::kFolderIsLost)
    return wire::kStatusForNewFolder;
  // Another launch of this name has won a race, which is no fault of the logs.
  if (absl::IsAlreadyExists(ending.status())) return ExitAfter(ending.status());
  return ExitAfter(ending.status(),
                   ". The job runs unprofiled. Give --logdir a directory that "
                   "you can write to, on a POSIX file system with free space.");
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
        "on ",
        tfprof::HostName(), "."));
    return 2;
  }
}
