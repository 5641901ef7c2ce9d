#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <string>
#include <vector>

#include "launch/job_folder/job_directory.h"
#include "launch/job_folder/job_lock.h"
#include "launch/job_folder/job_place.h"
#include "launch/job_folder/job_search.h"
#include "tests/unit/test_support.h"

namespace tfprof::job_folder_test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

void Plant(const JobPlace& place, const std::string& job) {
  const Path folder = place.folder / (place.Prefix() + job);
  Must(MakeDirectories(folder));
  Must(WriteFileAtomically(folder / "logdir", place.way_to_logs.string()));
}

// Each as "<job> <its logs directory from `root`>".
std::vector<std::string> Found(const Path& root, const Path& logdir) {
  std::vector<std::string> found;
  for (const JobDirectory& job : FindJobDirectories(root / logdir)) {
    found.push_back(job.name() + " " +
                    job.logdir().lexically_relative(root).string());
  }
  return found;
}

TEST(FindJobDirectories, FindsThoseOfAFolderAndBelowThatDoesNotExist) {
  const TemporaryFolder root;
  Plant({root.path(), "results/logs"}, "a");
  Plant({root.path(), "results/logs/7"}, "b");
  Plant({root.path(), "results/logs2"}, "c");
  EXPECT_THAT(Found(root.path(), "results/logs"),
              UnorderedElementsAre("a results/logs", "b results/logs/7"));
  EXPECT_EQ(Found(root.path(), "results").size(), 3);
  EXPECT_THAT(Found(root.path(), "logs"), IsEmpty());
}

TEST(FindJobDirectories, StaysWithinATreeThatWasMoved) {
  const TemporaryFolder root;
  Plant({root.path() / "here", "logs"}, "new");
  Must(MakeDirectories(root.path() / "here/logs/.tfprof/old"));
  Must(Rename(root.path() / "here", root.path() / "there"));
  for (const char* given : {"there", "there/logs"}) {
    EXPECT_THAT(Found(root.path(), given),
                UnorderedElementsAre("new there/logs", "old there/logs"));
  }
  Plant({root.path() / "odd", "../there"}, "up");
  Plant({root.path() / "odd", "/etc"}, "absolute");
  EXPECT_THAT(Found(root.path(), "odd"),
              UnorderedElementsAre("up odd", "absolute odd"));
}

TEST(FindJobDirectories, FollowsALinkThatLeadsNowhereYet) {
  const TemporaryFolder root;
  Plant({root.path() / "scratch", "real"}, "a");
  std::filesystem::create_symlink("scratch/real", root.path() / "logs");
  EXPECT_THAT(Found(root.path(), "logs"), ElementsAre("a logs"));
}

TEST(JobDirectory, ReplacesTheFolderOfADeadJobButNotOfALiveOne) {
  const TemporaryFolder root;
  const JobId id{root.path() / "logs", "same", ""};
  const JobDirectory first = Must(JobDirectory::Create(id));
  Must(first.WriteContact("keys"));
  EXPECT_TRUE(first.TakeSeat(1));
  EXPECT_FALSE(first.TakeSeat(1));
  {
    const File lock = Must(File::Open(first.lock_file(), O_RDWR | O_CREAT));
    ASSERT_TRUE(TryLock(lock));
    EXPECT_TRUE(absl::IsAlreadyExists(JobDirectory::Create(id).status()));
    EXPECT_EQ(Must(first.ReadContact()), "keys");
  }
  const JobDirectory second = Must(JobDirectory::Create(id));
  EXPECT_FALSE(second.ReadContact().ok());
  EXPECT_TRUE(second.TakeSeat(1));
}

}  // namespace
}  // namespace tfprof::job_folder_test
