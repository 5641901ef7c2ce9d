// tfprof diff: compares two runs, and can hold the second to a limit.

#include "report/text/diff.h"

#include <cmath>
#include <memory>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "analysis/wording/wording.h"
#include "base/status_macros.h"
#include "base/text/text.h"
#include "cli/commands/commands.h"
#include "cli/logs/runs.h"
#include "cli/support/terminal.h"

namespace tfprof::cli {
namespace {

struct DiffOptions {
  std::string before;
  std::string after;
  std::optional<double> fail_over_percent;
  std::uint64_t rows = 10;
};

absl::StatusOr<analysis::Profile> ReadOnce(const char* letter,
                                           const std::string& given,
                                           bool must_be_whole) {
  TFPROF_ASSIGN_OR_RETURN(const Runs runs, Runs::Open(given, "diff"));
  const StoredRun stored = runs.Latest();
  TFPROF_ASSIGN_OR_RETURN(analysis::Run run, stored.Analyse());
  run.troubles.insert(run.troubles.end(), stored.left_out.begin(),
                      stored.left_out.end());
  if (must_be_whole && !run.troubles.empty()) {
    return absl::DataLossError(absl::StrCat(
        stored.label, " is incomplete, so --fail-over cannot judge it: ",
        run.troubles.front()));
  }
  if (!run.profile.has_steps) {
    return absl::FailedPreconditionError(
        absl::StrCat(stored.label,
                     " has no steps to compare. Profile a range of steps with "
                     "tfprof-agent, or give PyTorch's profiler a `schedule` "
                     "and call its `step()`."));
  }
  Print({absl::StrCat(
      letter, ": ", stored.label, " (",
      StepsText(run.summary.steps().first(), run.summary.steps().last()),
      analysis::NamesRanks(run.profile)
          ? " of " + Count(run.profile.ranks.size(), "rank")
          : "",
      ")")});
  for (const std::string& warning : run.summary.warnings())
    Print({"   " + warning});
  if (!stored.absence.empty()) Print({"   " + stored.absence});
  return std::move(run.profile);
}

absl::StatusOr<analysis::Profile> Read(const char* letter,
                                       const std::string& given,
                                       bool must_be_whole) {
  analysis::Profile profile;
  TFPROF_RETURN_IF_ERROR(RetryIfRunsAreRemoved([&]() -> absl::Status {
    TFPROF_ASSIGN_OR_RETURN(profile, ReadOnce(letter, given, must_be_whole));
    return absl::OkStatus();
  }));
  return profile;
}

// Returns whether the second run is slower than is allowed.
absl::StatusOr<bool> Diff(const DiffOptions& options) {
  const bool has_limit = options.fail_over_percent.has_value();
  TFPROF_ASSIGN_OR_RETURN(const analysis::Profile before,
                          Read("A", options.before, has_limit));
  TFPROF_ASSIGN_OR_RETURN(const analysis::Profile after,
                          Read("B", options.after, has_limit));
  Print(report::DiffText(before, after, options.rows));
  const report::Change step = report::CompareStepTime(before, after);
  std::string verdict = absl::StrCat(
      "B's step is ", analysis::ShareText(std::abs(step.size()), step.before),
      step.size() > 0 ? " longer" : " shorter", " than A's",
      !step.noise     ? ", but a single step cannot show whether that is chance"
      : step.IsReal() ? ""
                      : ", which is within the noise",
      ".");
  bool fails = false;
  if (const std::optional<double> limit = options.fail_over_percent) {
    const bool is_over = step.size() > *limit / 100 * step.before;
    fails = is_over && (step.IsReal() || !step.noise);
    absl::StrAppendFormat(
        &verdict, " It %s the limit of %g%%%s.",
        fails     ? "fails"
        : is_over ? "is over"
                  : "passes",
        *limit,
        is_over && !fails
            ? ", but perhaps only by chance. Profile more steps to be sure"
            : "");
  }
  Print({"", verdict});
  return fails;
}

}  // namespace

Command DiffCommand() {
  const auto options = std::make_shared<DiffOptions>();
  const auto parse_limit = [options](const std::string& text) {
    double& percent = options->fail_over_percent.emplace();
    // A bare 0.05 could mean 5% or 0.05%.
    if (text.ends_with('%') &&
        absl::SimpleAtod(text.substr(0, text.size() - 1), &percent) &&
        percent >= 0)
      return absl::OkStatus();
    return absl::InvalidArgumentError(
        "--fail-over takes a percentage, such as 5%");
  };
  return {
      "diff",
      "Compare two runs, and show what became faster or slower",
      {{.name = "A",
        .target = &options->before,
        .help = absl::StrCat(kRunsHelp,
                             ". It is the profile from before your change"),
        .is_required = true},
       {.name = "B",
        .target = &options->after,
        .help = "The profile from after your change, in any of the same forms",
        .is_required = true},
       {"--fail-over PERCENT", parse_limit,
        "Exit with status 3 if a step of B takes longer than a step of A by "
        "more than this, such as 5%"},
       {.name = "--rows",
        .target = &options->rows,
        .help = "Show up to N rows of each table (default: 10)",
        .range = {{1, 1'000'000}}}},
      "If A or B holds several runs, its latest run is compared. Steps vary by "
      "chance, and tfprof calls that variation the noise. A change that is "
      "smaller than the noise never fails --fail-over: if B is 6% slower but "
      "the noise is 10%, the exit status is 0.\n\n"
      "Example:\n"
      "  tfprof diff old-logs logs --fail-over 5%",
      [options] {
        const absl::StatusOr<bool> fails = Diff(*options);
        return Outcome{fails.status(), fails.value_or(false) ? 3 : 0};
      }};
}

}  // namespace tfprof::cli
