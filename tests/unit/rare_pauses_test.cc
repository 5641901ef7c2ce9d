#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <random>
#include <vector>

#include "collector/core/session/pause_history.h"
#include "report/text/verdict_text.h"
#include "tests/unit/analysis_support.h"

namespace tfprof::analysis::rare_pauses_test {
namespace {

using ::testing::HasSubstr;

constexpr std::int64_t kMs = 1'000'000;

TEST(LengthHistory, CountsTheStepsSinceOneOfAboutThatLength) {
  collector::LengthHistory history;
  std::vector<std::uint64_t> distances;
  for (int round = 0; round < 3; ++round) {
    for (int step = 1; step < 500; ++step) history.Add(2, 100 * kMs);
    distances.push_back(history.Add(2, (900 + 300 * round) * kMs));
  }
  EXPECT_THAT(distances, testing::Each(1000));
  EXPECT_EQ(history.Add(1, 100 * kMs), 1);
  EXPECT_EQ(history.Add(1, INT64_MAX), 3002);
}

TEST(LengthHistory, SeesAllStepsOfHalfTheLengthAndNoneOfAThird) {
  std::mt19937_64 random(7);
  for (int round = 0; round < 1000; ++round) {
    const auto length =
        static_cast<std::int64_t>(20 * kMs + random() % (kMs << round % 18));
    const auto after = [&](std::int64_t earlier) {
      collector::LengthHistory history;
      history.Add(10, earlier);
      return history.Add(1, length);
    };
    EXPECT_EQ(after(length / 2 + 1), 1) << length;
    EXPECT_EQ(after(length / 3 - 1), 11) << length;
  }
}

TEST(PauseHistory, KeepsTheKindsOfPauseApart) {
  collector::PauseHistory history;
  PauseSpacing at_checkpoint;
  PauseSpacing at_callback;
  for (int step = 1; step <= 2000; ++step) {
    const collector::PauseHistory::Asides asides{
        .evaluation_ns = step % 100 == 0 ? 5000 * kMs : 0,
        .checkpoint_ns = step % 1000 == 0 ? 1000 * kMs : 0};
    const std::int64_t callback_ns = step % 500 == 250 ? 1000 * kMs : 0;
    const PauseSpacing spacing = history.Add(
        1,
        100 * kMs + callback_ns + asides.evaluation_ns + asides.checkpoint_ns,
        asides);
    if (asides.checkpoint_ns > 0) at_checkpoint = spacing;
    if (callback_ns > 0) at_callback = spacing;
  }
  EXPECT_EQ(at_checkpoint.checkpoint, 1000);
  EXPECT_EQ(at_checkpoint.evaluation, 100);
  EXPECT_EQ(at_callback.slow_step, 500);
}

TEST(PauseHistory, TakesAnySlowStepForAnEvaluationThatOnlyWindowsShow) {
  for (const bool is_seen_only_in_windows : {false, true}) {
    collector::PauseHistory history;
    history.Add(90, 1000 * kMs, {});
    history.Add(9, 100 * kMs, {});
    EXPECT_EQ(history
                  .Add(1, 1000 * kMs,
                       {.evaluation_ns = 900 * kMs,
                        .is_seen_only_in_windows = is_seen_only_in_windows})
                  .evaluation,
              is_seen_only_in_windows ? 10 : 100);
  }
}

// Ten steps of 100 ms, of which one has a pause of 500 ms.
Run WithPause(double PlannedStep::*phase, std::uint32_t once_in_steps) {
  return PlannedJob{.change =
                        [&](int rank, int step, PlannedStep& plan) {
                          if (rank != 1 || step != 6) return;
                          plan.*phase += 500;
                          plan.spacing.slow_step = once_in_steps;
                        }}
      .Analyse();
}

TEST(RarePauses, CostWhatTheyCostTheJob) {
  for (const auto phase : {&PlannedStep::idle, &PlannedStep::collection,
                           &PlannedStep::compilation}) {
    const analysis::Run run = WithPause(phase, 1000);
    ASSERT_EQ(run.summary.findings_size(), 1);
    const summary::Finding& finding = run.summary.findings(0);
    EXPECT_EQ(report::CostText(finding, run.summary),
              "This costs 0.50 ms per step (0.5% of the time).");
    EXPECT_THAT(finding.evidence(), HasSubstr("in the last 1,000 steps"));
  }
}

TEST(RarePauses, CanRunIntoTheNextStep) {
  const summary::Summary summary =
      PlannedJob{.change =
                     [](int, int step, PlannedStep& plan) {
                       if (step != 6 && step != 7) return;
                       plan.idle += step == 6 ? 500 : 400;
                       plan.spacing.slow_step = step == 6 ? 1000 : 1;
                     }}
          .Analyse()
          .summary;
  ASSERT_EQ(summary.findings_size(), 1);
  EXPECT_NEAR(summary.findings(0).seconds_lost_per_step(), 0.0009, 1e-6);
  EXPECT_THAT(summary.findings(0).evidence(),
              HasSubstr("400 ms more than usual in step 7"));
}

TEST(RarePauses, CostNoMoreThanTheWindowShows) {
  const summary::Finding finding =
      WithPause(&PlannedStep::idle, 7).summary.findings(0);
  EXPECT_NEAR(finding.seconds_lost_per_step(), 0.05, 1e-6);
  EXPECT_FALSE(finding.has_once_in_steps());
}

TEST(RarePauses, ComeAfterWhatSlowsEveryStep) {
  RecordedHost host;
  double now = 0;
  for (int step = 1; step <= 10; ++step) {
    const double saving = step == 4 ? 2000 : 0;
    if (saving > 0) host.Aside(0, AsideKind::kCheckpoint, now, now + saving);
    host.Step(0, step, now, now + saving + 100,
              {.checkpoint = saving > 0 ? 500U : 0U});
    now += saving;
    host.Typed(0, EventKind::kInputWait, "loader", now, now + 30);
    host.Event(0, "net/dense/MatMul:MatMul", now + 30, now + 100);
    now += 100;
  }
  const summary::Summary summary = AnalyseFiles({host.Bytes()}, true).summary;
  ASSERT_EQ(summary.findings_size(), 2);
  EXPECT_EQ(summary.findings(0).kind(), "input_bound");
  EXPECT_EQ(summary.findings(1).kind(), "checkpoint");
  EXPECT_NEAR(summary.findings(1).seconds_lost_per_step(), 0.004, 1e-6);
  // Both are shares of the same 104 ms.
  EXPECT_NEAR(report::ShareLostTo(summary.findings(0), summary), 30.0 / 104,
              1e-3);
  EXPECT_NEAR(report::ShareLostTo(summary.findings(1), summary), 4.0 / 104,
              1e-3);
}

}  // namespace
}  // namespace tfprof::analysis::rare_pauses_test
