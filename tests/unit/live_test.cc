// What follows a running job: step times, look-back, stacks and the status.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "aggregator/live/stack_groups.h"
#include "cli/live/status_text.h"
#include "node_agent/look_back/recent_batches.h"
#include "node_agent/look_back/step_watch.h"
#include "report/tensorboard/step_times.h"
#include "tests/unit/test_support.h"

namespace tfprof::live_test {
namespace {

using ::testing::Contains;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// Of 500 steps, which take `usual_ms` but for those in `other_ms`.
std::vector<std::uint64_t> SlowSteps(std::uint64_t usual_ms,
                                     std::map<int, std::uint64_t> other_ms,
                                     int excused = 0) {
  agent::StepWatch watch(3);
  std::vector<std::uint64_t> slow;
  for (int step = 2; step <= 500; ++step) {
    const std::uint64_t ms = other_ms.try_emplace(step, usual_ms).first->second;
    if (const auto incident =
            watch.Add({static_cast<std::uint64_t>(step), ms * 1'000'000, 1,
                       step == excused ? 1U : 0U}))
      slow.push_back(incident->step());
  }
  return slow;
}

TEST(StepWatch, OnlyAStepBeyondTheMultipleIsSlow) {
  EXPECT_THAT(SlowSteps(100, {{50, 299}, {70, 301}}), ElementsAre(70));
}

TEST(StepWatch, WarmUpEpochsAndHiccupsAreNot) {
  EXPECT_THAT(SlowSteps(100, {{2, 9000}, {20, 900}}), IsEmpty());
  EXPECT_THAT(SlowSteps(100, {{50, 900}}, 50), IsEmpty());
  EXPECT_THAT(SlowSteps(1, {{50, 15}}), IsEmpty());
}

TEST(StepWatch, APauseAtASteadyIntervalIsLearned) {
  EXPECT_THAT(SlowSteps(100, {{100, 900}, {200, 900}, {300, 900}, {333, 900}}),
              ElementsAre(100, 333));
}

TEST(StepWatch, StepsThatOnlyDispatchHaveThePaceOfTheirWork) {
  agent::StepWatch watch(3);
  for (std::uint64_t step = 2; step < 500; ++step) {
    EXPECT_FALSE(
        watch.Add({step, step % 10 == 0 ? 300'000'000U : 20'000U, 1, 0}));
  }
  wire::RankState state;
  watch.Describe(state);
  EXPECT_NEAR(state.usual_seconds(), 0.03, 0.007);
  EXPECT_NEAR(state.quickest_seconds(), 0.02, 0.005);
  EXPECT_GE(state.burst_steps(), 9);
  EXPECT_TRUE(watch.Add({500, 1'000'000'000, 1, 0}));
}

TEST(StepWatch, NoOrdinaryWaitForAQueueIsSlow) {
  constexpr std::uint64_t kWorkNs = 50'000'000;
  for (const std::uint64_t fetch_every :
       {1, 4, 25, 33, 50, 64, 100, 200, 999}) {
    agent::StepWatch watch(3);
    std::uint64_t queued = 0;
    std::vector<std::uint64_t> slow;
    for (std::uint64_t step = 2; step < 900; ++step) {
      const std::uint64_t left =
          step % fetch_every == 0 ? 0 : std::min<std::uint64_t>(queued + 1, 32);
      const std::uint64_t done = std::exchange(queued, left) + 1 - left;
      const std::uint64_t stall_ns = step == 555 ? 200 * kWorkNs : 0;
      if (watch.Add({step, 40'000 + done * kWorkNs + stall_ns, 1, 0}, true))
        slow.push_back(step);
    }
    EXPECT_THAT(slow, ElementsAre(555)) << fetch_every;
  }
}

TEST(StepWatch, OneLongPauseDoesNotSlowThePace) {
  agent::StepWatch watch(0);
  for (std::uint64_t step = 2; step < 70; ++step)
    watch.Add({step, step == 40 ? 600'000'000'000U : 10'000'000U, 1, 0});
  wire::RankState state;
  watch.Describe(state);
  EXPECT_LE(state.quickest_seconds(), 0.01);
}

TEST(RecentBatches, StepsThatAreCountedAnewReplaceTheOld) {
  agent::RecentBatches recent(20, 1'000'000);
  for (const auto& numbers : {std::vector{3, 4, 5}, {6, 1, 2}, {3}}) {
    wire::Batch batch;
    for (const int number : numbers) {
      batch.add_steps()->set_first(number);
      batch.mutable_steps()->rbegin()->set_count(1);
    }
    recent.Add(batch, "", Millis(0));
  }
  std::vector<std::uint64_t> replayed;
  recent.Replay(1, [&](const wire::Batch& batch, const auto&) {
    for (const wire::Step& step : batch.steps())
      replayed.push_back(step.first());
  });
  EXPECT_THAT(replayed, ElementsAre(1, 2, 3));
  EXPECT_EQ(recent.kept().last(), 3);
}

TEST(RecentBatches, KeepOldStepsWhileALookBackWaitsForThem) {
  agent::RecentBatches recent(2, 1'000'000);
  const auto add = [&](int step) {
    wire::Batch batch;
    batch.add_steps()->set_first(step);
    batch.mutable_steps(0)->set_count(1);
    recent.Add(batch, "", Millis(step * 1000));
  };
  recent.set_is_awaited(true);
  for (int step = 1; step < 30; ++step) add(step);
  EXPECT_EQ(recent.kept().first(), 1);
  recent.set_is_awaited(false);
  add(30);
  EXPECT_EQ(recent.kept().first(), 21);
}

TEST(RecentBatches, HoldTheirStepsWholeInBoundedMemory) {
  Dice dice;
  for (const std::uint64_t max_bytes : {20'000, 1'000'000}) {
    agent::RecentBatches recent(20, max_bytes);
    for (std::uint64_t step = 3; step <= 5000; ++step) {
      wire::Batch batch;
      batch.add_steps()->set_first(step);
      batch.mutable_steps(0)->set_count(1);
      recent.Add(batch, std::string(dice.Between(1000, 3000), 'x'),
                 Millis(step * 1000));
      ASSERT_LE(recent.bytes(), std::min<std::uint64_t>(max_bytes, 100'000));
    }
    const wire::StepRange kept = recent.kept();
    EXPECT_EQ(kept.last(), 5000);
    EXPECT_EQ(kept.first() <= 4981, max_bytes > 20'000);
    std::vector<std::uint64_t> replayed;
    recent.Replay(kept.first(), [&](const wire::Batch& batch, const auto&) {
      for (const wire::Step& step : batch.steps())
        replayed.push_back(step.first());
    });
    // The batch before holds the start of the first step.
    for (std::uint64_t step = kept.first() - 1; step <= kept.last(); ++step)
      EXPECT_THAT(replayed, Contains(step));
  }
}

TEST(StepTimesLog, ThreeDaysTakeBoundedRoomAndKeepTheirWorstMoment) {
  const TemporaryFolder folder;
  std::optional<report::StepTimesLog> log(folder.path());
  constexpr std::uint64_t kSeconds = std::uint64_t{3} * 24 * 3600;
  for (std::uint64_t second = 1; second <= kSeconds; ++second) {
    summary::StepTimes sample;
    sample.set_step(second * 4);
    sample.set_unix_seconds(1e9 + static_cast<double>(second));
    sample.set_median_seconds(0.25);
    sample.set_slowest_seconds(second == 777 ? 8 : 0.5);
    sample.set_slowest_rank(second == 777 ? 13 : 1);
    log->Add(sample);
    if (second % 5000 == 0) Must(log->Save(false));
    if (second != 100'000) continue;
    log.emplace(folder.path());  // Another aggregator takes over.
    log->Resume();
  }
  Must(log->Save(true));
  const std::vector<Path> files = Must(ListDirectory(folder.path()));
  ASSERT_EQ(files.size(), 1);
  EXPECT_LT(std::filesystem::file_size(files[0]), 50'000);
  const std::vector<summary::StepTimes> entries =
      report::ReadStepTimes(folder.path());
  ASSERT_GE(entries.size(), report::StepTimesLog::kMaxEntries / 2);
  EXPECT_TRUE(std::ranges::is_sorted(entries, {}, &summary::StepTimes::step));
  EXPECT_EQ(entries.back().step(), kSeconds * 4);
  EXPECT_EQ(entries.front().slowest_seconds(), 8);
  EXPECT_EQ(entries.front().slowest_rank(), 13);
  EXPECT_EQ(entries.front().median_seconds(), 0.25);
}

wire::Status RunningRanks(int count) {
  wire::Status status;
  for (int number = 0; number < count; ++number) {
    wire::Status::Rank& rank = *status.add_ranks();
    rank.set_rank(number);
    rank.set_host(absl::StrCat("node", number / 4));
    rank.set_state("running");
    rank.set_step(1000);
    rank.set_step_seconds(0.1);
  }
  return status;
}

// Each rank's innermost frame, or "" if it does not answer.
std::string Verdict(const std::vector<std::string>& frames) {
  wire::Status status = RunningRanks(static_cast<int>(frames.size()));
  std::map<std::uint32_t, wire::Stacks> by_rank;
  for (std::uint32_t rank = 0; rank < frames.size(); ++rank) {
    if (frames[rank].empty()) continue;
    by_rank[rank].set_training_thread(0xab);
    by_rank[rank].set_text(absl::StrCat(
        "Thread 0x00000000000000cd (most recent call first):\n"
        "  File \"other.py\", line ",
        rank,
        " in run\n\n"
        "Thread 0x00000000000000ab (most recent call first):\n  File ",
        frames[rank], "\n  File \"train.py\", line 9 in <module>\n"));
  }
  aggregator::GroupStacks(by_rank, status);
  return status.stack_verdict();
}

TEST(StackGroups, NameTheOddOneOut) {
  const std::string reduce =
      R"("torch/distributed/c.py", line 1 in all_reduce)";
  const std::string load = R"("torch/utils/data/dataloader.py", line 2 in get)";
  const std::string save = R"("/home/x/train.py", line 5 in save)";
  EXPECT_EQ(Verdict({reduce, reduce, reduce, load}),
            "ranks 0-2 wait in all_reduce; rank 3 is in the data loader. The "
            "odd one out is rank 3.");
  EXPECT_THAT(Verdict({save, save, save, save, load}),
              HasSubstr("The odd one out is rank 4 on node1."));
  EXPECT_EQ(Verdict({load}), "the script is in the data loader.");
  EXPECT_THAT(Verdict({save, reduce}), HasSubstr("odd one out is rank 0"));
  EXPECT_THAT(Verdict({load, load, load, reduce}),
              HasSubstr("odd ones out are ranks 0-2"));
  EXPECT_THAT(Verdict({save, "", save}),
              HasSubstr("rank 1 gives no answer. The odd one out is rank 1"));
  EXPECT_EQ(Verdict({save, save}), "ranks 0-1 are in save (train.py:5).");
}

TEST(StatusText, AThousandRanksFitAScreenWithThoseThatStandOut) {
  wire::Status status = RunningRanks(1024);
  status.mutable_ranks(700)->set_step_seconds(0.4);
  status.mutable_ranks(801)->set_step(3);
  status.mutable_ranks(902)->set_state("silent");
  const std::vector<std::string> lines = cli::StatusText(status, false);
  EXPECT_LE(lines.size(), 25);
  EXPECT_THAT(lines, Contains(HasSubstr("the slowest is rank 700 on node175")));
  for (const char* row : {"^ +700 ", "^ +801 ", "^ +902 .*silent"})
    EXPECT_THAT(lines, Contains(ContainsRegex(row)));
  EXPECT_GT(cli::StatusText(status, true).size(), 1024);
}

}  // namespace
}  // namespace tfprof::live_test
