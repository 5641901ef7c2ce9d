#include <gtest/gtest.h>

#include <cerrno>
#include <cstdint>

#include "aggregator/windows/output_budget.h"
#include "base/files/folders.h"
#include "base/files/quota.h"
#include "launch/placement/host_share.h"
#include "tests/unit/test_support.h"
#include "trace/read/journal/window_journal.h"

namespace tfprof::room_test {
namespace {

absl::Status WriteError(int number) {
  errno = number;
  return FileError("write", "journal");
}

TEST(Quota, BindsByItsHardLimitUntilTheGraceIsOver) {
  dqblk quota{};
  quota.dqb_curspace = 3000;
  EXPECT_EQ(RoomUnder(quota, 100), UINT64_MAX);
  quota.dqb_bsoftlimit = 2;
  quota.dqb_btime = 200 | 1ULL << 48;
  EXPECT_EQ(RoomUnder(quota, 100), UINT64_MAX);
  quota.dqb_bhardlimit = 10;
  EXPECT_EQ(RoomUnder(quota, 100), 10 * 1024 - 3000);
  EXPECT_EQ(RoomUnder(quota, 200), 0);
}

TEST(Quota, IsUnlimitedWhereItCannotBeAsked) {
  EXPECT_EQ(RoomUnderQuotas("/proc"), UINT64_MAX);
  EXPECT_EQ(RoomUnderQuotas("/no/such/folder"), UINT64_MAX);
}

TEST(Quota, IsToldFromAFullDiskAndOtherErrors) {
  EXPECT_TRUE(IsOverQuota(WithRemedy(WriteError(EDQUOT), "Make room.")));
  EXPECT_TRUE(IsDiskFull(WriteError(EDQUOT)));
  EXPECT_TRUE(IsDiskFull(WriteError(ENOSPC)));
  EXPECT_FALSE(IsOverQuota(WriteError(ENOSPC)));
  EXPECT_FALSE(IsDiskFull(WriteError(EMFILE)));
}

TEST(OutputBudget, AllowsNothingOnceAQuotaHasRunOut) {
  const TemporaryFolder folder;
  wire::JobSettings settings;
  settings.set_task_count(1);
  aggregator::JobStore store(
      JobDirectory(folder.path(), folder.path() / "logs"), settings);
  aggregator::OutputBudget budget(store);
  budget.NoteFailure(WriteError(EACCES));
  EXPECT_TRUE(budget.DiskAllows(1));
  budget.NoteFailure(WriteError(EDQUOT));
  EXPECT_FALSE(budget.DiskAllows(1));
}

TEST(WindowJournal, CountsEachDiscardedBatchOnce) {
  const TemporaryFolder folder;
  trace::WindowJournal lead(folder.path() / "window");
  trace::WindowJournal relay(folder.path() / "window", 1);
  const auto append = [](trace::WindowJournal& journal, int sequence) {
    wire::Batch batch;
    batch.set_sequence(sequence);
    batch.set_event_count(sequence);
    EXPECT_TRUE(journal.Append("host", batch, "payload").ok());
  };
  append(lead, 1);
  append(lead, 10);
  append(relay, 10);
  append(relay, 100);
  append(relay, 1000);
  lead.Discard([](const wire::Batch& each) { return each.sequence() < 1000; });
  EXPECT_EQ(lead.unstored().at(0).events(), 111);
  EXPECT_EQ(lead.unstored().at(0).host(), "host");
  EXPECT_TRUE(EntriesOf(lead.folder()).empty());
}

TEST(HostShare, IsWholeOutsideABatchSystemOrWithAllCores) {
  EXPECT_FALSE(MayShareHost(Environment({"HOME=/"}), 64));
  EXPECT_TRUE(MayShareHost(Environment({"PBS_JOBID=1.server"}), 64));
  const auto with_cores = [](const std::string& list) {
    return Environment({"SLURM_JOB_ID=1", "SLURM_JOB_CPUS_PER_NODE=" + list});
  };
  EXPECT_FALSE(MayShareHost(with_cores("64(x2),128"), 64));
  EXPECT_TRUE(MayShareHost(with_cores("64(x2),8"), 64));
}

}  // namespace
}  // namespace tfprof::room_test
