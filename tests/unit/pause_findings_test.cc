// A pause is part of the cost of exactly one finding.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "tests/unit/analysis_support.h"

namespace tfprof::analysis::pause_findings_test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;
using ::testing::UnorderedElementsAre;

using Plan = PlannedStep&;
using Field = double PlannedStep::*;

struct LastingCause {
  // How much longer the rank takes in that step.
  std::function<double(int rank, int step)> extra;
  // The finding without a pause, if the time is compute.
  std::string found;
};

std::vector<LastingCause> LastingCauses() {
  return {{[](int rank, int) { return rank == 1 ? 40 : 0; },
           "straggler 1 compute 40"},
          {[](int rank, int step) { return step % 4 == rank ? 40 : 0; },
           "moving_straggler - compute 30"},
          {[](int rank, int) { return rank > 0 ? 40 : 0; },
           "imbalance - compute 40"}};
}

// Rank 1 is slow in step 5 under each cause, and rank 0 is not.
TEST(Pauses, OneChangesNoFindingOfALastingCause) {
  for (const LastingCause& cause : LastingCauses()) {
    for (const auto& [phase, field] :
         std::vector<std::pair<std::string, Field>>{
             {"compute", &PlannedStep::compute},
             {"idle", &PlannedStep::idle},
             {"input", &PlannedStep::input}}) {
      for (const int pausing : {0, 1}) {
        const Field paused = field;
        // The pause of a quick rank begins while the others are still at work.
        const double length = pausing == 1 ? 3000 : 3040;
        EXPECT_THAT(Found({.change =
                               [&](int rank, int step, Plan plan) {
                                 plan.compute += cause.extra(rank, step);
                                 if (rank == pausing && step == 5)
                                   plan.*paused += length;
                               }}),
                    ElementsAre(absl::StrCat("outlier_steps ", pausing, " ",
                                             phase, " 300"),
                                cause.found));
      }
    }
  }
}

TEST(Pauses, ThoseThatRecurInAStragglersOwnPhaseArePartOfIt) {
  const analysis::Run run = PlannedJob{
      .steps = 12, .change = [](int rank, int step, Plan plan) {
        if (rank == 1) plan.input += 30 + (step % 4 == 0 ? 400 : 0);
      }}.Analyse();
  ASSERT_THAT(Found(run), ElementsAre("straggler 1 input 130"));
  EXPECT_THAT(run.summary.findings(0).evidence(), HasSubstr("in 12 of 12"));
}

TEST(Pauses, ThoseThatRecurElsewhereAreNoPartOfAStraggler) {
  const auto found = [](int pausing, Field paused) {
    return Found({.steps = 12, .change = [=](int rank, int step, Plan plan) {
                    if (rank == 1) plan.input += 30;
                    if (rank == pausing && step % 3 == 0) plan.*paused += 600;
                  }});
  };
  EXPECT_THAT(found(1, &PlannedStep::idle),
              ElementsAre("outlier_steps 1 idle 200", "straggler 1 input 30"));
  // The first 30 ms of each pause pass while rank 1 is still loading.
  EXPECT_THAT(found(2, &PlannedStep::input),
              ElementsAre("straggler 2 input 190", "straggler 1 input 30"));
}

TEST(Pauses, ThoseOfOneRankInManyStepsHideNoOtherStraggler) {
  for (const int ranks : {2, 3, 4}) {
    for (const int every : {2, 3}) {
      EXPECT_THAT(Found({.ranks = ranks,
                         .ranks_per_host = 1,
                         .steps = 11,
                         .change =
                             [&](int rank, int step, Plan plan) {
                               if (rank == 1) plan.input += 100;
                               if (rank == 0 && step % every == 0)
                                 plan.idle = 300;
                             }}),
                  UnorderedElementsAre(StartsWith("straggler 0 idle"),
                                       StartsWith("straggler 1 input")))
          << ranks << " ranks, every " << every;
    }
  }
}

TEST(Pauses, ThoseOfOneRankAreNoPartOfAMovingStraggler) {
  EXPECT_THAT(
      Found({.steps = 12,
             .change =
                 [](int rank, int step, Plan plan) {
                   if (step % 4 == rank) plan.input += 80;
                   if (rank == 0 && step % 4 == 0) plan.input += 400;
                 }}),
      ElementsAre("outlier_steps 0 input 100", "moving_straggler - input 80"));
}

TEST(Pauses, OneChangesNoFindingThatAllRanksShare) {
  const auto found = [](Field field, int every) {
    return Found({.change = [=](int rank, int step, Plan plan) {
      plan.*field = 80;
      if ((rank == 1 || every < 7) && step % every == 0) plan.*field += 3000;
    }});
  };
  EXPECT_THAT(found(&PlannedStep::idle, 7),
              ElementsAre("outlier_steps 1 idle 300", "outside_ops - idle 80"));
  EXPECT_THAT(
      found(&PlannedStep::input, 7),
      ElementsAre("outlier_steps 1 input 300", "input_bound - input 80"));
  EXPECT_THAT(found(&PlannedStep::input, 4),
              ElementsAre("input_bound - input 680"));
  EXPECT_THAT(found(&PlannedStep::transfer, 4),
              ElementsAre("outlier_steps - communication 600",
                          "exposed_communication - communication 80"));
}

TEST(Pauses, LargeOnesInDifferentPhasesAreFindingsOfTheirOwn) {
  const auto found = [](double input) {
    return Found({.change = [=](int rank, int step, Plan plan) {
      if (rank == 0 && step == 3) plan.idle = 900;
      if (rank == 1 && step == 7) plan.input += input;
    }});
  };
  EXPECT_THAT(found(800), ElementsAre("outlier_steps 0 idle 90",
                                      "outlier_steps 1 input 80"));
  EXPECT_THAT(found(100), ElementsAre("outlier_steps 0 idle 100"));
}

TEST(Pauses, ARareOneIsNotCalledTheOnlyOneIfAnotherFollows) {
  const auto evidence = [](double second) {
    return PlannedJob{
        .change =
            [=](int rank, int step, Plan plan) {
              if (step == 3) plan.spacing.slow_step = 500;
              if (rank == 1)
                plan.idle = step == 3 ? 900 : step == 7 ? second : 0;
            }}
        .Analyse()
        .summary.findings(0)
        .evidence();
  };
  EXPECT_THAT(evidence(0), HasSubstr("the only such pause in the last 500"));
  EXPECT_THAT(evidence(800), HasSubstr("the first such pause in 500"));
}

// No finding of garbage collection is made beside such a straggler.
TEST(Pauses, AStragglerThatCollectsGarbageHasItsLongestCollectionToo) {
  EXPECT_THAT(Found({.change =
                         [](int rank, int step, Plan plan) {
                           if (rank == 1)
                             plan.collection = step == 5 ? 1030 : 30;
                         }}),
              ElementsAre("straggler 1 garbage_collection 130"));
}

TEST(Pauses, ThoseOfARankThatStallsAreCountedOnce) {
  EXPECT_THAT(Found({.steps = 12,
                     .change =
                         [](int rank, int step, Plan plan) {
                           if (rank != 1) return;
                           if (step % 4 == 0) plan.input += 400;
                           if (step == 2) plan.idle = 240;
                         }}),
              ElementsAre("straggler 1 input 120"));
}

TEST(Pauses, JitterDoesNotChangeWhoseAPauseIs) {
  const auto found = [](Field pause, int every) {
    return Found({.steps = 12, .change = [&](int rank, int step, Plan plan) {
                    plan.compute += step % 4 == rank ? 24 : 0;
                    if (rank == 1 && step % every == 0) plan.*pause += 600;
                  }});
  };
  EXPECT_THAT(found(&PlannedStep::collection, 3),
              ElementsAre(StartsWith("garbage_collection 1 "),
                          "moving_straggler - compute 18"));
  EXPECT_THAT(found(&PlannedStep::idle, 7),
              ElementsAre(StartsWith("outlier_steps 1 idle "),
                          "moving_straggler - compute 18"));
}

TEST(Pauses, TheCostsAddUpToTheTimeThatWasLost) {
  constexpr int kSteps = 16;
  const std::vector<Field> fields = {&PlannedStep::input, &PlannedStep::compute,
                                     &PlannedStep::idle,
                                     &PlannedStep::collection};
  Dice dice;
  const auto any_field = [&] { return fields[dice.Between(0, 3)]; };
  for (int round = 0; round < 100; ++round) {
    const Field lasting = any_field();
    const bool is_shared = lasting == &PlannedStep::input && round % 2 == 0;
    const auto extra = static_cast<double>(dice.Between(15, 90));
    // The key is a step and a rank.
    std::map<std::pair<int, int>, std::pair<Field, double>> pauses;
    for (auto i = dice.Between(1, 3); i > 0; --i) {
      pauses[{4 * i, dice.Between(0, 3)}] = {
          any_field(), static_cast<double>(dice.Between(800, 3000))};
    }
    const analysis::Run run = PlannedJob{
        .steps = kSteps, .change = [&](int rank, int step, Plan plan) {
          if (rank == 1 || is_shared) plan.*lasting += extra;
          if (const auto pause = pauses.find({step, rank});
              pause != pauses.end())
            plan.*pause->second.first += pause->second.second;
        }}.Analyse();
    double found = 0;
    for (const summary::Finding& each : run.summary.findings())
      found += each.seconds_lost_per_step();
    // A step takes 100 ms if nothing is planted.
    const double lost = run.summary.analysis().step_seconds() - 0.1;
    EXPECT_NEAR(found, lost, extra / 2)
        << "round " << round << ": " << testing::PrintToString(Found(run));
  }
}

}  // namespace
}  // namespace tfprof::analysis::pause_findings_test
