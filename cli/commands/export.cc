// tfprof export: writes a run in the formats of other tools.

#include <memory>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text/text.h"
#include "cli/commands/commands.h"
#include "cli/logs/runs.h"
#include "cli/support/temporary.h"
#include "cli/support/terminal.h"
#include "report/export/csv.h"
#include "report/export/perfetto.h"
#include "report/export/speedscope.h"
#include "settings/step_ranges.h"

namespace tfprof::cli {
namespace {

struct ExportOptions {
  std::string logs = "logs";
  std::string format;
  std::string output;
  std::string ranks;
  std::string steps;
};

constexpr const char* kWriteRemedy =
    "Check the permissions and the free space, or choose another place with "
    "-o.";

template <typename Parse>
absl::StatusOr<report::Numbers> NumbersOf(const char* flag,
                                          const std::string& text,
                                          const Parse& parse) {
  report::Numbers numbers;
  if (text.empty()) return numbers;
  const auto ranges = parse(text);
  if (!ranges.ok())
    return absl::InvalidArgumentError(
        absl::StrCat(flag, ": ", ranges.status().message()));
  for (const StepRange& range : *ranges)
    numbers.ranges.emplace_back(range.first, range.last);
  return numbers;
}

struct TraceFormat {
  const char* extension;
  const char* noun;
  const char* viewer;
};
constexpr TraceFormat kPerfetto = {".pftrace", "event",
                                   "https://ui.perfetto.dev"};
constexpr TraceFormat kSpeedscope = {".speedscope.json", "Python sample",
                                     "https://www.speedscope.app"};

absl::Status ExportTrace(const StoredRun& run, const TraceFormat& format,
                         const report::Selection& selection,
                         const Path& output) {
  // A run of one rank has no arrows. The export names a file that is
  // unreadable.
  analysis::Run analysed;
  const bool is_perfetto = &format == &kPerfetto;
  if (is_perfetto && run.summary.ranks_size() != 1) {
    ProgressLine progress("matching", run.files);
    analysed = analysis::Analyse(
        run.files, run.summary,
        [&](std::uint64_t bytes) { progress.Advance(bytes); });
  }
  report::Exported exported;
  absl::Status status = WriteOutput(output, [&](File& file) -> absl::Status {
    ProgressLine progress("reading", run.files);
    const auto advance = [&](std::uint64_t bytes) { progress.Advance(bytes); };
    TFPROF_ASSIGN_OR_RETURN(
        exported,
        is_perfetto
            ? report::WritePerfettoTrace(run.files, analysed, selection,
                                         advance, file)
            : report::WriteSpeedscope(run.files, selection, advance, file));
    if (run.files.empty() || !exported.troubles.empty())
      TFPROF_RETURN_IF_ERROR(run.CheckStillThere());
    return exported.events > 0 ? absl::OkStatus() : absl::OutOfRangeError("");
  });
  if (absl::IsAborted(status)) return status;
  for (const std::string& trouble : exported.troubles) Say(trouble);
  if (!run.absence.empty()) Say(run.absence);
  if (absl::IsOutOfRange(status)) {
    return absl::NotFoundError(
        absl::StrCat(run.label, " has no ", format.noun,
                     "s of those ranks and steps. `tfprof report` "
                     "shows what it has."));
  }
  if (!status.ok()) return WithRemedy(status, kWriteRemedy);
  Say(absl::StrCat("wrote ", Count(exported.events, format.noun), " of ",
                   Count(exported.ranks, "rank"), " to ", output.string(),
                   ". Open it at ", format.viewer, "."));
  return absl::OkStatus();
}

absl::Status ExportTables(const StoredRun& stored, const Path& folder) {
  TFPROF_ASSIGN_OR_RETURN(const analysis::Run run, stored.Analyse());
  for (const std::string& trouble : run.troubles) Say(trouble);
  absl::Status status = MakeDirectories(folder);
  for (const auto& [name, text] : report::CsvTables(run)) {
    if (status.ok()) status = WriteOutput(folder / name, text);
  }
  if (!status.ok()) return WithRemedy(status, kWriteRemedy);
  Say(
      absl::StrCat("wrote the tables of steps, layers, ops, kernels, "
                   "collectives and findings to ",
                   folder.string(), ". Open them in any spreadsheet."));
  return absl::OkStatus();
}

absl::Status Export(const ExportOptions& options) {
  report::Selection selection;
  TFPROF_ASSIGN_OR_RETURN(selection.ranks,
                          NumbersOf("--ranks", options.ranks, ParseRanks));
  // Other profilers' steps can count from 0, as ranks do.
  TFPROF_ASSIGN_OR_RETURN(
      selection.steps,
      NumbersOf("--steps", options.steps,
                options.steps.starts_with('0') ? ParseRanks : ParseStepRanges));
  const bool is_csv = options.format == "csv";
  if (is_csv && !(options.ranks.empty() && options.steps.empty())) {
    return absl::InvalidArgumentError(
        "--ranks and --steps work only for a trace, not for CSV tables. Leave "
        "them out, and filter steps.csv by its columns.");
  }
  if (options.format.empty() && options.output.ends_with(".csv")) {
    return absl::InvalidArgumentError(
        "the CSV tables are several files, so they need a folder. Use "
        "`--format csv -o FOLDER`.");
  }
  TFPROF_ASSIGN_OR_RETURN(const Runs runs, Runs::Open(options.logs, "export"));
  const StoredRun run = runs.Latest([&](const StoredRun& each) {
    // The steps of a run without a summary are not known yet.
    const summary::Steps& steps = each.summary.steps();
    return !each.summary.has_steps() ||
           selection.steps.Has(steps.first(), steps.last() - steps.first() + 1);
  });
  const TraceFormat& format =
      options.format == "speedscope" ? kSpeedscope : kPerfetto;
  const Path output =
      !options.output.empty()
          ? options.output
          : SafeFileName(run.name) + (is_csv ? "_csv" : format.extension);
  return is_csv ? ExportTables(run, output)
                : ExportTrace(run, format, selection, output);
}

}  // namespace

Command ExportCommand() {
  const auto options = std::make_shared<ExportOptions>();
  return {
      "export",
      "Convert the latest run to a trace for Perfetto or speedscope, or to CSV "
      "tables",
      {{"logs", PathOrPattern{&options->logs},
        absl::StrCat(kRunsHelp, " (default: logs)")},
       {.name = "--format FORMAT",
        .target = &options->format,
        .help = "Choose `perfetto` for a timeline of all events, `speedscope` "
                "for a flame graph of the Python code, or `csv` for a folder "
                "of tables (default: perfetto)",
        .choices = {"perfetto", "speedscope", "csv"}},
       {"-o,--output PATH", &options->output,
        "The file to write, or the folder for CSV tables (default: the name of "
        "the run)"},
       {"--ranks LIST", &options->ranks,
        "Put only these ranks in the trace, such as 0-3,8 (default: all)"},
       {"--steps RANGE", &options->steps,
        "Put only these steps in the trace, such as 12-14 (default: all)"}},
      "Examples:\n"
      "  tfprof export logs --ranks 0-3 --steps 12-14 -o part.pftrace\n"
      "  tfprof export logs --format csv -o tables",
      [options] {
        return Outcome{RetryIfRunsAreRemoved([&] { return Export(*options); })};
      }};
}

}  // namespace tfprof::cli
