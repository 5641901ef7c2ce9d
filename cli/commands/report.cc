// tfprof report: analyses runs anew, so that it also serves other profilers'
// runs.

#include <iostream>
#include <memory>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "aggregator/publish/run_messages.h"
#include "analysis/summary/summary_json.h"
#include "base/files/regular_file.h"
#include "base/status_macros.h"
#include "base/text/text.h"
#include "cli/commands/commands.h"
#include "cli/logs/runs.h"
#include "cli/support/temporary.h"
#include "cli/support/terminal.h"
#include "report/page/page.h"
#include "report/tensorboard/step_times.h"
#include "report/text/rank_report.h"
#include "report/text/text_report.h"

namespace tfprof::cli {
namespace {

struct ReportOptions {
  std::string logs = "logs";
  bool json = false;
  std::string html;
  std::uint64_t rows = 10;
  std::string rank;
};

absl::Status PrintAll(const Runs& runs, std::size_t rows) {
  absl::Status status;
  absl::Status removal;
  bool is_first = true;
  for (const StoredRun& stored : runs.All()) {
    const absl::StatusOr<analysis::Run> run = stored.Analyse();
    if (absl::IsAborted(run.status())) {
      removal = run.status();
      continue;
    }
    if (!run.ok()) {
      if (!status.ok()) Say(status.message());
      status = run.status();
      continue;
    }
    if (!std::exchange(is_first, false)) Print({""});
    Print({"== " + stored.label, aggregator::Headline(run->summary)});
    Print(aggregator::Remarks(run->summary));
    Print(report::LongAnswer(run->summary, rows));
  }
  if (is_first) status.Update(removal);
  return status;
}

absl::Status PrintRank(const Runs& runs, std::uint32_t number,
                       std::size_t rows) {
  const StoredRun stored = runs.Latest();
  TFPROF_ASSIGN_OR_RETURN(const analysis::Run run, stored.Analyse());
  for (const std::string& trouble : run.troubles) Say(trouble);
  std::set<std::uint32_t> numbers;
  for (const analysis::Rank& rank : run.profile.ranks)
    numbers.insert(rank.number);
  if (!numbers.contains(number) || numbers.size() < 2) {
    return absl::NotFoundError(absl::StrCat(
        stored.label, " has ",
        numbers.empty() ? "no ranks" : "only " + RanksText(numbers),
        numbers.size() < 2 ? ", so there are no other ranks to compare it "
                             "with. Leave out --rank."
                           : ". Choose one of those."));
  }
  report::RankReport report(
      run.profile,
      *std::ranges::find(run.profile.ranks, number, &analysis::Rank::number));
  ProgressLine progress("comparing", stored.files);
  for (std::uint32_t i = 0; i < stored.files.size(); ++i) {
    const auto digest = analysis::DigestFile(
        stored.files[i], i, numbers.size(),
        [&](std::uint64_t bytes) { progress.Advance(bytes); });
    // A file that cannot be read has been named above.
    if (!digest.ok()) continue;
    for (const digest::RankDigest& rank : digest->ranks()) report.Add(rank);
  }
  Print({"== " + stored.label});
  Print(report.Text(run.summary, rows));
  return absl::OkStatus();
}

std::string PageOf(const StoredRun& stored, const analysis::Run& run) {
  constexpr std::size_t kMaxPageBytes = std::size_t{1} << 30;
  // Only the job's own page has the hosts that are not here.
  if (!stored.absence.empty()) {
    std::string page =
        ReadRegularFile(stored.path / "report.html", kMaxPageBytes)
            .value_or("");
    if (!page.empty()) return page;
  }
  return report::ReportPage(run, stored.name);
}

absl::Status Report(const ReportOptions& options) {
  std::uint32_t rank = 0;
  if (!options.rank.empty() && !absl::SimpleAtoi(options.rank, &rank))
    return absl::InvalidArgumentError(
        "--rank takes the number of one rank, such as 3.");
  if (!options.rank.empty() && (options.json || !options.html.empty()))
    return absl::InvalidArgumentError(
        "--rank works only for the report as text. Leave out either --rank, or "
        "--json and --html.");
  TFPROF_ASSIGN_OR_RETURN(const Runs runs, Runs::Open(options.logs, "report"));
  if (!options.rank.empty()) return PrintRank(runs, rank, options.rows);
  if (!options.json && options.html.empty())
    return PrintAll(runs, options.rows);
  const StoredRun stored = runs.Latest();
  TFPROF_ASSIGN_OR_RETURN(analysis::Run run, stored.Analyse());
  for (const std::string& trouble : run.troubles) Say(trouble);
  if (options.json) std::cout << analysis::ToJson(run.summary) << std::flush;
  if (options.html.empty()) return absl::OkStatus();
  // The step times in the summary end where the run was published, but the
  // event files go on.
  if (const auto times = report::ReadStepTimes(stored.step_times_folder);
      !times.empty())
    run.summary.mutable_step_times()->Assign(times.begin(), times.end());
  if (const absl::Status status =
          WriteOutput(options.html, PageOf(stored, run));
      !status.ok()) {
    return WithRemedy(status, "Give --html a path that you can write to.");
  }
  Say(absl::StrCat("wrote ", options.html, ". Open it in any browser."));
  return absl::OkStatus();
}

}  // namespace

Command ReportCommand() {
  const auto options = std::make_shared<ReportOptions>();
  return {
      "report",
      "Explain why the job is slow, with tables of its ranks, layers and "
      "kernels",
      {{"logs", PathOrPattern{&options->logs},
        absl::StrCat(kRunsHelp, " (default: logs)")},
       {"--json", &options->json,
        "Print the report of the latest run as JSON, in the format of "
        "summary.json"},
       {"--html FILE", &options->html,
        "Write the report of the latest run to FILE, as a web page"},
       {"--rank N", &options->rank,
        "Compare rank N of the latest run with the other ranks"},
       {.name = "--rows",
        .target = &options->rows,
        .help = "Show up to N rows of each table, from 1 to 120 (default: 10). "
                "For all rows, use `tfprof export --format csv`",
        .range = {{1, 120}}}},
      "Examples:\n"
      "  tfprof report logs\n"
      "  tfprof report logs --rank 3\n"
      "  tfprof report logs.tar.gz --html report.html",
      [options] {
        return Outcome{RetryIfRunsAreRemoved([&] { return Report(*options); })};
      }};
}

}  // namespace tfprof::cli
