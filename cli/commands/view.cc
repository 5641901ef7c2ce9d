// tfprof view: runs the viewer on loopback until it ends or is interrupted. The
// viewer admits only those who have the token in the printed address.

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <ctime>
#include <memory>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "analysis/summary/run.h"
#include "analysis/summary/summary_json.h"
#include "base/files/folders.h"
#include "base/os/local_socket.h"
#include "base/process/helper_process.h"
#include "base/status_macros.h"
#include "base/text/text.h"
#include "cli/commands/commands.h"
#include "cli/doctor/latest_profile.h"
#include "cli/live/running_job.h"
#include "cli/logs/logs.h"
#include "cli/support/login.h"
#include "cli/support/temporary.h"
#include "cli/support/viewer_home.h"
#include "launch/task/installation.h"
#include "report/tensorboard/overview.h"

namespace tfprof::cli {
namespace {

struct ViewOptions {
  std::string logs = "logs";
  std::optional<int> port;  // 0 for any.
  bool installs = false;
};

// The viewer inherits this socket, so that no other user can take the port
// before it has started, and be sent the token.
struct Listener {
  UniqueFd socket;
  int port;
};

absl::StatusOr<Listener> ListenOnLoopback(int port) {
  UniqueFd socket(::socket(AF_INET, SOCK_STREAM, 0));
  const int on = 1;
  setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  sockaddr_in address{.sin_family = AF_INET,
                      .sin_port = htons(static_cast<std::uint16_t>(port)),
                      .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* const general = reinterpret_cast<sockaddr*>(&address);
  if (bind(socket.get(), general, size) != 0 ||
      listen(socket.get(), SOMAXCONN) != 0 ||
      getsockname(socket.get(), general, &size) != 0) {
    return absl::UnavailableError(
        absl::StrCat("port ", port, " cannot be used: ", std::strerror(errno),
                     ". Leave out --port, and a free one is chosen."));
  }
  return Listener{std::move(socket), ntohs(address.sin_port)};
}

// On a login node, another user often has TensorBoard's default port.
absl::StatusOr<Listener> ChoosePort(std::optional<int> given) {
  absl::StatusOr<Listener> listener = ListenOnLoopback(given.value_or(6006));
  return listener.ok() || given ? std::move(listener) : ListenOnLoopback(0);
}

// The report needs no viewer, so a user who lacks one is told where it is.
std::string WayToReport(const Logs& logs, const std::string& given) {
  const Path page = logs.contents().RunsByAge().back() / "report.html";
  return absl::StrCat(" The report needs only a browser: ",
                      Exists(page) && !logs.is_unpacked()
                          ? absl::StrCat("open ", page.string(), ".")
                          : absl::StrCat("`tfprof report ", ShellQuote(given),
                                         " --html report.html` writes it."));
}

absl::StatusOr<PythonSurvey> FindViewer(absl::string_view way_to_report) {
  const std::optional<PythonSurvey> python = SurveyViewer();
  if (python && python->has_viewer() && !python->HasOutdatedXprof())
    return *python;
  return absl::FailedPreconditionError(absl::StrCat(
      python && python->has_viewer()
          ? absl::StrCat("XProf ", python->xprof,
                         " is too old, so a newer viewer is needed. ")
          : "the viewer is not installed. ",
      kInstallViewer, way_to_report));
}

// Only the viewer needs the steps that a job's own runs get when they are
// published.
absl::Status AddOverviewsToImports(const Logs& logs) {
  for (const Path& folder : logs.contents().runs) {
    TFPROF_ASSIGN_OR_RETURN(const summary::Summary known,
                            analysis::ReadSummary(folder));
    const analysis::Run run = analysis::Analyse(
        analysis::HostFiles(folder, known), known, [](std::uint64_t) {});
    TFPROF_RETURN_IF_ERROR(report::AddOverview(run, folder, [] {}));
  }
  return absl::OkStatus();
}

// A tarball's top folder is skipped, as its name would be in front of each
// run's.
Path FolderToShow(const Logs& logs) {
  const std::vector<Path> entries = EntriesOf(logs.folder());
  const bool has_top_folder =
      logs.is_unpacked() && entries.size() == 1 && !LogdirAbove(entries[0]);
  return has_top_folder ? entries[0] : logs.folder();
}

// The output will hold the token, and a batch job's log is often open to
// everyone.
absl::Status MakeOutputPrivate() {
  struct stat info {};
  if (fstat(STDERR_FILENO, &info) != 0 || !S_ISREG(info.st_mode) ||
      (info.st_mode & 0077) == 0)
    return absl::OkStatus();
  if (fchmod(STDERR_FILENO, info.st_mode & 0700) != 0) {
    return WithRemedy(FileError("restrict", "the file that takes this output"),
                      "The output will hold the viewer's secret address, so "
                      "send it to a file that you own.");
  }
  Say("this file is now readable only by you, because it will hold the "
      "viewer's secret address.");
  return absl::OkStatus();
}

void SayWhereToLook(int port, absl::string_view path_with_token) {
  if (IsRemote())
    Say(absl::StrCat("on your laptop, first run `", TunnelCommand(port), "`."));
  // `localhost` can also mean ::1, where another user may listen on this port.
  Say(absl::StrCat("open http://127.0.0.1:", port, path_with_token,
                   " in your browser. Press Ctrl-C here when you are done."));
}

void SayLastLinesOf(const File& log) {
  constexpr std::uint64_t kBytes = 2000;
  const std::uint64_t size = log.Size().value_or(0);
  const std::string text =
      log.ReadAt(size - std::min(size, kBytes), kBytes).value_or("");
  for (const absl::string_view line :
       absl::StrSplit(text, '\n', absl::SkipEmpty()))
    Say(absl::StrCat("  ", line));
}

// The viewer sends its address through `channel` once it serves.
absl::Status Attend(HelperProcess& viewer, int channel, int port,
                    const File& log) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGHUP, SIGINT, SIGTERM})
    sigaddset(&signals, signal);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  while (!viewer.HasEnded()) {
    constexpr timespec kPause{.tv_nsec = 100'000'000};
    if (sigtimedwait(&signals, nullptr, &kPause) > 0) return absl::OkStatus();
    std::array<char, 256> address{};
    if (recv(channel, address.data(), address.size() - 1, MSG_DONTWAIT) > 0)
      SayWhereToLook(port, address.data());
  }
  SayLastLinesOf(log);
  return absl::UnknownError(
      "the viewer has stopped, for the reason above. If its packages are "
      "broken, `tfprof view --install` installs them in an environment of "
      "their own.");
}

// No job runs in a folder that `is_copy`, so nothing can be captured there.
absl::Status Serve(const PythonSurvey& python, const Path& logdir, bool is_copy,
                   std::optional<int> port) {
  TFPROF_ASSIGN_OR_RETURN(const Installation installation, FindInstallation());
  TFPROF_ASSIGN_OR_RETURN(const auto scratch, Temporary::MakeFolder());
  TFPROF_ASSIGN_OR_RETURN(const Listener listener, ChoosePort(port));
  const auto [ours, theirs] = LocalSocketPair();
  if (!ours) return FileError("run", python.program);
  Environment environment = Environment::OfThisProcess();
  environment.Set("TMPDIR", scratch->path().string());
  // XProf writes caches into the runs, and they hold what the profiles do.
  umask(0077);
  // XProf logs each request, which would soon push the address off the screen.
  TFPROF_ASSIGN_OR_RETURN(const File log,
                          File::Open(scratch->path() / "tensorboard.log",
                                     O_RDWR | O_CREAT | O_APPEND));
  Say("TensorBoard's own messages go to " + log.path().string() + ".");
  std::vector<std::string> command =
      python.CommandFor(installation.python_hooks() / "tfprof_viewer.py");
  command.insert(command.end(), {logdir, absl::StrCat(listener.socket.get()),
                                 installation.programs / "tfprof"});
  if (is_copy) command.emplace_back("--copy");
  TFPROF_ASSIGN_OR_RETURN(const auto viewer,
                          HelperProcess::Start(command, environment,
                                               {.input_fd = theirs.get(),
                                                .output_fd = log.fd(),
                                                .own_session = true}));
  return Attend(*viewer, ours.get(), listener.port, log);
}

// A job that has no run yet can still be captured from the viewer.
absl::Status ViewRunningJob(const ViewOptions& options) {
  TFPROF_ASSIGN_OR_RETURN(const PythonSurvey python, FindViewer(""));
  TFPROF_RETURN_IF_ERROR(MakeOutputPrivate());
  Say("the job is running, and has no profile yet. You can capture one from "
      "the page. Only someone who has the address below can open it.");
  return Serve(python, RealPath(options.logs), false, options.port);
}

absl::Status View(const ViewOptions& options) {
  if (options.installs) return InstallViewer();
  const absl::StatusOr<Logs> logs = Logs::Open(options.logs, "view");
  if (absl::IsNotFound(logs.status())) {
    if (FindJobs({.where = RealPath(options.logs)}).ok())
      return ViewRunningJob(options);
    return absl::NotFoundError(absl::StrCat(logs.status().message(),
                                            HintAtLatestProfile(options.logs)));
  }
  TFPROF_RETURN_IF_ERROR(logs.status());
  TFPROF_ASSIGN_OR_RETURN(const PythonSurvey python,
                          FindViewer(WayToReport(*logs, options.logs)));
  if (logs->is_imported()) TFPROF_RETURN_IF_ERROR(AddOverviewsToImports(*logs));
  TFPROF_RETURN_IF_ERROR(MakeOutputPrivate());
  Say(absl::StrCat("showing ", Count(logs->contents().runs.size(), "run"),
                   ". Only someone who has the address below can open it."));
  return Serve(python, FolderToShow(*logs), logs->is_unpacked(), options.port);
}

}  // namespace

Command ViewCommand() {
  const auto options = std::make_shared<ViewOptions>();
  return {
      "view",
      "Open the report and TensorBoard in your browser",
      {{"logs", &options->logs,
        "What to show: a logs directory, a tarball of one, an .xplane.pb file "
        "or PyTorch's traces. The default is ./logs"},
       {.name = "--port",
        .target = &options->port,
        .help = "The port to listen on. The default is 6006, or any free port "
                "if that is taken",
        .range = {{0, 65535}}},
       {.name = "--install",
        .target = &options->installs,
        .help = "Install or update TensorBoard and XProf in a Python "
                "environment of their own, and exit. They go to "
                "$TFPROF_VIEWER, or else to ~/.local/share/tfprof/viewer"}},
      "The viewer listens on this host only, and prints a secret address. "
      "Other users cannot open it without that address.\n\nExamples:\n"
      "  tfprof view --install    (needed once)\n  tfprof view logs\n"
      "  tfprof view logs.tar.gz --port 7007",
      [options] { return Outcome{View(*options)}; }};
}

}  // namespace tfprof::cli
