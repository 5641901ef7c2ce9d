#include "cli/doctor/logs_checks.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "analysis/summary/run.h"
#include "analysis/summary/summary_json.h"
#include "base/status_macros.h"
#include "base/text/text.h"
#include "cli/doctor/latest_profile.h"
#include "cli/logs/logs.h"
#include "cli/support/terminal.h"
#include "launch/job_folder/job_search.h"
#include "trace/read/xspace/event_cursor.h"
#include "trace/read/xspace/space_file.h"

namespace tfprof::cli {
namespace {

constexpr absl::string_view kUseAgent =
    "Run the script under `tfprof-agent`. You do not have to edit it.";

// What decides whether XProf finds steps in a file.
struct StepEvidence {
  bool has_marker = false;
  bool has_loop = false;
  bool has_gpu = false;
  bool has_gpu_work = false;
};

void NoteHostEvent(const trace::Plane& plane, trace::EventCursor& event,
                   StepEvidence& evidence) {
  static constexpr std::array<absl::string_view, 5> kLoopOps = {
      "WhileOp-EvalCond", "WhileOp-StartBody", "ForOp", "ParallelForOp",
      "ForeverOp"};
  const auto named = plane.event_names.find(event.name_id());
  const absl::string_view name = named != plane.event_names.end()
                                     ? named->second.name
                                     : absl::string_view();
  evidence.has_loop |=
      std::find(kLoopOps.begin(), kLoopOps.end(), name) != kLoopOps.end();
  event.ForEachStat([&](const trace::FileStat& stat) {
    const auto key = plane.stat_names.find(stat.key_id);
    if (key == plane.stat_names.end()) return;
    evidence.has_marker |= key->second == "step_num";
    evidence.has_loop |= key->second == "iter_num" && stat.number() > 0 &&
                         name == "ExecutorState::Process";
  });
}

absl::StatusOr<StepEvidence> Scan(const Path& file) {
  TFPROF_ASSIGN_OR_RETURN(const trace::SpaceFile space,
                          trace::SpaceFile::Open(file));
  ProgressLine progress("reading", {file});
  StepEvidence evidence;
  for (const trace::Plane& plane : space.planes()) {
    evidence.has_gpu |= plane.is_gpu();
    for (const trace::Line& line : plane.lines) {
      trace::EventCursor event(space, line);
      while (event.Next()) {
        progress.Advance(event.size());
        evidence.has_gpu_work |= plane.is_gpu();
        if (!plane.is_gpu()) NoteHostEvent(plane, event, evidence);
      }
      TFPROF_RETURN_IF_ERROR(event.status());
    }
  }
  return evidence;
}

// Returns "" if XProf can show the file, or else a text that follows the file's
// name.
std::string ProblemOf(const Path& file) {
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(file, error);
  if (error)
    return "is missing, though the run's summary names it. Copy the run again.";
  if (size > INT32_MAX) {
    return absl::StrCat(
        "has ", SizeText(size),
        ", and XProf cannot load more than 2 GiB. `tfprof report` reads it. "
        "Profile "
        "fewer steps, or use `tfprof-agent`, which splits a long window.");
  }
  const absl::StatusOr<StepEvidence> evidence = Scan(file);
  if (!evidence.ok()) {
    return absl::StrCat(
        evidence.status().message(),
        ". One such file leaves the overview of the whole run empty. Copy the "
        "file again. If its job was killed or its disk was full, move it out "
        "of the run instead.");
  }
  if (!evidence->has_marker) {
    return absl::StrCat(
        "has no step markers, so the overview says \"No step marker "
        "observed\". ",
        kUseAgent);
  }
  if (evidence->has_loop) {
    return absl::StrCat(
        "has a loop in its graph, so XProf finds no steps in it. RNNs and "
        "`steps_per_execution` make such loops. ",
        kUseAgent);
  }
  if (evidence->has_gpu && !evidence->has_gpu_work) {
    return "has a GPU with no work, in which XProf finds no steps. Run `srun "
           "--gpus=1 tfprof doctor` to check libcupti.";
  }
  return "";
}

void CheckRun(const Path& run, const std::string& label, Checklist& list) {
  const summary::Summary summary =
      analysis::ReadSummary(run).value_or(summary::Summary());
  const std::vector<Path> files = analysis::HostFiles(run, summary);
  const int earlier_failures = list.failures();
  for (const Path& file : files) {
    if (const std::string problem = ProblemOf(file); !problem.empty())
      list.Fail("run", absl::StrCat(label, "/", file.filename().string(), " ",
                                    problem));
  }
  if (access(run.c_str(), W_OK) != 0)
    list.Fail("run", label +
                         " is read-only, and XProf must write its caches "
                         "there. View a copy, as from `tfprof pack`.");
  if (list.failures() == earlier_failures)
    list.Pass("run", absl::StrCat(label, " has the files of ",
                                  Count(files.size(), "host"),
                                  ", undamaged and with steps."));
  for (const std::string& warning : summary.warnings())
    list.Warn("run", warning);
}

void CheckContents(const Path& folder, const Contents& contents,
                   const std::string& given, Checklist& list) {
  const auto label = [&](const Path& path) {
    return (given / path.lexically_relative(folder)).string();
  };
  for (const Path& run : contents.RunsByAge()) CheckRun(run, label(run), list);
  if (!FindJobDirectories(folder).empty()) {
    list.Warn("logs", absl::StrCat("a job is running here, or was killed. If "
                                   "it has ended, run `tfprof recover ",
                                   ShellQuote(given), "`."));
  }
  const auto& strays = contents.stray_files;
  const auto misplaced =
      std::find_if(strays.begin(), strays.end(),
                   [](const Path& file) { return file.extension() == ".pb"; });
  if (misplaced != strays.end()) {
    list.Fail("logs",
              absl::StrCat(label(*misplaced),
                           " is not in a run's folder. Move it to ", given,
                           "/plugins/profile/NAME/, with any NAME."));
  } else if (contents.runs.empty() && !strays.empty()) {
    list.Fail("logs",
              absl::StrCat(label(strays.front()),
                           " is a JSON trace, and XProf needs a .xplane.pb. ",
                           kUseAgent));
  } else if (contents.runs.empty()) {
    list.Fail(
        "logs",
        absl::StrCat("there is no profile in ", given,
                     contents.files.empty() ? "" : ", only event files", ".",
                     HintAtLatestProfile(folder),
                     " If the job ran under `tfprof-agent`, the lines that "
                     "start with `tfprof:` in its log say why. If it did not, "
                     "run it so: Keras 3 records no profile by itself."));
  }
}

}  // namespace

void CheckLogs(const std::string& given, Checklist& list) {
  std::error_code ignored;
  if (std::filesystem::is_regular_file(given, ignored) &&
      !given.ends_with(".pb")) {
    const absl::StatusOr<Logs> logs = Logs::Open(given, "doctor");
    if (!logs.ok()) return list.Fail("logs", logs.status().message());
    return CheckContents(logs->folder(), logs->contents(), given, list);
  }
  Path folder = std::filesystem::canonical(given, ignored);
  if (given.ends_with(".pb")) folder = folder.parent_path();
  std::string label = given;
  if (const std::optional<Path> above = LogdirAbove(folder)) {
    label = *above;
    list.Fail("logs", absl::StrCat(given,
                                   " is too deep: the viewer needs the folder "
                                   "that holds plugins/. Run "
                                   "`tfprof view ",
                                   ShellQuote(label), "`."));
  } else if (given.ends_with(".pb") && !folder.empty()) {
    label = folder;
  }
  const absl::StatusOr<Path> logdir = ResolveLogdir(label, "doctor");
  const absl::StatusOr<Contents> contents =
      logdir.ok() ? ListContents(*logdir) : logdir.status();
  if (!contents.ok()) {
    return list.Fail("logs", absl::StrCat(contents.status().message(),
                                          HintAtLatestProfile(given)));
  }
  CheckContents(*logdir, *contents, label, list);
}

}  // namespace tfprof::cli
