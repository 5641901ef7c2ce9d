#ifndef TFPROF_CLI_SUPPORT_PYTHON_SURVEY_H_
#define TFPROF_CLI_SUPPORT_PYTHON_SURVEY_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/files/files.h"

namespace tfprof::cli {

// What one Python has installed. A version is empty if its package is not.
struct PythonSurvey {
  struct Framework {
    std::string name;
    std::string version;
    std::string capture_path;
    std::string tested_releases;
  };

  Path program;
  // True if it is run without the packages of PYTHONPATH and of ~/.local.
  bool is_apart = false;
  std::string version;
  std::vector<Framework> frameworks;
  std::vector<std::string> cupti_libraries;
  std::string tensorboard;
  std::string xprof;

  std::vector<std::string> CommandFor(const Path& script) const;
  bool has_viewer() const { return !tensorboard.empty() && !xprof.empty(); }
  // Before 2.24, XProf shows several hosts only through its own server, which
  // is open to everyone.
  bool HasOutdatedXprof() const;
};

// `python` is a path, a name on PATH, or empty for the one that a job would
// run.
absl::StatusOr<PythonSurvey> SurveyPython(const std::string& python,
                                          bool is_apart = false);

// Whether "2.9.1" comes before "2.24".
bool IsOlderVersion(const std::string& version, const std::string& than);

}  // namespace tfprof::cli

#endif  // TFPROF_CLI_SUPPORT_PYTHON_SURVEY_H_
