#include "base/files/quota.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <ctime>
#include <optional>

#include "absl/strings/match.h"

namespace tfprof {
namespace {

// This is `if_quotactl` of Lustre's lustre_user.h. Its size is part of the
// request's number, so a Lustre with another layout refuses the request.
struct LustreQuotaRequest {
  std::uint32_t command = 0x800007;  // LUSTRE_Q_GETQUOTA
  std::uint32_t type = 0;
  std::uint32_t id = 0;
  std::array<std::uint32_t, 3> state_and_target{};
  dqinfo grace_periods{};
  dqblk quota{};
  std::array<char, 16 + 40> server_names{};
};
static_assert(sizeof(LustreQuotaRequest) == 176);

std::optional<dqblk> QuotaOf(int folder, std::uint32_t type, std::uint32_t id) {
  constexpr int kLustreMagic = 0x0BD00BD0;
  // Older headers lack this number, which is the same on x86 and on Arm.
  constexpr int kQuotactlFd = 443;
  struct statfs system {};
  if (fstatfs(folder, &system) != 0) return std::nullopt;
  LustreQuotaRequest request{.type = type, .id = id};
  const bool is_known =
      system.f_type == kLustreMagic
          ? ioctl(folder, _IOWR('f', 162, LustreQuotaRequest), &request) == 0
          : syscall(kQuotactlFd, folder, QCMD(unsigned{Q_GETQUOTA}, type), id,
                    &request.quota) == 0;
  return is_known ? std::optional(request.quota) : std::nullopt;
}

// A status keeps only the text of an error's number.
bool HasErrorNumber(const absl::Status& error, int number) {
  return absl::IsResourceExhausted(error) &&
         absl::StrContains(error.message(),
                           absl::ErrnoToStatus(number, "").message());
}

}  // namespace

std::uint64_t RoomUnder(const dqblk& quota, std::uint64_t now) {
  constexpr std::uint64_t kBlockBytes = 1024;
  // Lustre keeps flags in the higher bits.
  const std::uint64_t grace_end = quota.dqb_btime & ((1ULL << 48) - 1);
  const bool is_grace_over =
      quota.dqb_bsoftlimit != 0 && grace_end != 0 && grace_end <= now;
  const std::uint64_t blocks =
      is_grace_over ? quota.dqb_bsoftlimit : quota.dqb_bhardlimit;
  if (blocks == 0 || blocks > UINT64_MAX / kBlockBytes) return UINT64_MAX;
  const std::uint64_t limit = blocks * kBlockBytes;
  return limit - std::min<std::uint64_t>(limit, quota.dqb_curspace);
}

// A project's quota needs no call, as these file systems give it to `df`.
std::uint64_t RoomUnderQuotas(const Path& folder) {
  const absl::StatusOr<File> file = File::Open(folder, O_RDONLY | O_DIRECTORY);
  std::uint64_t room = UINT64_MAX;
  struct stat info {};
  // No quota binds root.
  if (geteuid() == 0 || !file.ok() || fstat(file->fd(), &info) != 0)
    return room;
  for (const std::optional<dqblk>& quota :
       {QuotaOf(file->fd(), USRQUOTA, geteuid()),
        QuotaOf(file->fd(), GRPQUOTA, info.st_gid)}) {
    if (quota) room = std::min(room, RoomUnder(*quota, std::time(nullptr)));
  }
  return room;
}

bool IsOverQuota(const absl::Status& error) {
  return HasErrorNumber(error, EDQUOT);
}

bool IsDiskFull(const absl::Status& error) {
  return HasErrorNumber(error, ENOSPC) || IsOverQuota(error);
}

}  // namespace tfprof
