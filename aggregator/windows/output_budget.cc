#include "aggregator/windows/output_budget.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/files/folders.h"
#include "base/files/quota.h"
#include "base/text/text.h"

namespace tfprof::aggregator {

std::uint64_t OutputBudget::BytesUnderCap() const {
  const std::uint64_t cap = store_.settings().max_output_bytes();
  return cap == 0 ? UINT64_MAX : cap - std::min(cap, KeptBytes());
}

void OutputBudget::CheckCap(std::uint64_t unpublished_bytes) {
  if (is_at_cap_ || unpublished_bytes < BytesUnderCap()) return;
  is_at_cap_ = true;
  store_.Notice(absl::StrCat("the job's profiles have reached `max_output`, ",
                             SizeText(store_.settings().max_output_bytes()),
                             ", so capture ends here. Training goes on. Raise "
                             "that key to keep more."));
}

bool OutputBudget::DiskAllows(std::uint64_t more_bytes) {
  // A parallel file system asks all its servers for the free space.
  constexpr std::int64_t kIntervalNs = 500'000'000;
  constexpr std::int64_t kQuotaIntervalNs = 10'000'000'000;
  if (RawNs() < over_quota_until_ns_) return false;
  const std::uint64_t kept = KeptBytes();
  if (RawNs() >= quota_due_ns_ || kept != kept_bytes_at_look_) {
    quota_bytes_ = RoomUnderQuotas(store_.directory().path());
    quota_due_ns_ = RawNs() + kQuotaIntervalNs;
  }
  if (RawNs() - looked_at_ns_ > kIntervalNs || kept != kept_bytes_at_look_) {
    looked_at_ns_ = RawNs();
    free_bytes_ = std::min(FreeBytes(store_.directory().path()), quota_bytes_);
    kept_bytes_at_look_ = kept;
  }
  return kept + more_bytes <=
         ShareOfRoom(free_bytes_ + kept, store_.settings().leave_free_bytes());
}

void OutputBudget::NoteFailure(const absl::Status& error) {
  constexpr std::int64_t kHourNs = 3'600'000'000'000;
  if (IsOverQuota(error)) over_quota_until_ns_ = RawNs() + kHourNs;
}

std::string OutputBudget::DescribeDisk() const {
  if (RawNs() < over_quota_until_ns_)
    return "the quota on the disk of the logs ran out within the last hour, "
           "and the job needs room for its own files";
  return absl::StrCat("the disk of the logs has only ", SizeText(free_bytes_),
                      " free, and the job needs room for its own files");
}

std::uint64_t OutputBudget::KeptBytes() const {
  return published_bytes_ -
         std::min(published_bytes_, store_.live().removed_bytes());
}

}  // namespace tfprof::aggregator
