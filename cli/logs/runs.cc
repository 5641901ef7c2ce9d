#include "cli/logs/runs.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/summary/summary_json.h"
#include "base/status_macros.h"
#include "base/text/text.h"
#include "cli/support/terminal.h"
#include "report/tensorboard/step_times.h"

namespace tfprof::cli {
namespace {

namespace fs = std::filesystem;

bool IsFile(const Path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

void SetAbsentFilesAside(StoredRun& run) {
  if (!run.summary.has_analysis()) return;
  std::vector<Path> present;
  std::ranges::copy_if(run.files, std::back_inserter(present), Exists);
  if (present.empty() || present.size() == run.files.size()) return;
  run.absence = absl::StrCat(
      "this copy of the run has the files of only ", present.size(), " of its ",
      Count(run.files.size(), "host"),
      ". The findings and the report's tables still describe the whole job. "
      "Everything else covers only the hosts whose files are here.");
  run.files = std::move(present);
}

// A few hosts would give another verdict than the whole job, and would take
// their waits for the others to be transfers.
void TakeJobsAnalysis(const summary::Summary& stored, analysis::Run& run) {
  run.summary = stored;
  run.critical_path.clear();
  std::map<std::uint32_t, const summary::Rank*> entries;
  for (const summary::Rank& entry : stored.ranks())
    entries[entry.rank()] = &entry;
  const bool has_stages = stored.analysis().grid_rows() == "stage";
  for (analysis::Rank& rank : run.profile.ranks) {
    const auto found = entries.find(rank.number);
    if (found == entries.end()) continue;
    const summary::Rank& entry = *found->second;
    rank.stage = has_stages ? entry.grid_row() : 0;
    run.profile.stages = std::max(run.profile.stages, rank.stage + 1);
    const double communication = entry.breakdown().communication_seconds();
    const double waiting_share =
        communication > 0 ? entry.breakdown().waiting_seconds() / communication
                          : 0;
    for (analysis::Step& step : rank.steps) {
      step.has_met_others = false;
      step.late_seconds = entry.late_seconds();
      step.waiting_seconds =
          waiting_share * step.phases[analysis::kCommunication];
    }
  }
}

}  // namespace

absl::Status StoredRun::CheckStillThere() const {
  if (!WasRemoved(path)) return absl::OkStatus();
  SayLeftOut(label, kRemovedMeanwhile);
  return absl::AbortedError("each run was removed before it was read");
}

absl::StatusOr<analysis::Run> StoredRun::Analyse() const {
  ProgressLine progress("reading", files);
  analysis::Run run = analysis::Analyse(
      files, summary, [&](std::uint64_t bytes) { progress.Advance(bytes); });
  if (!absence.empty()) {
    TakeJobsAnalysis(summary, run);
    run.troubles.push_back(absence);
    for (const std::string& trouble : run.troubles)
      run.summary.add_notes(trouble);
  }
  if (files.empty() || !run.troubles.empty())
    TFPROF_RETURN_IF_ERROR(CheckStillThere());
  if (!run.profile.ranks.empty() || run.troubles.empty()) return run;
  return absl::DataLossError(
      absl::StrCat("nothing of ", label,
                   " can be read: ", absl::StrJoin(run.troubles, " ")));
}

absl::StatusOr<Runs> Runs::Open(const std::string& given,
                                absl::string_view command) {
  if (const Path file = given;
      IsFile(file) &&
      (file.filename() == "summary.json" || file.filename() == "report.html")) {
    return Open(file.has_parent_path() ? file.parent_path() : ".", command);
  }
  Runs runs;
  runs.given_ = given;
  if (IsFile(given) ? given.ends_with(".pb")
                    : !analysis::HostFiles(given, {}).empty()) {
    std::error_code ignored;
    runs.paths_ = {fs::weakly_canonical(fs::absolute(given, ignored), ignored)};
    return runs;
  }
  TFPROF_ASSIGN_OR_RETURN(Logs logs, Logs::Open(given, command));
  runs.paths_ = logs.contents().RunsByAge();
  runs.logs_ = std::move(logs);
  return runs;
}

std::vector<StoredRun> Runs::All() const {
  std::vector<StoredRun> all;
  all.reserve(paths_.size());
  for (const Path& path : paths_) all.push_back(Load(path));
  return all;
}

StoredRun Runs::Latest(
    const std::function<bool(const StoredRun&)>& is_wanted) const {
  StoredRun run = Load(paths_.back());
  if (is_wanted && !is_wanted(run)) {
    for (auto path = paths_.rbegin() + 1; path != paths_.rend(); ++path) {
      if (StoredRun earlier = Load(*path); is_wanted(earlier)) {
        Say(absl::StrCat("taking ", earlier.label,
                         ", as no later run has what you asked for."));
        return earlier;
      }
    }
  }
  if (paths_.size() > 1) {
    Say(absl::StrCat(
        "taking the latest of ", Count(paths_.size(), "run"), ", ", run.label,
        logs_->is_imported() ? ". To choose another run, name a folder that "
                               "holds only its traces."
                             : ". To choose another run, name its folder, "
                               "after unpacking it if it is in a tarball."));
  }
  return run;
}

StoredRun Runs::Load(const Path& path) const {
  StoredRun run{
      .label =
          logs_ ? (given_ / path.lexically_relative(logs_->folder())).string()
                : given_,
      .name = path.filename(),
      .path = path};
  if (logs_ && logs_->is_imported())
    run.label =
        paths_.size() == 1 ? given_ : absl::StrCat(given_, ": ", run.name);
  if (logs_) run.left_out = logs_->left_out();
  if (IsFile(path)) {
    run.files = {path};
    return run;
  }
  if (Exists(path / "summary.json")) {
    absl::StatusOr<summary::Summary> summary = analysis::ReadSummary(path);
    if (summary.ok()) {
      run.summary = *std::move(summary);
    } else if (!WasRemoved(path)) {
      Say(absl::StrCat(
          summary.status().message(),
          ", so tfprof cannot tell how well the clocks were aligned or whether "
          "events were lost. Copy the file again, or update tfprof."));
    }
  }
  if (const std::optional<Path> logdir = LogdirAbove(path))
    run.step_times_folder = report::StepTimesFolder(*logdir, run.summary.job());
  run.files = analysis::HostFiles(path, run.summary);
  SetAbsentFilesAside(run);
  return run;
}

}  // namespace tfprof::cli
