#include "aggregator/publish/run_messages.h"

#include <algorithm>
#include <array>
#include <iterator>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/text/text.h"
#include "report/text/text_report.h"

namespace tfprof::aggregator {
namespace {

constexpr std::size_t kMaxListed = 12;
constexpr std::uint32_t kMaxRanks = 1 << 20;
constexpr absl::string_view kWasCut =
    "when this run was cut because another rank had failed. Later events are "
    "missing from this run, and are not counted as lost. If the job goes on, "
    "look for them in the next run.";

struct LossCause {
  std::uint64_t (summary::Losses::*count)() const;
  absl::string_view text;
};

constexpr std::array<LossCause, 9> kLossCauses = {{
    {&summary::Losses::ring_full,
     "the buffer was full. Raise `buffer` in the config, or lower "
     "`host_tracer_level`."},
    {&summary::Losses::unpaired,
     "TensorFlow delivered their ends without their starts. That happens less "
     "often from TensorFlow 2.22 on."},
    {&summary::Losses::journal,
     "the journal had no room for them, or could not be read. Check the free "
     "space and quota of the logs directory, and `leave_free`."},
    {&summary::Losses::file_full,
     "one step took more than 1 GiB, and no viewer can load so much. Lower "
     "`host_tracer_level`, or trace fewer ranks."},
    {&summary::Losses::output_cap,
     "the job reached `max_output`. Raise that key, or choose fewer steps or "
     "ranks."},
    {&summary::Losses::no_steps,
     "their host finished no step, and XProf cannot show such a host. See the "
     "job's log for why."},
    {&summary::Losses::gpu_dropped,
     "CUPTI dropped them for lack of buffer space. Choose fewer steps, or "
     "leave more memory free."},
    {&summary::Losses::gpu_unmeasured,
     "CUPTI gave them no usable times. It does so when GPU memory is full, "
     "when work is unfinished at the end, and after another profiler has "
     "changed its clock. Leave some GPU memory free, and turn other profilers "
     "off."},
    {&summary::Losses::gpu_unreadable,
     "CUPTI delivered them damaged, and more events may be missing after each "
     "of them. Let the job run on for a few steps after the window."},
}};

void WarnOfLosses(summary::Summary& summary) {
  for (const LossCause& cause : kLossCauses) {
    std::set<std::uint32_t> ranks;
    std::uint64_t total = 0;
    for (const summary::Rank& rank : summary.ranks()) {
      if (const std::uint64_t lost = (rank.lost_by_cause().*cause.count)()) {
        ranks.insert(rank.rank());
        total += lost;
      }
    }
    if (total == 0) continue;
    summary.add_warnings(absl::StrCat(RanksText(ranks), " lost ",
                                      Count(total, "event"), " because ",
                                      cause.text));
  }
}

bool IsTraced(const wire::WindowInfo& window, std::uint32_t rank) {
  const auto& ranges = window.traced_ranks();
  return ranges.empty() ||
         std::any_of(ranges.begin(), ranges.end(),
                     [&](const wire::StepRange& range) {
                       return rank >= range.first() && rank <= range.last();
                     });
}

// The lists of tasks are in order.
bool WasHealthy(const wire::WindowInfo& window, std::uint32_t task) {
  return window.has_tasks() &&
         !std::ranges::binary_search(window.tasks().ended(), task) &&
         !std::ranges::binary_search(window.tasks().troubled(), task);
}

// Takes those out of `missing` that there is nothing to check about.
void ExplainMissingRanks(const wire::WindowInfo& window,
                         std::set<std::uint32_t>& missing,
                         summary::Summary& summary) {
  const auto explain = [&](absl::string_view text, const auto& applies) {
    std::set<std::uint32_t> ranks;
    std::ranges::copy_if(missing, std::inserter(ranks, ranks.end()), applies);
    std::erase_if(missing, applies);
    if (!ranks.empty())
      summary.add_warnings(absl::StrCat(RanksText(ranks), ": ", text));
  };
  explain("no steps arrived, as the command had ended. See its own output.",
          [&](std::uint32_t rank) {
            return std::ranges::binary_search(window.tasks().ended(), rank);
          });
  explain(absl::StrCat("still running, ahead of these steps, ", kWasCut),
          [&](std::uint32_t rank) {
            return window.tasks().is_cut() && WasHealthy(window, rank);
          });
}

void WarnOfMissingRanks(const wire::WindowInfo& window,
                        std::uint32_t world_size, summary::Summary& summary) {
  std::set<std::uint32_t> missing;
  for (std::uint32_t rank = 0; rank < std::min(world_size, kMaxRanks); ++rank) {
    if (IsTraced(window, rank)) missing.insert(rank);
  }
  const bool needs_steps = window.steps().last() > 0;
  for (const summary::Rank& rank : summary.ranks()) {
    if (rank.steps() > 0 || !needs_steps) missing.erase(rank.rank());
  }
  if (missing.empty()) return;
  if (!needs_steps && !window.has_time()) {
    return summary.add_notes(absl::StrCat(
        RanksText(missing),
        ": the script did not ask for a profile on these ranks. Choose "
        "steps in the config to profile all ranks."));
  }
  if (window.is_look_back()) {
    return summary.add_warnings(absl::StrCat(
        RanksText(missing),
        ": the look-back did not have these steps. If ranks are far apart in "
        "their steps, raise `look_back` and `look_back_memory`."));
  }
  // If the sizes differ, tasks have several ranks, and it is unknown which.
  if (needs_steps && world_size == window.world_size())
    ExplainMissingRanks(window, missing, summary);
  if (missing.empty()) return;
  std::set<std::string> hosts;
  for (const std::string& host : window.hosts()) hosts.insert(ValidUtf8(host));
  for (const summary::Rank& rank : summary.ranks()) hosts.erase(rank.host());
  summary.add_warnings(absl::StrCat(
      RanksText(missing),
      needs_steps ? ": no steps arrived" : ": nothing arrived",
      hosts.empty() ? "" : ", and this run has nothing from ",
      HostsText({hosts.begin(), hosts.end()}),
      needs_steps ? ". Check that each trains" : ". Check that each runs",
      " as far as this window, under tfprof-agent, on a node that "
      "sees the logs directory."));
}

void WarnOfClocks(summary::Summary& summary) {
  std::vector<std::string> hosts;
  for (const summary::Host& host : summary.hosts()) {
    if (!host.clock().has_error_bound_ns()) hosts.push_back(host.name());
  }
  if (hosts.empty()) return;
  summary.add_warnings(absl::StrCat(
      HostsText(hosts),
      ": the clock could not be measured, so times are only as good as the "
      "wall clock. Check that the nodes can open TCP connections to each "
      "other."));
}

void NoteGpuClocks(summary::Summary& summary) {
  std::set<std::uint32_t> ranks;
  std::uint64_t kernels = 0;
  for (const summary::Rank& rank : summary.ranks()) {
    kernels += rank.gpu().kernels_before_launch();
    if (rank.gpu().kernels_before_launch() > 0) ranks.insert(rank.rank());
  }
  if (ranks.empty()) return;
  summary.add_notes(absl::StrCat(
      RanksText(ranks), ": CUPTI's mapping of GPU time to host time puts ",
      Count(kernels, "kernel"),
      " ahead of the launch. The kernels' durations are reliable, but short "
      "gaps between the host and the GPU are not."));
}

void NoteGraphs(summary::Summary& summary) {
  std::set<std::uint32_t> ranks;
  for (const summary::Rank& rank : summary.ranks()) {
    if ((rank.framework().starts_with("jax") ||
         rank.framework().starts_with("tensorflow")) &&
        rank.gpu().kernels_without_op() > 0 &&
        rank.gpu().unattributed_share() > 0.05)
      ranks.insert(rank.rank());
  }
  if (ranks.empty()) return;
  summary.add_notes(absl::StrCat(
      RanksText(ranks),
      ": some kernels have no op. If they show under `command_buffer`, XLA has "
      "run them in a CUDA graph. To see their ops, turn its graphs off with "
      "XLA_FLAGS=--xla_gpu_enable_command_buffer= in the environment."));
}

std::string GpuText(const summary::Summary& summary) {
  std::uint64_t gpus = 0;
  for (const summary::Host& host : summary.hosts()) gpus += host.gpus_size();
  std::set<std::uint32_t> unseen;
  for (const summary::Rank& rank : summary.ranks()) {
    if (rank.gpu().unseen()) unseen.insert(rank.rank());
  }
  if (gpus == 0) return unseen.empty() ? "" : " The GPU was not seen.";
  if (!unseen.empty())
    return absl::StrCat(" The GPU was not seen on ", RanksText(unseen), ".");
  std::uint64_t kernels = 0;
  double seconds = 0;
  double unattributed_seconds = 0;
  for (const summary::Rank& rank : summary.ranks()) {
    kernels += rank.gpu().kernels();
    seconds += rank.gpu().kernel_seconds();
    unattributed_seconds +=
        rank.gpu().kernel_seconds() * rank.gpu().unattributed_share();
  }
  return absl::StrFormat(
      " %s ran %s for %.2f ms, %.1f%% of it with no known op or step.",
      Count(gpus, "GPU"), Count(kernels, "kernel"), seconds * 1e3,
      seconds > 0 ? 100 * unattributed_seconds / seconds : 0);
}

std::string ClockText(const summary::Summary& summary) {
  if (summary.hosts_size() == 1) return "";
  std::int64_t bound_ns = 0;
  bool over_mpi = true;
  for (const summary::Host& host : summary.hosts()) {
    if (!host.clock().has_error_bound_ns()) return "";
    bound_ns = std::max(bound_ns, host.clock().error_bound_ns());
    over_mpi = over_mpi && host.clock().method() == "mpi";
  }
  return absl::StrFormat(", clocks within %.4f ms over %s",
                         static_cast<double>(bound_ns) / 1e6,
                         over_mpi ? "MPI" : "ZeroMQ");
}

}  // namespace

std::string HostsText(std::vector<std::string> hosts) {
  if (const std::size_t count = hosts.size(); count > kMaxListed) {
    hosts.resize(kMaxListed);
    hosts.push_back(absl::StrCat("... (", count, " in all)"));
  }
  return absl::StrJoin(hosts, ", ");
}

std::uint64_t TotalOf(const summary::Losses& losses) {
  std::uint64_t total = 0;
  for (const LossCause& cause : kLossCauses) total += (losses.*cause.count)();
  return total;
}

void RunReview::AddRank(const wire::WrittenHost::Rank& rank,
                        const summary::Steps& requested) {
  const std::uint32_t number = rank.entry().rank();
  const auto warn = [&](absl::string_view text) {
    ranks_by_warning_[ValidUtf8(text)].insert(number);
  };
  for (const std::string& gap : rank.gaps()) warn(gap);
  if (rank.has_wall_clock_jump_ns())
    wall_clock_jumps_ns_[rank.entry().host()] = rank.wall_clock_jump_ns();
  world_size_ = std::max(world_size_, rank.world_size());
  if (rank.has_window_mark() && !rank.is_closed())
    unclosed_[number] = {rank.task(), 0};
  if (!rank.has_steps()) return;
  steps_per_execution_ =
      std::max(steps_per_execution_, rank.most_steps_per_execution());
  const std::uint64_t first = rank.steps().first();
  const std::uint64_t last = rank.steps().last();
  if (!rank.is_closed()) {
    unclosed_[number] = {rank.task(), last};
  } else if (last < requested.last()) {
    warn(absl::StrCat(
        "the profile ends after ", Count(last, "step"), ", before step ",
        requested.last(),
        ". If training is meant to end there, choose an earlier window."));
  }
  if (requested.first() > 0 && first > requested.first()) {
    warn(absl::StrCat("this run starts only at step ", first,
                      ". Look for the earlier steps in the run before it."));
  }
}

void RunReview::Conclude(const wire::WindowInfo& window,
                         summary::Summary& summary) const {
  auto ranks_by_warning = ranks_by_warning_;
  for (const summary::Rank& rank : summary.ranks()) {
    const auto found = unclosed_.find(rank.rank());
    // A journal without room is explanation enough.
    if (found == unclosed_.end() || rank.lost_by_cause().journal() > 0)
      continue;
    const auto [task, last] = found->second;
    const std::string after =
        last > 0 ? absl::StrCat(" after step ", last) : "";
    ranks_by_warning
        [WasHealthy(window, task)
             ? absl::StrCat("still running", after, " ", kWasCut)
             : absl::StrCat(
                   last > 0 ? "nothing arrived"
                            : "the window's end did not arrive",
                   after, ". See the job's log for whether it failed or hung.")]
            .insert(rank.rank());
  }
  for (const auto& [warning, ranks] : ranks_by_warning) {
    summary.add_warnings(absl::StrCat(RanksText(ranks), ": ", warning));
  }
  WarnOfMissingRanks(window, std::max(window.world_size(), world_size_),
                     summary);
  WarnOfLosses(summary);
  WarnOfClocks(summary);
  summary.set_complete(summary.warnings().empty());
  for (const std::string& cause : window.causes()) {
    if (!summary.complete()) summary.add_notes(ValidUtf8(cause));
  }
  for (const std::string& note : window.notes())
    summary.add_notes(ValidUtf8(note));
  for (const auto& [host, jump_ns] : wall_clock_jumps_ns_) {
    summary.add_notes(absl::StrFormat(
        "%s: the wall clock jumped by %+.3f s in this window, as when NTP sets "
        "it. The timeline leaves that out, so compare it with logs only before "
        "the jump.",
        host, static_cast<double>(jump_ns) / 1e9));
  }
  NoteGpuClocks(summary);
  NoteGraphs(summary);
  if (summary.steps().last() == 0) {
    summary.add_notes(
        "not every host made a whole step in this window, so XProf shows all "
        "of it as one step. To see steps, make the window longer, set "
        "`step_function`, or call "
        "`tfprof.step()`.");
  }
  if (steps_per_execution_ > 1) {
    summary.add_notes(absl::StrCat(
        "the script runs ", steps_per_execution_,
        " steps per execution, so the window covers whole executions, ",
        StepsText(summary.steps().first(), summary.steps().last()),
        ", and XProf shows each execution as one step. Set "
        "steps_per_execution=1 to see single steps."));
  }
}

std::string Headline(const summary::Summary& summary) {
  std::uint64_t events = 0;
  std::uint64_t lost = 0;
  for (const summary::Rank& rank : summary.ranks()) {
    events += rank.events();
    lost += rank.lost_events();
  }
  const double step_seconds = summary.analysis().step_seconds();
  const summary::Steps& trainer = summary.trainer_steps();
  const bool has_steps = summary.steps().last() > 0 || step_seconds > 0;
  // Other profilers do not count their losses.
  const bool is_foreign =
      summary.hosts_size() > 0 && !summary.hosts(0).has_clock();
  return absl::StrFormat(
      "profiled %s%s%s%s: %s%s%s%s.%s",
      has_steps ? StepsText(summary.steps().first(), summary.steps().last())
                : "a window",
      summary.has_trainer_steps()
          ? absl::StrCat(" (the trainer's ",
                         StepsText(trainer.first(), trainer.last()), ")")
          : "",
      summary.ranks_size() == 1 && summary.ranks(0).rank() == 0
          ? ""
          : absl::StrCat(" of ", Count(summary.ranks_size(), "rank"), " on ",
                         Count(summary.hosts_size(), "host")),
      summary.requested_by_script() ? ", as the script asked" : "",
      step_seconds > 0 ? absl::StrFormat("%.2f ms a step, ", step_seconds * 1e3)
                       : "",
      Count(events, "event"),
      is_foreign ? ""
      : lost > 0 ? absl::StrCat(", ", Count(lost, "event"), " lost")
      : summary.warnings().empty() ? ", none lost"
                                   : ", but incomplete",
      ClockText(summary), GpuText(summary));
}

std::vector<std::string> Remarks(const summary::Summary& summary) {
  std::vector<std::string> lines(summary.warnings().begin(),
                                 summary.warnings().end());
  lines.insert(lines.end(), summary.notes().begin(), summary.notes().end());
  if (summary.has_part()) {
    lines.push_back(absl::StrCat(
        "this is run ", summary.part().number(), " of ", summary.part().count(),
        " of a window that was too large for one. Raise "
        "`max_file_size` to get fewer runs, which then load more slowly. A run "
        "never has more than ",
        Count(kMaxStepsOfRun, "step"), "."));
  }
  return lines;
}

std::vector<std::string> Verdict(const summary::Summary& summary,
                                 const Path& logdir, const Path& run) {
  std::vector<std::string> lines = {Headline(summary)};
  for (const auto& part : {report::ShortAnswer(summary), Remarks(summary)}) {
    lines.insert(lines.end(), part.begin(), part.end());
  }
  const std::string quoted = ShellQuote(logdir.string());
  lines.push_back(
      absl::StrCat("for ranks, layers and kernels, run `tfprof report ", quoted,
                   "`, or open the run's report.html."));
  lines.push_back(absl::StrCat(
      "the run is in ", run.string(), ". Open it with `tfprof view ", quoted,
      "`, or take it to a laptop with `tfprof pack ", quoted, "`."));
  return lines;
}

}  // namespace tfprof::aggregator
