// TensorBoard and XProf need a recent NumPy and protobuf, which break older
// frameworks. So they get a Python environment of their own.

#ifndef TFPROF_CLI_SUPPORT_VIEWER_HOME_H_
#define TFPROF_CLI_SUPPORT_VIEWER_HOME_H_

#include <optional>

#include "absl/status/status.h"
#include "base/files/files.h"
#include "cli/support/python_survey.h"

namespace tfprof::cli {

inline constexpr const char* kInstallViewer =
    "Run `tfprof view --install`, which puts it into a Python environment of "
    "its own.";

// These two are for a laptop without tfprof.
inline constexpr const char* kInstallViewerByHand =
    "python3 -m venv ~/tfprof-viewer && ~/tfprof-viewer/bin/pip install "
    "tensorboard 'xprof>=2.24.1'";
inline constexpr const char* kTensorBoardByHand =
    "~/tfprof-viewer/bin/tensorboard";

// $TFPROF_VIEWER, or ~/.local/share/tfprof/viewer. Empty if there is no home.
Path ViewerHome();

// Makes that environment, or brings it up to date.
absl::Status InstallViewer();

// The viewer's own Python, that of the `tensorboard` on PATH, the active one,
// or the one that tfprof is installed in: the first that has a current viewer,
// or else an outdated one, or else the first.
std::optional<PythonSurvey> SurveyViewer();

}  // namespace tfprof::cli

#endif  // TFPROF_CLI_SUPPORT_VIEWER_HOME_H_
