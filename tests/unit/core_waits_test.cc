#include "analysis/findings/core_waits.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "analysis/causes/main_thread_digester.h"

namespace tfprof::analysis::core_waits_test {
namespace {

using ::testing::HasSubstr;

// Milliseconds in a step of 200.
struct Times {
  double running;
  double waiting;
};

// The first of four ranks works for 100 ms longer than the others.
MachineVerdict VerdictOn(Times slow, Times usual) {
  Profile profile;
  for (const Times times : {slow, usual, usual, usual}) {
    Rank& rank = profile.ranks.emplace_back();
    rank.steps.push_back({.time = {0, 200'000'000}});
    rank.main_thread.emplace().set_running(times.running / 200);
    rank.main_thread->set_waiting_for_core(times.waiting / 200);
  }
  return JudgeCoreWait(profile, profile.ranks.front(), 0.1);
}

TEST(CoreWaits, AreTheCauseWhetherThePeersSleepOrSpin) {
  for (const Times usual : {Times{100, 2}, Times{198, 2}}) {
    const MachineVerdict verdict = VerdictOn({100, 100}, usual);
    EXPECT_EQ(verdict.cause, "it has to wait for a CPU core");
    EXPECT_EQ(verdict.core_wait_seconds, 0.1);
  }
}

TEST(CoreWaits, AreOnlyToldIfTheRankHasMoreToDoOrAllWait) {
  for (const MachineVerdict& verdict :
       {VerdictOn({120, 80}, {60, 5}), VerdictOn({70, 130}, {140, 60}),
        VerdictOn({100, 40}, {100, 0})}) {
    EXPECT_EQ(verdict.cause, "");
    EXPECT_THAT(verdict.evidence, HasSubstr("waits for a CPU core"));
  }
}

TEST(CoreWaits, ExplainBusyPythonOnlyIfTheyAreMostOfIt) {
  const auto text_with = [](Times times) {
    Profile profile;
    Rank& rank = profile.ranks.emplace_back();
    rank.steps.push_back({.time = {0, 200'000'000}});
    rank.main_thread.emplace().set_running(times.running / 200);
    rank.main_thread->set_waiting_for_core(times.waiting / 200);
    summary::Finding finding;
    BlameCrowdedCores(profile, finding);
    return finding.text();
  };
  EXPECT_THAT(text_with({20, 170}), HasSubstr("has to wait for a CPU core"));
  EXPECT_EQ(text_with({100, 90}), "");
  EXPECT_EQ(text_with({0, 0}), "");
}

TEST(CoreWaits, AreLeftOutIfTheyAreShort) {
  EXPECT_EQ(VerdictOn({190, 10}, {100, 0}).evidence, "");
}

TEST(CoreWaits, AreAMeanOverTime) {
  MainThreadDigester digester;
  const auto add = [&](std::int64_t ms, double waiting) {
    const trace::Span time{ms * 1'000'000, ms * 1'000'000};
    digester.Add(0,
                 {.time = time, .name = trace::kMainThreadRuns, .value = 10});
    digester.Add(
        0, {.time = time, .name = trace::kMainThreadWaits, .value = waiting});
  };
  add(0, 80);
  add(100, 0);
  add(400, 0);
  digest::RankDigest rank;
  digester.Finish(rank);
  EXPECT_DOUBLE_EQ(rank.main_thread().waiting_for_core(), 0.2);
}

}  // namespace
}  // namespace tfprof::analysis::core_waits_test
