#include "cli/support/viewer_home.h"

#include <chrono>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/files/folders.h"
#include "base/process/environment.h"
#include "base/process/helper_process.h"
#include "base/process/subprocess.h"
#include "base/status_macros.h"
#include "base/text/text.h"
#include "launch/task/installation.h"

namespace tfprof::cli {
namespace {

using Words = std::vector<std::string>;

// It marks a folder as one that tfprof may empty and install into.
constexpr const char* kViewerMark = "tfprof-viewer.txt";

Path ViewerPython() { return ViewerHome() / "env" / "bin" / "python"; }

// A cluster's modules set these to the training environment, whose packages pip
// would then count as installed, or replace.
Environment ApartFromTraining() {
  Environment environment = Environment::OfThisProcess();
  for (const char* name :
       {"PYTHONPATH", "PYTHONHOME", "PIP_USER", "PIP_TARGET", "PIP_PREFIX",
        "PIP_ROOT", "PIP_PYTHON", "PIP_CONSTRAINT"})
    environment.Unset(name);
  return environment;
}

// The program's output is the user's to see, and it may take any time.
bool Succeeds(const Words& command) {
  const auto process = HelperProcess::Start(command, ApartFromTraining(), {});
  if (!process.ok()) return false;
  while (!(*process)->HasEnded())
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  return (*process)->wait_status() == 0;
}

bool CanHoldViewer(const Path& python, const std::string& needed_module) {
  const absl::StatusOr<Output> output =
      RunToEnd({python, "-I", "-c",
                absl::StrCat("import sys, ", needed_module,
                             "; sys.exit(sys.version_info < (3, 10))")},
               std::chrono::minutes(1));
  return output.ok() && output->status == 0;
}

// The commands that could make an environment with pip in it, the best first.
std::vector<Words> WaysToMake(const Path& folder) {
  const Environment environment = Environment::OfThisProcess();
  std::vector<Words> ways;
  for (const char* name : {"python3", "python", "python3.12", "python3.11",
                           "python3.13", "python3.10", "python3.14"}) {
    for (const Path& python : FindOnPath(name, environment)) {
      if (ways.empty() && CanHoldViewer(python, "ensurepip"))
        ways.push_back({python, "-I", "-m", "venv", folder});
    }
  }
  // These can fetch a Python where the cluster has only an old one.
  for (const Path& uv : FindOnPath("uv", environment))
    ways.push_back({uv, "venv", "--seed", "--python", "3.12", folder});
  std::vector<Path> condas;
  for (const char* name : {"micromamba", "mamba", "conda"})
    std::ranges::move(FindOnPath(name, environment), back_inserter(condas));
  // With `conda init`, the command is a function of the shell's.
  if (const Path conda = environment.Get("CONDA_EXE"); Exists(conda))
    condas.push_back(conda);
  if (!condas.empty()) {
    ways.push_back({condas.front(), "create", "--yes", "--quiet", "--prefix",
                    folder, "--override-channels", "--channel", "conda-forge",
                    "python=3.12", "pip"});
  }
  return ways;
}

absl::Status ClaimViewerHome(const Path& home) {
  if (home.empty()) {
    return absl::FailedPreconditionError(
        "HOME is not set. Set TFPROF_VIEWER to a new folder for the viewer.");
  }
  if (!Exists(home / kViewerMark) && !EntriesOf(home).empty()) {
    return absl::FailedPreconditionError(absl::StrCat(
        home.string(),
        " has other files in it, so nothing was installed. Set TFPROF_VIEWER "
        "to a new folder."));
  }
  absl::Status status = MakeDirectories(home);
  if (status.ok()) {
    status = WriteFileAtomically(
        home / kViewerMark,
        "`tfprof view --install` made this folder. You may remove it.\n");
  }
  return status.ok() ? status
                     : WithRemedy(status,
                                  "Set TFPROF_VIEWER to a new folder that you "
                                  "can write to.");
}

absl::Status MakeViewerEnvironment(const Path& folder) {
  for (const Words& way : WaysToMake(folder)) {
    RemoveTree(folder);
    if (Succeeds(way) && CanHoldViewer(ViewerPython(), "pip"))
      return absl::OkStatus();
  }
  RemoveTree(folder);
  return absl::FailedPreconditionError(
      "the viewer needs Python 3.10 or later with its `venv` module, and none "
      "could be found or fetched. Put such a Python, conda or uv on PATH, for "
      "example with `module load`, and run this again.");
}

}  // namespace

Path ViewerHome() {
  const Environment environment = Environment::OfThisProcess();
  if (const Path named = environment.Get("TFPROF_VIEWER"); !named.empty())
    return AbsolutePath(named);
  if (const Path data = environment.Get("XDG_DATA_HOME"); data.is_absolute())
    return data / "tfprof/viewer";
  const Path home = environment.Get("HOME");
  return home.is_absolute() ? home / ".local/share/tfprof/viewer" : Path();
}

absl::Status InstallViewer() {
  const Path home = ViewerHome();
  TFPROF_RETURN_IF_ERROR(ClaimViewerHome(home));
  Say(absl::StrCat("installing TensorBoard and XProf into ", home.string(),
                   ". No other Python environment is changed."));
  if (!CanHoldViewer(ViewerPython(), "pip"))
    TFPROF_RETURN_IF_ERROR(MakeViewerEnvironment(home / "env"));
  // The user's pip.conf has the site's mirror, and may also name another place.
  if (!Succeeds({ViewerPython(), "-I", "-m", "pip", "install", "--quiet",
                 "--disable-pip-version-check", "--no-warn-script-location",
                 "--no-user", "--prefix", home / "env", "--upgrade",
                 "--only-binary=xprof", "tensorboard", "xprof>=2.24.1"})) {
    return absl::UnavailableError(
        "pip could not install the viewer, for the reason above. If this host "
        "has no internet, run this on a login node. If your home is full, set "
        "TFPROF_VIEWER to a folder with room. If XProf has no build for this "
        "machine, take the profiles to a laptop with `tfprof pack`.");
  }
  Say("the viewer is installed. Open your profiles with `tfprof view logs`.");
  return absl::OkStatus();
}

std::optional<PythonSurvey> SurveyViewer() {
  if (!ViewerHome().empty() && Exists(ViewerPython())) {
    const absl::StatusOr<PythonSurvey> own =
        SurveyPython(ViewerPython(), /*is_apart=*/true);
    if (own.ok() && own->has_viewer() && !own->HasOutdatedXprof()) return *own;
  }
  Words pythons;
  std::error_code ignored;
  if (const std::vector<Path> found =
          FindOnPath("tensorboard", Environment::OfThisProcess());
      !found.empty()) {
    pythons.push_back(std::filesystem::canonical(found.front(), ignored)
                          .replace_filename("python3"));
  }
  pythons.emplace_back();
  if (const auto installation = FindInstallation(); installation.ok())
    pythons.push_back(installation->programs / "python3");
  std::optional<PythonSurvey> best;
  for (const std::string& python : pythons) {
    const absl::StatusOr<PythonSurvey> survey = SurveyPython(python);
    if (!survey.ok()) continue;
    if (survey->has_viewer() && !survey->HasOutdatedXprof()) return *survey;
    if (!best || (survey->has_viewer() && !best->has_viewer())) best = *survey;
  }
  return best;
}

}  // namespace tfprof::cli
