#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "report/page/page.h"
#include "report/text/diff.h"
#include "report/text/text_report.h"
#include "tests/unit/analysis_support.h"

namespace tfprof::analysis::findings_test {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

using Plan = PlannedStep&;

TEST(Findings, NoiseIsNone) {
  Dice dice;
  for (int round = 0; round < 20; ++round) {
    EXPECT_THAT(Found({.change =
                           [&](int, int, Plan plan) {
                             plan.compute +=
                                 static_cast<double>(dice.Between(-12, 12));
                           }}),
                IsEmpty());
  }
}

TEST(Findings, NoneCostsMoreThanAStepTakes) {
  const analysis::Run run = PlannedJob{.change = [](int, int step, Plan plan) {
                              plan.input = step % 5 < 3 ? 1000 : 2;
                            }}.Analyse();
  ASSERT_THAT(Found(run), Not(IsEmpty()));
  for (const summary::Finding& each : run.summary.findings())
    EXPECT_LE(each.seconds_lost_per_step(),
              run.summary.analysis().step_seconds());
}

TEST(Findings, AStragglerIsNamedWithItsHostAndPhase) {
  for (const double offset : {0.0, 7000.0}) {
    for (const auto& [phase, field] :
         std::vector<std::pair<std::string, double PlannedStep::*>>{
             {"input", &PlannedStep::input},
             {"compute", &PlannedStep::compute},
             {"idle", &PlannedStep::idle},
             {"garbage_collection", &PlannedStep::collection}}) {
      const auto slow = field;
      const analysis::Run run =
          PlannedJob{
              .change = [&](int rank, int,
                            Plan plan) { plan.*slow += rank == 2 ? 30 : 0; },
              .clock_offset = offset}
              .Analyse();
      ASSERT_THAT(Found(run), ElementsAre("straggler 2 " + phase + " 30"));
      EXPECT_EQ(run.summary.findings(0).host(), "node1");
      // Three of four ranks wait.
      const summary::Breakdown& step = run.summary.analysis().breakdown();
      EXPECT_NEAR(step.waiting_seconds(), 0.0225, 1e-9);
      EXPECT_NEAR(step.communication_seconds(), 0.0245, 1e-9);
    }
  }
}

TEST(Findings, OfTwoRanksTheSlowerIsTheStraggler) {
  EXPECT_THAT(Found({.ranks = 2,
                     .change = [](int rank, int,
                                  Plan plan) { plan.input += rank * 40; }}),
              ElementsAre("straggler 1 input 40"));
}

TEST(Findings, ALoaderThatStallsEveryFewStepsMakesAStraggler) {
  for (const int workers : {2, 4}) {
    EXPECT_THAT(Found({.steps = 12,
                       .change =
                           [&](int rank, int step, Plan plan) {
                             if (rank == 3 && step % workers == 0)
                               plan.input += 200;
                           }}),
                ElementsAre(absl::StrCat("straggler 3 input ", 200 / workers)));
  }
}

TEST(Findings, ASlowMajorityIsAnImbalance) {
  EXPECT_THAT(
      Found({.change = [](int rank, int,
                          Plan plan) { plan.compute += rank > 0 ? 100 : 0; }}),
      ElementsAre("imbalance - compute 100"));
}

TEST(Findings, TimeOutsideOpsOrStepsIsNotPassedOver) {
  EXPECT_THAT(Found({.change = [](int, int, Plan plan) { plan.idle = 80; }}),
              ElementsAre("outside_ops - idle 80"));
  SpaceBuilder host;
  for (int step = 0; step < 4; ++step)
    host.Add(0, "python", "train", step * 120, step * 120 + 20,
             {{"step_num", step}});
  EXPECT_THAT(Found(AnalyseFiles({host.Bytes()})),
              ElementsAre("between_steps 0 - 100"));
}

TEST(Findings, AStragglerThatMovesBlamesNoRank) {
  EXPECT_THAT(Found({.change =
                         [](int rank, int step, Plan plan) {
                           if (step % 4 == rank) plan.compute += 50;
                         }}),
              ElementsAre("moving_straggler - compute 37.5"));
}

TEST(Findings, WhatAllRanksShareIsNoStraggler) {
  EXPECT_THAT(Found({.change =
                         [](int, int, Plan plan) {
                           plan.input = 40;
                           plan.transfer = 60;
                         }}),
              ElementsAre("exposed_communication - communication 60",
                          "input_bound - input 40"));
}

TEST(Findings, AnOutlierStepHasItsCause) {
  const auto with = [](double PlannedStep::*field) {
    return Found({.change = [&](int rank, int step, Plan plan) {
      if (rank == 1 && step == 6) plan.*field += 500;
    }});
  };
  EXPECT_THAT(with(&PlannedStep::collection),
              ElementsAre("garbage_collection 1 garbage_collection 50"));
  EXPECT_THAT(with(&PlannedStep::compilation),
              ElementsAre("compilation 1 compilation 50"));
  EXPECT_THAT(with(&PlannedStep::idle), ElementsAre("outlier_steps 1 idle 50"));
  EXPECT_THAT(with(&PlannedStep::input),
              ElementsAre("outlier_steps 1 input 50"));
}

TEST(Findings, MemoryMustGrowStepByStep) {
  const analysis::Run leak =
      PlannedJob{.change = [](int rank, std::int64_t step, Plan plan) {
        if (rank == 3) plan.bytes += step * 2'000'000;
      }}.Analyse();
  ASSERT_THAT(Found(leak), ElementsAre("memory_growth 3 - 0"));
  EXPECT_EQ(leak.summary.findings(0).bytes_per_step(), 2'000'000);
  EXPECT_THAT(Found({.change =
                         [](int, int step, Plan plan) {
                           if (step > 5) plan.bytes *= 2;
                         }}),
              IsEmpty());
}

TEST(Findings, ACacheThatFillsLateInTheWindowIsNoLeak) {
  const auto with = [](int period, int last_step) {
    return Found(
        {.ranks = 2, .steps = 13, .change = [=](int, int step, Plan plan) {
           plan.bytes +=
               std::int64_t{std::min(step, last_step) / period} * 2'000'000;
         }});
  };
  EXPECT_THAT(with(1, 11), IsEmpty());
  EXPECT_THAT(with(2, 13), ElementsAre("memory_growth 0 - 0"));
}

TEST(Findings, AnIdleGpuIsToldFromALaunchBoundOne) {
  const auto with = [](double spacing_ms) {
    SpaceBuilder host;
    for (int step = 0; step < 5; ++step) {
      host.Add(0, "python", "train", step * 10, step * 10 + 10,
               {{"step_num", step + 1}});
      for (int i = 0; i < 100; ++i) {
        const double start = step * 10 + i * spacing_ms;
        host.Add(0, "Stream #7", "gemm", start, start + 0.02);
      }
    }
    return Found(AnalyseFiles({host.Bytes()}));
  };
  EXPECT_THAT(with(0.1), ElementsAre("launch_bound 0 idle 8"));
  EXPECT_THAT(with(0.02), ElementsAre("gpu_idle 0 idle 8"));
}

TEST(Report, StaysSmallAndShortAt1024Ranks) {
  Dice dice;
  const analysis::Run run = PlannedJob{
      .ranks = 1024,
      .ranks_per_host = 4,
#ifdef TFPROF_SANITIZE
      .steps = 2,
#else
                 .steps = 200,
#endif
      .change = [&](int rank, int, Plan plan) {
        plan.input += rank == 700 ? 50 : 0;
        plan.idle = static_cast<double>(dice.Between(1, 999)) / 1e3;
      }}.Analyse();
  EXPECT_THAT(Found(run), ElementsAre(HasSubstr("straggler 700 input")));
  EXPECT_LT(report::ReportPage(run, "run").size(), 10'000'000);
  EXPECT_LE(report::ShortAnswer(run.summary).size(), 11);
}

TEST(Diff, NamesWhatChangedBeyondTheNoise) {
  Dice dice;
  const auto job = [&](double more) {
    return PlannedJob{.steps = 40,
                      .change =
                          [&](int, int, Plan plan) {
                            plan.compute +=
                                more + static_cast<double>(dice.Between(-3, 3));
                          }}
        .Analyse()
        .profile;
  };
  const Profile before = job(0);
  const Lines lines = report::DiffText(before, job(10), 10);
  for (const char* name : {"step", "compute", "CPU net/dense"}) {
    EXPECT_THAT(lines, Contains(AllOf(HasSubstr("slower"), EndsWith(name))));
  }
  EXPECT_THAT(lines,
              Contains(AllOf(HasSubstr("within noise"), EndsWith("input"))));
}

TEST(Diff, StallsAreNotTheirOwnNoise) {
  EXPECT_TRUE(report::Compare({10, 11, 9, 10, 10}, {10, 11, 50, 9, 10}, false)
                  .IsReal());
}

TEST(Diff, APauseInBothRunsHidesNoChangeInTheOtherSteps) {
  const std::vector<double> before = {40, 41, 3040, 39, 40, 42};
  EXPECT_TRUE(
      report::Compare(before, {120, 121, 3130, 119, 120, 122}, false).IsReal());
  // Most of this change lies in the pause, which each run shows only once.
  EXPECT_FALSE(
      report::Compare(before, {45, 46, 4040, 44, 45, 47}, false).IsReal());
}

TEST(Diff, NoiseIsStudentsTTimesTheStandardError) {
  // Two values a side, and a standard error of 1.
  const std::vector<double> values = {0, std::sqrt(2.0)};
  EXPECT_NEAR(*report::Compare(values, values, false).noise, 12.706, 1e-3);
  EXPECT_NEAR(*report::Compare(values, values, true).noise, 636.619, 1e-3);
}

TEST(Diff, ChanceIsTakenForAChangeOnceInTwenty) {
  Dice dice;
  const auto sample = [&] {
    std::vector<double> values(8);
    for (double& value : values)
      value = static_cast<double>(dice.Between(0, 99) + dice.Between(0, 99));
    return values;
  };
  int alarms = 0;
  for (int round = 0; round < 2000; ++round)
    alarms += report::Compare(sample(), sample(), false).IsReal() ? 1 : 0;
  EXPECT_NEAR(alarms, 100, 35);
  EXPECT_FALSE(report::Compare({1}, {2, 3}, false).noise.has_value());
}

}  // namespace
}  // namespace tfprof::analysis::findings_test
