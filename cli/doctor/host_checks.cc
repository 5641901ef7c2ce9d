#include "cli/doctor/host_checks.h"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/process/subprocess.h"
#include "base/text/text.h"
#include "cli/support/viewer_home.h"
#include "launch/task/mpi_launch.h"
#include "proto/layouts/gpu_outcomes.h"

namespace tfprof::cli {
namespace {

// A driver without its persistence daemon takes seconds for each GPU.
constexpr std::chrono::seconds kPatience(60);

void CheckFramework(const PythonSurvey::Framework& framework,
                    const Config& config, Checklist& list) {
  const std::string& name = framework.name;
  const std::string& version = framework.version;
  const std::string remedy =
      absl::StrCat("For the fast path, use ", framework.tested_releases, ".");
  if (framework.capture_path == "none") {
    list.Fail(name,
              absl::StrCat(version, " is too old to be profiled. ", remedy));
  } else if (config.public_capture_only) {
    list.Pass(name, version + ": the public capture path, as the config asks");
  } else if (framework.capture_path == "fast") {
    list.Pass(name, version + ": the fast capture path");
  } else {
    list.Warn(name, version +
                        ": the public capture path, which pauses training at a "
                        "window's end. " +
                        remedy);
  }
}

// Whether a framework's own profiler can do what tfprof cannot.
bool FrameworkSeesGpu(GpuCheck outcome, const Config& config,
                      const std::optional<PythonSurvey>& python) {
  if (!python || python->frameworks.empty()) return false;
  switch (outcome) {
    case GpuCheck::kLeft:
      return true;
    case GpuCheck::kNoLibrary:
      // PyTorch can have CUPTI built in. The others search as tfprof does.
      return std::ranges::count(python->frameworks, "PyTorch",
                                &PythonSurvey::Framework::name) > 0;
    case GpuCheck::kBadLibrary:
      // No framework uses the config's library.
      return !config.cupti.empty();
    default:
      return false;
  }
}

void TellOfUntracedGpu(GpuCheck outcome, const std::string& cause,
                       const Config& config,
                       const std::optional<PythonSurvey>& python,
                       Checklist& list) {
  if (!FrameworkSeesGpu(outcome, config, python))
    return list.Fail("GPU", "it will not be seen: " + cause);
  const std::string text =
      "the framework's own profiler will record it, on the public capture "
      "path: " +
      cause;
  // A library that the config names in vain is a mistake.
  outcome == GpuCheck::kBadLibrary ? list.Fail("GPU", text)
                                   : list.Warn("GPU", text);
}

}  // namespace

std::optional<PythonSurvey> CheckPython(const std::string& python,
                                        const Config& config, Checklist& list) {
  constexpr absl::string_view kRemedy =
      ". Activate the job's environment, or name its Python with --python.";
  const absl::StatusOr<PythonSurvey> survey = SurveyPython(python);
  if (!survey.ok()) {
    const std::string text = absl::StrCat(survey.status().message(), kRemedy);
    // A missing Python is only a warning, as a CUDA program needs none.
    python.empty() && absl::IsNotFound(survey.status())
        ? list.Warn("Python", text)
        : list.Fail("Python", text);
    return std::nullopt;
  }
  const std::string found =
      absl::StrCat(survey->version, " at ", survey->program.string());
  if (IsOlderVersion(survey->version, "3.7")) {
    list.Fail("Python", absl::StrCat(found, " is older than 3.7", kRemedy));
  } else if (survey->frameworks.empty()) {
    list.Warn(
        "Python",
        absl::StrCat(found, " has no TensorFlow, PyTorch or JAX", kRemedy));
  } else {
    list.Pass("Python", found);
  }
  for (const auto& framework : survey->frameworks)
    CheckFramework(framework, config, list);
  return *survey;
}

void CheckGpu(const Task& task, const std::optional<PythonSurvey>& python,
              Checklist& list) {
  if (task.config.gpu == GpuMode::kOff)
    return list.Pass("GPU",
                     "It is not recorded, because the config has `gpu: off`.");
  // A framework loads its own libcupti. An empty path makes the check search
  // for the library.
  std::vector<std::string> libraries = {task.config.cupti};
  if (task.config.cupti.empty() && python && !python->cupti_libraries.empty())
    libraries = python->cupti_libraries;
  for (const std::string& library : libraries) {
    const auto output = RunToEnd(
        {task.installation.helpers / "tfprof-cupti-check", library}, kPatience);
    if (!output.ok() ||
        output->status > static_cast<int>(GpuCheck::kBadLibrary)) {
      list.Fail("GPU", absl::StrCat(output.ok() ? "libcupti crashed"
                                                : output.status().message(),
                                    ". Check nvidia-smi, and set `cupti` in "
                                    "the config, or `gpu: off`."));
      continue;
    }
    const auto outcome = static_cast<GpuCheck>(output->status);
    if (outcome == GpuCheck::kTraces) {
      list.Pass("GPU", output->LastLine());
    } else if (outcome != GpuCheck::kNoGpu) {
      TellOfUntracedGpu(outcome, output->LastLine(), task.config, python, list);
    } else if (task.placement.allocation.has_gpus) {
      return list.Fail("GPU",
                       "Slurm gave the job a GPU, but " + output->LastLine() +
                           ". Check nvidia-smi here; Apptainer needs --nv.");
    } else {
      return list.Warn("GPU", output->LastLine() +
                                  ". To check libcupti against the driver, run "
                                  "`srun --gpus=1 tfprof doctor`.");
    }
  }
}

void CheckMpi(const Task& task, Checklist& list) {
  if (!task.config.align_over_mpi)
    return list.Pass("MPI",
                     "It is not used, because the config has `clock: zmq`.");
  const auto warn = [&](absl::string_view cause) {
    list.Warn("MPI",
              absl::StrCat(cause,
                           ", so clocks are aligned over ZeroMQ, which is less "
                           "exact. To use MPI, load an Open MPI or MPICH "
                           "module, or set `mpirun` in the config."));
  };
  const absl::StatusOr<SiteMpi> site = FindSiteMpi(task);
  if (!site.ok()) return warn(site.status().message());
  const auto output = RunToEnd(
      {task.installation.clock(), site->flavor, site->prefix, "--check"},
      kPatience);
  if (!output.ok()) return warn(output.status().message());
  if (output->status != 0) return warn(output->LastLine());
  std::string version =
      output->text.substr(0, output->text.find_first_of(",\n"));
  absl::RemoveExtraAsciiWhitespace(&version);
  list.Pass("MPI",
            absl::StrCat(version, ", started by ", site->mpirun.string()));
}

bool CheckLogdir(const Path& logdir, Checklist& list) {
  constexpr std::uint64_t kAmpleBytes = 1'000'000'000;
  constexpr absl::string_view kRemedy =
      "Choose a `logdir` on a shared file system, such as your scratch.";
  std::error_code ignored;
  const Path path =
      std::filesystem::absolute(logdir, ignored).lexically_normal();
  Path existing = path;
  while (!Exists(existing) && existing.has_relative_path())
    existing = existing.parent_path();
  struct statfs info {};
  if (access((existing / ".").c_str(), W_OK | X_OK) != 0 ||
      statfs(existing.c_str(), &info) != 0) {
    list.Fail("logs",
              WithRemedy(FileError("write to", existing), kRemedy).message());
    return false;
  }
  const std::uint64_t free_bytes =
      info.f_bavail * static_cast<std::uint64_t>(info.f_bsize);
  const std::string found =
      absl::StrCat(path.string(), ", with ",
                   free_bytes < kAmpleBytes
                       ? SizeText(free_bytes)
                       : absl::StrCat(free_bytes / 1'000'000'000, " GB"),
                   " free");
  if (free_bytes < kAmpleBytes) {
    list.Warn("logs", absl::StrCat(found, ", may fill up. ", kRemedy));
  } else if (info.f_type == TMPFS_MAGIC || path.string().starts_with("/tmp/")) {
    list.Warn("logs", absl::StrCat(
                          found, ", probably cannot be seen from other hosts. ",
                          kRemedy));
  } else {
    list.Pass("logs", found);
  }
  return true;
}

void CheckViewer(bool is_needed, Checklist& list) {
  const std::optional<PythonSurvey> python = SurveyViewer();
  if (!python || !python->has_viewer()) {
    const std::string text = absl::StrCat(
        python && !python->tensorboard.empty()
            ? "TensorBoard lacks the profile plugin, XProf, so its Profile tab "
              "is empty. Do not add the viewer to a training environment. "
            : "The viewer is not installed. You need it only for timelines. ",
        kInstallViewer);
    return is_needed ? list.Fail("viewer", text) : list.Warn("viewer", text);
  }
  const std::string found = absl::StrCat("TensorBoard ", python->tensorboard,
                                         " with XProf ", python->xprof);
  if (!python->HasOutdatedXprof()) return list.Pass("viewer", found);
  list.Warn("viewer",
            absl::StrCat(found,
                         " is too old. It shows \"No Data\" for several hosts "
                         "at once, so you need a newer viewer. ",
                         kInstallViewer));
}

}  // namespace tfprof::cli
