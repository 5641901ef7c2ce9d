#include "launch/task/host_claim.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstddef>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/files/folders.h"
#include "base/os/local_socket.h"
#include "base/text/text.h"

namespace tfprof {
namespace {

// The name is abstract, so the kernel frees it with its last descriptor.
UniqueFd ListenAs(const std::string& name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const auto size = static_cast<socklen_t>(
      offsetof(sockaddr_un, sun_path) + 1 +
      name.copy(&address.sun_path[1], sizeof address.sun_path - 1));
  UniqueFd fd(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  if (!fd ||
      bind(fd.get(), reinterpret_cast<const sockaddr*>(&address), size) != 0 ||
      listen(fd.get(), SOMAXCONN) != 0)
    return {};
  return fd;
}

}  // namespace

HostClaim ClaimOnHost(const JobId& job, absl::string_view duty) {
  const std::string name = absl::StrCat(
      "tfprof-", absl::Hex(StableHash(absl::StrCat(
                     geteuid(), " ", AbsolutePath(job.logdir).string(), " ",
                     job.job, " ", job.launch, " ", duty))));
  // The holder may be about to listen, or may have ended just now.
  for (int tries = 0; tries < 5; ++tries, usleep(2000)) {
    if (UniqueFd fd = ListenAs(name)) return {true, std::move(fd)};
    if (UniqueFd fd = ConnectLocal(name)) return {false, std::move(fd)};
  }
  return {};
}

UniqueFd NumberLaunch(Task& task) {
  Placement& placement = task.placement;
  if (placement.world_size == 1) return {};
  for (int number = 1;; ++number) {
    HostClaim claim = ClaimOnHost(
        task.job_id(), absl::StrCat("task ", placement.task, " of ", number));
    if (!claim.is_ours) continue;
    if (number == 1) return std::move(claim.fd);
    if (placement.task == 0) {
      Say(absl::StrCat(
          "another launch is running as ", placement.job,
          " too. tfprof tells the two apart by the order in which they started "
          "on each host, which can go wrong if they start at the same moment. "
          "To be safe, give each its own name with `--job`."));
    }
    absl::StrAppend(&placement.job, "-", number);
    return std::move(claim.fd);
  }
}

}  // namespace tfprof
