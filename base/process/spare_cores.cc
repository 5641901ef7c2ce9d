#include "base/process/spare_cores.h"

#include <sys/stat.h>
#include <unistd.h>

#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "base/files/folders.h"
#include "base/process/process_table.h"

namespace tfprof {
namespace {

// The kernel has threads that are bound to each core. They run no program.
bool IsOfTheSystem(const Path& process) {
  struct stat info {};
  return stat(process.c_str(), &info) != 0 ||
         (info.st_uid == 0 && stat((process / "exe").c_str(), &info) != 0);
}

// Whether it is this task's or another's counterpart of this process, or one of
// their descendants.
bool IsAHelper(pid_t pid, const std::string& own_name) {
  for (; pid > 0; pid = ParentPidOf(pid)) {
    if (ReadProcFile(pid, "comm") == own_name) return true;
  }
  return false;
}

Cores UnclaimedAmong(const Cores& allowed) {
  const std::string own_name = ReadProcFile(getpid(), "comm");
  Cores spare = allowed;
  for (const Path& process : EntriesOf("/proc")) {
    pid_t pid = 0;
    if (!absl::SimpleAtoi(process.filename().string(), &pid)) continue;
    const Cores cores = CoresOf(pid) & allowed;
    if (cores != allowed && (cores & spare).any() && !IsOfTheSystem(process) &&
        !IsAHelper(pid, own_name))
      spare &= ~cores;
  }
  return spare;
}

}  // namespace

std::size_t HostCores() {
  return static_cast<std::size_t>(sysconf(_SC_NPROCESSORS_ONLN));
}

void SpareCores::Poll(Millis now) {
  if (now < next_look_ || tasks_.none()) return;
  next_look_ = 4 * now;
  // The kernel leaves out those that the cpuset forbids.
  SetCores(0, Cores().set());
  const Cores allowed = CoresOf(0);
  SetCores(0, in_use_);
  if (allowed == tasks_ || (host_is_shared_ && allowed.count() >= HostCores()))
    return;
  const Cores wanted = tasks_ | UnclaimedAmong(allowed);
  if (wanted == in_use_) return;
  in_use_ = wanted;
  std::vector<pid_t> helpers = DescendantsOf(getpid());
  helpers.push_back(getpid());
  for (const pid_t helper : helpers) {
    for (const pid_t thread : ThreadsOf(helper)) SetCores(thread, wanted);
  }
}

}  // namespace tfprof
