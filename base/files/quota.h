// The limits on a user's or a group's files, which `df` does not show.

#ifndef TFPROF_BASE_FILES_QUOTA_H_
#define TFPROF_BASE_FILES_QUOTA_H_

#include <sys/quota.h>

#include <cstdint>

#include "absl/status/status.h"
#include "base/files/files.h"

namespace tfprof {

// What this user may still write in the folder, by their own quota and that of
// the folder's group. Lustre tells that, and so do local file systems from
// Linux 5.14. Otherwise, and without a limit, the answer is UINT64_MAX. Lustre
// asks all its servers, so call this seldom, and from one process of a job.
std::uint64_t RoomUnderQuotas(const Path& folder);

// The same for one quota. `now` is in seconds since 1970.
std::uint64_t RoomUnder(const dqblk& quota, std::uint64_t now);

// These two tell why a write has failed. A full disk includes a full quota.
bool IsOverQuota(const absl::Status& error);
bool IsDiskFull(const absl::Status& error);

}  // namespace tfprof

#endif  // TFPROF_BASE_FILES_QUOTA_H_
