#include "cli/import/imported_run.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "aggregator/publish/run_builder.h"
#include "aggregator/publish/run_messages.h"
#include "analysis/summary/summary_json.h"
#include "base/status_macros.h"
#include "base/text/text.h"
#include "trace/read/journal/window_journal.h"

namespace tfprof::cli {
namespace {

// The clocks of a cluster's hosts can be this far apart.
constexpr std::int64_t kLargestSkewNs = std::int64_t{60} * 1'000'000'000;

bool WereTakenTogether(const StoredTrace& one, const StoredTrace& other) {
  if (!one.has_own_date || !other.has_own_date ||
      one.process.world_size != other.process.world_size ||
      one.process.rank.has_value() != other.process.rank.has_value())
    return false;
  const bool has_same_steps =
      one.process.rank && !one.steps.empty() && !other.steps.empty() &&
      one.steps.front().first == other.steps.front().first;
  const std::int64_t gap_ns =
      std::max(one.whole.start_ns, other.whole.start_ns) -
      std::min(one.whole.end_ns, other.whole.end_ns);
  return gap_ns < (has_same_steps ? kLargestSkewNs : 0);
}

// Scripts name their files after the ranks, as in trace_9.json and
// trace_10.json.
void NumberByName(ImportedRun& run) {
  std::vector<StoredTrace> traces;
  for (auto& [rank, trace] : run) traces.push_back(std::move(trace));
  std::ranges::sort(traces, [](const StoredTrace& a, const StoredTrace& b) {
    return strverscmp(a.file.c_str(), b.file.c_str()) < 0;
  });
  for (auto& [rank, trace] : run) trace = std::move(traces[rank]);
}

template <typename Condition>
std::set<std::uint32_t> RanksWhere(const ImportedRun& run,
                                   Condition condition) {
  std::set<std::uint32_t> ranks;
  for (const auto& [rank, trace] : run) {
    if (condition(trace)) ranks.insert(rank);
  }
  return ranks;
}

void AddWarnings(const ImportedRun& run, summary::Summary& summary) {
  for (summary::Rank& rank : *summary.mutable_ranks()) {
    rank.set_lost_events(aggregator::TotalOf(rank.lost_by_cause()));
    if (rank.lost_events() == 0) continue;
    summary.add_warnings(absl::StrCat(
        run.size() > 1 ? absl::StrCat("rank ", rank.rank(), ": ") : "",
        Count(rank.lost_events(), "event"),
        " did not fit in the 1 GiB that a host's "
        "file may take. Profile fewer steps."));
  }
  for (const auto& [rank, trace] : run) {
    if (trace.process.damaged_events == 0) continue;
    summary.add_warnings(ValidUtf8(absl::StrCat(
        trace.file.filename().string(), " has ",
        Count(trace.process.damaged_events, "event"),
        " with broken JSON or without times, which the report leaves out. "
        "PyTorch writes broken JSON when a name has a quote in it.")));
  }
  summary.set_complete(summary.warnings().empty());
}

void AddNotes(const ImportedRun& run, bool has_shifted_steps,
              summary::Summary& summary) {
  const std::uint32_t world_size = run.begin()->second.process.world_size;
  if (run.size() < world_size) {
    summary.add_notes(
        absl::StrCat("these traces cover ", run.size(), " of the job's ",
                     Count(world_size, "rank"),
                     ". The others may be the ones that hold it up."));
  }
  if (run.size() > 1 && !run.begin()->second.process.rank) {
    summary.add_notes(ValidUtf8(absl::StrCat(
        "the traces do not name their ranks, so the ranks are numbered in the "
        "order of the file names, from rank 0 for ",
        run.begin()->second.file.filename().string(), " to rank ",
        run.rbegin()->first, " for ",
        run.rbegin()->second.file.filename().string(), ".")));
  }
  if (summary.steps().last() == 0) {
    summary.add_notes(
        "not every trace has ProfilerStep marks, so the steps are unknown. The "
        "figures cover each trace as a whole, and there are no findings. Give "
        "PyTorch's profiler a `schedule`, and call its `step()`.");
  } else if (has_shifted_steps) {
    summary.add_notes(
        "steps count from 1, so step 1 is PyTorch's ProfilerStep#0.");
  }
  if (summary.hosts_size() == 1) return;
  if (const auto ranks = RanksWhere(
          run,
          [](const StoredTrace& trace) { return trace.process.host.empty(); });
      !ranks.empty()) {
    summary.add_notes(absl::StrCat(RanksText(ranks),
                                   ": the traces do not name their hosts, so "
                                   "each rank is shown as a host of its own."));
  }
  summary.add_notes(
      "the hosts' clocks were not aligned, so ranks are compared by how long "
      "they spent in each collective.");
}

absl::Status WriteJournals(const ImportedRun& run, const std::string& job,
                           std::uint64_t step_shift, const Path& folder) {
  trace::WindowJournal journal(folder);
  wire::WindowInfo info;
  info.set_job(job);
  info.mutable_steps();
  TFPROF_RETURN_IF_ERROR(journal.Append(info));
  for (const auto& [rank, trace] : run) {
    const std::string host = trace.process.host.empty()
                                 ? absl::StrCat("host-of-rank-", rank)
                                 : trace.process.host;
    TFPROF_RETURN_IF_ERROR(trace.AppendTo(journal, host, rank, step_shift));
    journal.Close(host);
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<ImportedRun> GroupIntoRuns(std::vector<StoredTrace> traces) {
  std::ranges::stable_sort(traces, {}, [](const StoredTrace& trace) {
    return trace.whole.start_ns;
  });
  std::vector<ImportedRun> runs;
  for (StoredTrace& trace : traces) {
    const std::optional<std::uint32_t> rank = trace.process.rank;
    auto run = std::ranges::find_if(runs, [&](const ImportedRun& each) {
      return !(rank && each.contains(*rank)) &&
             WereTakenTogether(each.begin()->second, trace);
    });
    if (run == runs.end()) run = runs.emplace(runs.end());
    run->emplace(rank.value_or(run->size()), std::move(trace));
  }
  for (ImportedRun& run : runs) {
    if (!run.begin()->second.process.rank) NumberByName(run);
  }
  return runs;
}

absl::Status WriteImportedRun(const ImportedRun& run, const std::string& job,
                              const std::vector<std::string>& left_out,
                              const Path& scratch, const Path& logdir) {
  const bool has_step_zero =
      !RanksWhere(run, [](const StoredTrace& trace) {
         return !trace.steps.empty() && trace.steps.front().first == 0;
       }).empty();
  TFPROF_RETURN_IF_ERROR(
      WriteJournals(run, job, has_step_zero ? 1 : 0, scratch));
  TFPROF_ASSIGN_OR_RETURN(const trace::StoredWindow window,
                          trace::ReadWindow(scratch));
  const bool lacks_steps = !RanksWhere(run, [](const StoredTrace& trace) {
                              return trace.steps.empty();
                            }).empty();
  trace::Progress progress = 0;
  aggregator::WindowHosts hosts(window, nullptr, progress);
  aggregator::RunBuilder builder(hosts,
                                 {.folder = scratch / "run",
                                  .part = {.marks_whole_window = lacks_steps},
                                  .makes_digests = false});
  TFPROF_RETURN_IF_ERROR(builder.WriteHosts().status());

  summary::Summary& summary = builder.summary();
  // Readers take a host without a clock for the work of another profiler.
  for (summary::Host& host : *summary.mutable_hosts()) host.clear_clock();
  std::ranges::sort(*summary.mutable_ranks(), {}, &summary::Rank::rank);
  for (const std::string& trouble : left_out)
    summary.add_warnings(ValidUtf8(trouble));
  AddWarnings(run, summary);
  AddNotes(run, has_step_zero, summary);
  TFPROF_RETURN_IF_ERROR(WriteFileAtomically(builder.folder() / "summary.json",
                                             analysis::ToJson(summary)));

  const Path runs = logdir / "plugins" / "profile";
  TFPROF_RETURN_IF_ERROR(MakeDirectories(runs));
  Path folder = runs / builder.Name();
  for (int copy = 2; Exists(folder); ++copy)
    folder = runs / absl::StrCat(builder.Name(), "_", copy);
  TFPROF_RETURN_IF_ERROR(Rename(builder.folder(), folder));
  RemoveTree(scratch);
  return absl::OkStatus();
}

}  // namespace tfprof::cli
