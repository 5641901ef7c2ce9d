#include "cli/support/python_survey.h"

#include <chrono>
#include <cstring>
#include <nlohmann/json.hpp>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/process/environment.h"
#include "base/process/subprocess.h"
#include "base/status_macros.h"
#include "launch/task/installation.h"

namespace tfprof::cli {
namespace {

// A conda environment on a cold shared file system is slow to start.
constexpr std::chrono::seconds kPatience(60);

std::vector<Path> OnPath(const std::string& name) {
  return FindOnPath(name, Environment::OfThisProcess());
}

absl::StatusOr<Path> FindPython(const std::string& given) {
  if (absl::StrContains(given, '/')) return Path(given);
  for (const std::string& name :
       given.empty() ? std::vector<std::string>{"python", "python3"}
                     : std::vector{given}) {
    if (const std::vector<Path> found = OnPath(name); !found.empty())
      return found.front();
  }
  return absl::NotFoundError(absl::StrCat(
      "there is no ", given.empty() ? "python" : given, " on PATH"));
}

}  // namespace

bool IsOlderVersion(const std::string& version, const std::string& than) {
  return strverscmp(version.c_str(), than.c_str()) < 0;
}

bool PythonSurvey::HasOutdatedXprof() const {
  return IsOlderVersion(xprof, "2.24");
}

std::vector<std::string> PythonSurvey::CommandFor(const Path& script) const {
  if (is_apart) return {program, "-E", "-s", script};
  return {program, script};
}

absl::StatusOr<PythonSurvey> SurveyPython(const std::string& python,
                                          bool is_apart) {
  TFPROF_ASSIGN_OR_RETURN(const Installation installation, FindInstallation());
  PythonSurvey survey{.is_apart = is_apart};
  TFPROF_ASSIGN_OR_RETURN(survey.program, FindPython(python));
  TFPROF_ASSIGN_OR_RETURN(
      const Output output,
      RunToEnd(
          survey.CommandFor(installation.python_hooks() / "tfprof_survey.py"),
          kPatience));
  try {
    const auto found = nlohmann::json::parse(output.LastLine());
    survey.version = found.at("version");
    survey.cupti_libraries = found.at("cupti");
    survey.tensorboard = found.at("tensorboard");
    survey.xprof = found.at("xprof");
    for (const auto& each : found.at("frameworks")) {
      survey.frameworks.push_back({each.at("name"), each.at("version"),
                                   each.at("path"), each.at("tested")});
    }
  } catch (const nlohmann::json::exception&) {
    return absl::FailedPreconditionError(absl::StrCat(
        survey.program.string(), " is not a working Python 3.7 or later (",
        output.LastLine(), ")"));
  }
  return survey;
}

}  // namespace tfprof::cli
