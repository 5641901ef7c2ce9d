#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <string>
#include <utility>
#include <vector>

#include "launch/placement/rank_number.h"
#include "node_agent/ranks/window_tally.h"

namespace tfprof::agent::ranks_test {
namespace {

using std::chrono::seconds;
using testing::ElementsAre;
using testing::IsEmpty;

// The rank and the job's size, for task 1 of 4.
std::pair<int, int> Number(std::uint32_t rank, std::uint32_t world_size,
                           std::uint32_t local_size,
                           std::vector<std::string> agent_variables = {}) {
  const RankNumber number =
      NumberOf({{}, rank, world_size, local_size}, {.task = 1, .world_size = 4},
               Environment(std::move(agent_variables)));
  return {number.rank, number.world_size};
}

TEST(RankNumber, IsTheTaskUnlessALauncherBelowTheAgentGivesOne) {
  EXPECT_EQ(Number(0, 0, 0), std::pair(1, 0));
  EXPECT_EQ(Number(3, 4, 0), std::pair(1, 0));
  EXPECT_EQ(Number(9, 8, 0), std::pair(1, 0));
  EXPECT_EQ(Number(5, 8, 2), std::pair(5, 8));
  EXPECT_EQ(Number(5, 8, 0), std::pair(5, 8));
  EXPECT_EQ(Number(3, 4, 1), std::pair(3, 4));
  EXPECT_EQ(
      Number(5, 8, 2, {"RANK=5", "WORLD_SIZE=8", "TORCHELASTIC_RUN_ID=x"}),
      std::pair(1, 0));
}

TEST(RankNumber, SeparateGroupsDoNotCollide) {
  EXPECT_EQ(Number(2, 4, 4), std::pair(6, 16));
}

class TwoRanks : public testing::Test {
 protected:
  std::vector<WindowId> DoneAt(int second, bool is_whole = true) {
    return tally_.TakeDone({&first_, &second_}, is_whole, seconds(second),
                           seconds(second));
  }

  // Windows 0 and 1; the script's start at 2.
  const Config config_ = [] {
    Config config;
    config.time_windows = {{100'000, 101'000}};
    return config;
  }();
  WindowIds ids_{config_};
  WindowTally tally_{ids_, config_.timeout};
  RankProgress first_{.is_running = true};
  RankProgress second_{.is_running = true};
};

TEST_F(TwoRanks, AWindowIsDoneOnceWhenAllHaveClosedIt) {
  first_.closed = {0};
  EXPECT_THAT(DoneAt(1), IsEmpty());
  second_.closed = {0};
  EXPECT_THAT(DoneAt(2, false), IsEmpty());
  EXPECT_THAT(DoneAt(3), ElementsAre(0));
  EXPECT_THAT(DoneAt(4), IsEmpty());
  EXPECT_THAT(DoneAt(101), ElementsAre(1));
}

TEST_F(TwoRanks, OneThatNeverComesIsGivenUpOnButNotOneInTheWindow) {
  first_.closed = {0};
  EXPECT_THAT(DoneAt(1), IsEmpty());
  EXPECT_THAT(DoneAt(62), ElementsAre(0));
  second_.open = {0};
  EXPECT_THAT(DoneAt(63), IsEmpty());
  second_ = {.closed = {0}};
  EXPECT_THAT(DoneAt(64), ElementsAre(0));
}

TEST_F(TwoRanks, AScriptsRequestWaitsOnlyUntilTheOthersHaveGonePast) {
  first_ = {.steps_done = 5, .closed = {2}, .is_running = true};
  second_.steps_done = 5;
  EXPECT_THAT(DoneAt(1), IsEmpty());
  second_.steps_done = 6;
  EXPECT_THAT(DoneAt(2), ElementsAre(2));
}

}  // namespace
}  // namespace tfprof::agent::ranks_test
