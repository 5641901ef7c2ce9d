#include "aggregator/job/job_state.h"

#include <gtest/gtest.h>

#include <chrono>

namespace tfprof::aggregator::job_state_test {
namespace {

using std::chrono::seconds;

constexpr Window kWindow{10, 20};

void SendAll(JobState& job, std::uint32_t task, const Window& window,
             Millis now) {
  job.BatchArrived(task, window);
  job.Close(task, window, now);
}

class TwoTasks : public testing::Test {
 protected:
  TwoTasks() {
    job_.Join(0, {kWindow}, seconds(0));
    job_.Join(1, {kWindow}, seconds(0));
    SendAll(job_, 0, kWindow, seconds(1));
  }

  // With both agents alive, and task 1 at that step.
  bool IsCompleteAt(int second, std::uint64_t steps) {
    job_.Heard(0, 20, seconds(second));
    job_.Heard(1, steps, seconds(second));
    return !job_.TakeCompleteWindows(seconds(second)).empty();
  }

  JobState job_{2, seconds(60)};
};

TEST_F(TwoTasks, AWindowIsCompleteOnceWhenAllHaveClosedIt) {
  EXPECT_FALSE(IsCompleteAt(2, 19));
  SendAll(job_, 1, kWindow, seconds(3));
  EXPECT_TRUE(IsCompleteAt(3, 20));
  EXPECT_FALSE(IsCompleteAt(4, 21));
  EXPECT_FALSE(job_.IsOver(seconds(4)));
  job_.Finish(0, false, seconds(5));
  EXPECT_FALSE(job_.IsOver(seconds(5)));
  job_.Finish(1, false, seconds(5));
  EXPECT_TRUE(job_.IsOver(seconds(5)));
}

TEST_F(TwoTasks, ATaskAheadOfTheWindowIsAwaitedWhileItMakesSteps) {
  EXPECT_FALSE(IsCompleteAt(50, 1));
  EXPECT_FALSE(IsCompleteAt(100, 1));
  EXPECT_TRUE(IsCompleteAt(111, 1));
  // What it sends after all makes another run.
  SendAll(job_, 1, kWindow, seconds(200));
  EXPECT_TRUE(IsCompleteAt(200, 20));
}

TEST_F(TwoTasks, ATaskInTheWindowIsAwaitedUntilItsAgentFallsSilent) {
  job_.BatchArrived(1, kWindow);
  EXPECT_FALSE(IsCompleteAt(1, 12));
  EXPECT_FALSE(IsCompleteAt(1000, 12));
  EXPECT_FALSE(job_.TakeCompleteWindows(seconds(1061)).empty());
}

TEST_F(TwoTasks, TheJobGoesOnAfterTaskZeroFailsWhileAnotherIsHeard) {
  job_.Finish(0, true, seconds(1));
  job_.Heard(1, 5, seconds(1000));
  EXPECT_FALSE(job_.IsOver(seconds(1001)));
  EXPECT_TRUE(job_.IsOver(seconds(1009)));
}

TEST_F(TwoTasks, ASilentTaskIsAwaitedForTheTimeoutAfterTaskZeroEnds) {
  job_.Finish(0, false, seconds(1));
  job_.Heard(1, 5, seconds(50));
  EXPECT_FALSE(job_.IsOver(seconds(100)));
  EXPECT_TRUE(job_.IsOver(seconds(111)));
}

TEST(JobState, MergedWindowsGiveOneRunOnceAllAreClosed) {
  constexpr Window kRequest{0, 0, Window::Kind::kScript};
  JobState job(2, seconds(60));
  for (const std::uint32_t task : {0, 1}) job.Join(task, {kWindow}, seconds(0));
  SendAll(job, 1, kWindow, seconds(1));
  job.Merge(0, kWindow, kRequest);
  job.Close(0, kWindow, seconds(1));
  EXPECT_TRUE(job.TakeCompleteWindows(seconds(2)).empty());
  job.Close(0, kRequest, seconds(3));
  EXPECT_EQ(job.TakeCompleteWindows(seconds(3)), std::vector{kRequest});
  EXPECT_EQ(job.Members(kRequest), (std::set{kWindow, kRequest}));
}

TEST(JobState, AScriptsRequestWaitsForTasksThatAreStillAheadOfIt) {
  JobState job(2, seconds(60));
  for (const std::uint32_t task : {0, 1}) job.Join(task, {}, seconds(0));
  job.Heard(0, 520, seconds(1));
  SendAll(job, 0, {0, 0, Window::Kind::kScript}, seconds(1));
  job.Finish(0, false, seconds(1));
  job.Heard(1, 400, seconds(30));
  EXPECT_TRUE(job.TakeCompleteWindows(seconds(30)).empty());
  job.Heard(1, 521, seconds(31));
  EXPECT_FALSE(job.TakeCompleteWindows(seconds(33)).empty());
}

TEST(JobState, TasksThatHangAfterAFailureAreNotAwaited) {
  JobState job(2, seconds(60));
  for (const std::uint32_t task : {0, 1}) {
    job.Join(task, {kWindow}, seconds(0));
    job.Heard(task, 14, seconds(1));
    job.BatchArrived(task, kWindow);
  }
  job.Close(1, kWindow, seconds(1));
  job.Finish(1, true, seconds(1));
  EXPECT_TRUE(job.TakeCompleteWindows(seconds(3)).empty());
  EXPECT_FALSE(job.TakeCompleteWindows(seconds(6)).empty());
}

}  // namespace
}  // namespace tfprof::aggregator::job_state_test
