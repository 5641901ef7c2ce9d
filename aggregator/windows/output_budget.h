#ifndef TFPROF_AGGREGATOR_WINDOWS_OUTPUT_BUDGET_H_
#define TFPROF_AGGREGATOR_WINDOWS_OUTPUT_BUDGET_H_

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "aggregator/job/job_store.h"

namespace tfprof::aggregator {

// Holds a job's runs to the config's `max_output`, and keeps tfprof from taking
// the room on the disk that the job needs for its own files.
class OutputBudget {
 public:
  explicit OutputBudget(JobStore& store) : store_(store) {}

  void AddPublished(std::uint64_t bytes) { published_bytes_ += bytes; }
  // What `max_output` leaves for further runs.
  std::uint64_t BytesUnderCap() const;
  // Ends the capture if the runs still to be published will reach the cap.
  void CheckCap(std::uint64_t unpublished_bytes);
  bool is_at_cap() const { return is_at_cap_; }

  // Whether tfprof may write that much on top of the published runs.
  bool DiskAllows(std::uint64_t more_bytes);
  // Whether DiskAllows last saw next to no room, on the disk or under a quota.
  bool is_disk_full() const { return free_bytes_ < kNextToNoBytes; }
  // A quota that the file system does not tell shows only in a failed write.
  void NoteFailure(const absl::Status& error);
  // Says how little is free, for the job's log.
  std::string DescribeDisk() const;

 private:
  static constexpr std::uint64_t kNextToNoBytes = 100'000;

  // The published runs, less those that the config's `keep` has removed.
  std::uint64_t KeptBytes() const;

  JobStore& store_;
  std::uint64_t published_bytes_ = 0;
  bool is_at_cap_ = false;
  // The latest look at the disk.
  std::uint64_t free_bytes_ = 0;
  std::uint64_t kept_bytes_at_look_ = 0;
  std::int64_t looked_at_ns_ = 0;
  std::uint64_t quota_bytes_ = UINT64_MAX;
  std::int64_t quota_due_ns_ = 0;
  std::int64_t over_quota_until_ns_ = 0;
};

}  // namespace tfprof::aggregator

#endif  // TFPROF_AGGREGATOR_WINDOWS_OUTPUT_BUDGET_H_
