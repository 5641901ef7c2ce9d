#include "cli/support/temporary.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <random>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace tfprof::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::array kEndingSignals = {SIGHUP,  SIGINT,  SIGQUIT, SIGPIPE,
                                       SIGTERM, SIGXCPU, SIGXFSZ};

// The sockets to the janitors, for the signal handler, with 0 in a free place.
// A janitor that finds no place here does its work just after the process ends.
std::array<std::atomic<int>, 8> janitors;

void ReplaceJanitor(int old_socket, int new_socket) {
  for (std::atomic<int>& place : janitors) {
    if (int expected = old_socket;
        place.compare_exchange_strong(expected, new_socket))
      return;
  }
}

// Returns false once the other end is closed.
bool AwaitByte(int socket) {
  char byte = 0;
  return TEMP_FAILURE_RETRY(read(socket, &byte, 1)) == 1;
}

bool SendByte(int socket) { return send(socket, "", 1, MSG_NOSIGNAL) == 1; }

void HaveRemoved(int janitor) {
  if (SendByte(janitor)) AwaitByte(janitor);
}

void CleanUpAndEnd(int signal) {
  for (const std::atomic<int>& janitor : janitors) {
    if (janitor != 0) HaveRemoved(janitor);
  }
  raise(signal);
}

void CatchEndingSignals() {
  for (const int signal : kEndingSignals) {
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    // A signal that is ignored, as under nohup, stays so.
    if (action.sa_handler != SIG_DFL) continue;
    action.sa_handler = CleanUpAndEnd;
    // A second Ctrl-C ends the process at once.
    action.sa_flags = static_cast<int>(SA_RESETHAND | SA_NODEFER);
    sigaction(signal, &action, nullptr);
  }
}

// The socket closes only when the owner and all of its children have ended, so
// the last removal also takes what they wrote during an earlier one.
[[noreturn]] void ServeAsJanitor(const Path& path, int socket) {
  while (AwaitByte(socket)) {
    RemoveTree(path);
    SendByte(socket);
  }
  RemoveTree(path);
  _exit(0);
}

// The janitor has a session of its own and is not our child, so that neither a
// terminal nor a kill of our group or our descendants reaches it.
absl::StatusOr<UniqueFd> StartJanitor(const Path& path) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0)
    return FileError("start the process that cleans up", path);
  UniqueFd ours(ends[0]);
  UniqueFd theirs(ends[1]);
  const pid_t child = fork();
  if (child < 0) return FileError("start the process that cleans up", path);
  if (child == 0) {
    ours.Reset();
    for (const int signal : kEndingSignals) std::signal(signal, SIG_IGN);
    setsid();
    const pid_t janitor = fork();
    if (janitor == 0) ServeAsJanitor(path, theirs.get());
    _exit(janitor < 0 ? errno : 0);
  }
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  if (status == 0) return ours;
  errno = WEXITSTATUS(status);
  return FileError("start the process that cleans up", path);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Temporary>> Temporary::Reserve(
    const Path& parent) {
  std::random_device random;
  Path path = parent / absl::StrCat("tfprof-", absl::Hex(random()),
                                    absl::Hex(random()), ".tmp");
  TFPROF_ASSIGN_OR_RETURN(UniqueFd janitor, StartJanitor(path));
  return std::make_unique<Temporary>(std::move(path), std::move(janitor));
}

absl::StatusOr<std::unique_ptr<Temporary>> Temporary::MakeFolder() {
  std::error_code error;
  const Path parent = fs::temp_directory_path(error);
  TFPROF_ASSIGN_OR_RETURN(std::unique_ptr<Temporary> folder,
                          Reserve(error ? "/tmp" : fs::absolute(parent)));
  if (mkdir(folder->path().c_str(), 0700) == 0) return folder;
  return WithRemedy(FileError("create", folder->path()),
                    "Set TMPDIR to a folder with room.");
}

Temporary::Temporary(Path path, UniqueFd janitor)
    : path_(std::move(path)), janitor_(std::move(janitor)) {
  ReplaceJanitor(0, janitor_.get());
  CatchEndingSignals();
}

Temporary::~Temporary() {
  RemoveTree(path_);
  ReplaceJanitor(janitor_.get(), 0);
}

absl::Status WriteOutput(const Path& path,
                         const std::function<absl::Status(File&)>& write) {
  std::error_code ignored;
  if (fs::is_other(path, ignored)) return ReplaceFile(path, write);
  const Path target = fs::is_symlink(path, ignored)
                          ? fs::weakly_canonical(path, ignored)
                          : path;
  TFPROF_ASSIGN_OR_RETURN(const std::unique_ptr<Temporary> partial,
                          Temporary::Reserve(target.parent_path()));
  UniqueFd fd(open(partial->path().c_str(),
                   O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!fd) return FileError("create", path);
  File file(std::move(fd), path);
  TFPROF_RETURN_IF_ERROR(write(file));
  TFPROF_RETURN_IF_ERROR(file.Close());
  return Rename(partial->path(), target);
}

absl::Status WriteOutput(const Path& path, absl::string_view bytes) {
  return WriteOutput(path, [&](File& file) { return file.Write(bytes); });
}

}  // namespace tfprof::cli
