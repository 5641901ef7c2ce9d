#include "cli/doctor/trial_job.h"

#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <set>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "aggregator/publish/run_messages.h"
#include "analysis/summary/summary_json.h"
#include "analysis/wording/text_table.h"
#include "base/files/folders.h"
#include "base/process/subprocess.h"
#include "base/status_macros.h"
#include "base/text/text.h"
#include "cli/logs/logs.h"
#include "cli/support/terminal.h"
#include "include/tfprof.h"
#include "launch/placement/hostlist.h"

namespace tfprof::cli {
namespace {

constexpr int kSteps = 3;

absl::StatusOr<Output> RunAgent(const Task& task, const Path& logdir) {
  const auto literal = [](const std::string& path) {
    return absl::StrReplaceAll(path, {{"$", "$$"}, {"%", "%%"}});
  };
  const nlohmann::json config = {
      {"logdir", literal(logdir)},
      {"steps", absl::StrCat("1-", kSteps)},
      {"gpu", "off"},
      {"clock", task.config.align_over_mpi ? "auto" : "zmq"},
      {"mpirun", literal(task.config.mpirun)},
      {"timeout", task.placement.single_host ? "60s" : "10s"}};
  // The agent reads this file through /proc.
  File file(UniqueFd(memfd_create("tfprof-config", 0)), "the trial's config");
  TFPROF_RETURN_IF_ERROR(file.Write(
      config.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)));
  // The trial must not be noted as the user's latest job.
  constexpr const char* kState = "XDG_STATE_HOME";
  setenv(kState, "/dev/null", 1);
  const absl::Cleanup restore = [&] {
    setenv(kState, task.environment.Get(kState).c_str(), 1);
  };
  return RunToEnd(
      {task.installation.agent(),
       absl::StrCat("--config=/proc/", getpid(), "/fd/", file.fd()),
       task.installation.programs / "tfprof", "doctor", "--make-trial-steps"},
      std::chrono::minutes(2));
}

absl::StatusOr<summary::Summary> ReadResult(
    const absl::StatusOr<Output>& output, const Path& logdir) {
  if (!output.ok())
    return WithRemedy(output.status(),
                      "Check that the logs directory responds.");
  const std::set<Path> runs = ListContents(logdir).value_or(Contents()).runs;
  if (!runs.empty()) return analysis::ReadSummary(*runs.begin());
  return absl::UnknownError("A short trial job gave no profile. It said: " +
                            output->text);
}

void PrintClocks(const summary::Summary& summary) {
  std::vector<analysis::Lines> rows = {
      {"offset, us", "within, us", "over", "host"}};
  const auto micros = [](std::int64_t ns) {
    return absl::StrFormat("%.1f", static_cast<double>(ns) / 1e3);
  };
  for (const summary::Host& host : summary.hosts()) {
    const summary::Clock& clock = host.clock();
    if (!clock.has_error_bound_ns()) continue;
    rows.push_back({micros(clock.offset_ns()), micros(clock.error_bound_ns()),
                    clock.method(), host.name()});
  }
  for (const std::string& line : analysis::TextTable(rows, 2))
    Print({std::string(18, ' ') + line});
}

void Judge(const summary::Summary& summary, const Task& task, Checklist& list) {
  std::set<std::string> seeing;
  for (const summary::Rank& rank : summary.ranks()) seeing.insert(rank.host());
  std::vector<std::string> blind = ExpandHostlist(task.placement.nodes);
  for (const std::string& host : seeing)
    std::erase_if(blind,
                  [&](const std::string& node) { return IsNamed(host, node); });
  std::vector<std::string> cut_off;
  for (const summary::Host& host : summary.hosts()) {
    if (!host.clock().has_error_bound_ns()) cut_off.push_back(host.name());
  }
  const int absent =
      static_cast<int>(task.placement.world_size) - summary.ranks_size();
  if (absent > 0) {
    list.Fail("nodes",
              absl::StrCat(Count(absent, "task"), blind.empty() ? "" : " on ",
                           aggregator::HostsText(blind),
                           " did not find the job's folder in ",
                           task.config.logdir.string(),
                           ". Choose a `logdir` that all nodes share."));
  }
  if (!cut_off.empty()) {
    list.Fail(
        "nodes",
        absl::StrCat(
            aggregator::HostsText(cut_off), " cannot reach the aggregator on ",
            summary.reference_host(),
            ". Ask the administrators to allow TCP between a job's nodes."));
  }
  if (absent > 0 || !cut_off.empty()) return;
  if (task.placement.single_host) {
    return list.Pass("trial job",
                     "A short job was profiled on this host. To check several "
                     "hosts, run `srun --nodes=2 tfprof doctor`.");
  }
  list.Pass("nodes", absl::StrCat(Count(seeing.size(), "host"),
                                  " can see the logs directory and reach each "
                                  "other. Their clocks differ by this much:"));
  PrintClocks(summary);
  for (const std::string& note : summary.notes()) {
    if (note.starts_with("clocks are aligned")) list.Warn("MPI", note);
  }
}

}  // namespace

void RunTrialJob(const Task& task, Checklist& list) {
  const Placement& placement = task.placement;
  const Path logdir = AbsolutePath(task.config.logdir) /
                      SafeFileName(absl::StrCat("doctor-", placement.job, "-",
                                                placement.launch));
  std::vector<Path> new_folders;
  for (Path each = logdir.parent_path();
       !Exists(each) && each.has_relative_path(); each = each.parent_path())
    new_folders.push_back(each);
  const absl::StatusOr<Output> output = RunAgent(task, logdir);
  const absl::StatusOr<summary::Summary> summary = ReadResult(output, logdir);
  // A node that does not share the directory has published a run of its own.
  if (placement.task != 0 && (!summary.ok() || summary->ranks().empty() ||
                              summary->ranks(0).rank() == 0))
    return;
  RemoveTree(logdir);
  for (const Path& folder : new_folders) rmdir(folder.c_str());
  if (placement.task != 0) return;
  if (!summary.ok()) return list.Fail("trial job", summary.status().message());
  Judge(*summary, task, list);
}

void MakeTrialSteps() {
  for (int step = 0; step < kSteps; ++step) {
    tfprof_begin_step();
    tfprof_end_step();
  }
}

}  // namespace tfprof::cli
