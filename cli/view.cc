#include "cli/view.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <ctime>
#include <vector>

#include "absl/strings/str_cat.h"
#include "analysis/run.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "cli/login.h"
#include "cli/logs.h"
#include "cli/python_survey.h"
#include "node_agent/process/helper_process.h"

namespace tfprof::cli {
namespace {

// Has `use` bind or connect a new socket to that port of the loopback. Returns
// the socket's own port if it could.
template <typename Use>
std::optional<int> TryPort(int port, Use use) {
  const UniqueFd socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  sockaddr_in address{.sin_family = AF_INET,
                      .sin_port = htons(static_cast<std::uint16_t>(port)),
                      .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* const general = reinterpret_cast<sockaddr*>(&address);
  if (use(socket.get(), general, size) != 0 ||
      getsockname(socket.get(), general, &size) != 0)
    return std::nullopt;
  return ntohs(address.sin_port);
}

// On a login node, another user often has TensorBoard's own.
absl::StatusOr<int> ChoosePort(std::optional<int> given) {
  if (const std::optional<int> port = TryPort(given.value_or(6006), bind))
    return *port;
  if (const std::optional<int> port = given ? std::nullopt : TryPort(0, bind))
    return *port;
  return absl::UnavailableError(absl::StrCat(
      "port ", given.value_or(0), " cannot be used: ", std::strerror(errno),
      ". Leave out --port."));
}

absl::Status NoViewer(const Logs& logs, const std::string& given) {
  const Path page = logs.contents().RunsByAge().back() / "report.html";
  return absl::NotFoundError(
      absl::StrCat("the viewer is not installed. Install it with `",
                   kInstallViewer, "`. The report needs only a browser: ",
                   Exists(page) && !logs.is_unpacked()
                       ? absl::StrCat("open ", page.string(), ".")
                       : absl::StrCat("`tfprof report ", ShellQuote(given),
                                      " --html report.html` writes it.")));
}

absl::StatusOr<std::vector<std::string>> ViewerCommand(
    const PythonSurvey& python, const Logs& logs, int port,
    bool allow_public_ports) {
  const std::set<Path>& runs = logs.contents().runs;
  // Or a tarball's one folder would be in front of each run's name.
  const std::vector<Path> entries =
      ListDirectory(logs.folder()).value_or(std::vector<Path>());
  const bool has_top_folder =
      logs.is_unpacked() && entries.size() == 1 && !LogdirAbove(entries[0]);
  const std::string logdir =
      "--logdir=" + (has_top_folder ? entries[0] : logs.folder()).string();
  if (python.ShowsAllHostsInTensorBoard() ||
      std::all_of(runs.begin(), runs.end(), [](const Path& run) {
        return analysis::HostFiles(run, {}).size() == 1;
      })) {
    Say("showing " + Count(runs.size(), "run") +
        " on loopback, which other users of this host can reach.");
    // Its quicker loader would listen on a second port.
    return std::vector<std::string>{
        python.program,     "-m",
        "tensorboard.main", logdir,
        "--host=127.0.0.1", absl::StrCat("--port=", port),
        "--load_fast=false"};
  }
  if (!allow_public_ports) {
    return absl::FailedPreconditionError(absl::StrCat(
        "XProf ", python.xprof,
        " shows several hosts only through its own server, whose ports cannot "
        "be confined: anyone who reaches this host could read your profiles. "
        "Upgrade with `",
        kInstallViewer, "`, or pass --allow-public-ports."));
  }
  Say("showing " + Count(runs.size(), "run") +
      " to anyone who can reach this host.");
  // The `xprof` command of that Python, whose module differs by release.
  constexpr const char* kRunXprof =
      "import sys, importlib.metadata as m; "
      "sys.exit(next(e for e in m.distribution('xprof').entry_points "
      "if e.name == 'xprof').load()())";
  return std::vector<std::string>{
      python.program,
      "-c",
      kRunXprof,
      logdir,
      absl::StrCat("--port=", port),
      absl::StrCat("--grpc_port=", TryPort(0, bind).value_or(50051))};
}

void SayWhereToLook(int port) {
  if (IsRemote())
    Say(absl::StrCat("on your laptop, first run `", TunnelCommand(port), "`."));
  Say(absl::StrCat("open http://localhost:", port,
                   "/#profile, and end with Ctrl-C."));
}

}  // namespace

absl::Status View(const ViewOptions& options) {
  TFPROF_ASSIGN_OR_RETURN(const Logs logs, Logs::Open(options.logs, "view"));
  const std::optional<PythonSurvey> python = SurveyViewer();
  if (!python || !python->has_viewer()) return NoViewer(logs, options.logs);
  TFPROF_ASSIGN_OR_RETURN(const int port, ChoosePort(options.port));
  TFPROF_ASSIGN_OR_RETURN(
      const std::vector<std::string> command,
      ViewerCommand(*python, logs, port, options.allow_public_ports));
  TFPROF_ASSIGN_OR_RETURN(
      const auto viewer, agent::HelperProcess::Start(
                             command, agent::Environment::OfThisProcess(), {}));
  // We outlive the viewer, to remove what was unpacked.
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGHUP, SIGINT, SIGTERM})
    sigaddset(&signals, signal);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  for (bool is_serving = false; !viewer->HasEnded();) {
    constexpr timespec kPause{.tv_nsec = 100'000'000};
    if (sigtimedwait(&signals, nullptr, &kPause) > 0) return absl::OkStatus();
    if (is_serving) continue;
    is_serving = TryPort(port, connect).has_value();
    if (is_serving) SayWhereToLook(port);
  }
  return absl::UnknownError(
      "the viewer ended. See its output above, and `tfprof doctor`.");
}

}  // namespace tfprof::cli
