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
using ::testing::StartsWith;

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
  EXPECT_THAT(Found({.steps = 12,
                     .change =
                         [](int rank, int step, Plan plan) {
                           if (rank == 1)
                             plan.input += 30 + (step % 4 == 0 ? 400 : 0);
                         }}),
              ElementsAre("straggler 1 input 130"));
}

TEST(Pauses, ThoseThatRecurElsewhereAreNoPartOfAStraggler) {
  for (const int pausing : {1, 2}) {
    const Field paused =
        pausing == 1 ? &PlannedStep::idle : &PlannedStep::input;
    EXPECT_THAT(Found({.steps = 12,
                       .change =
                           [&](int rank, int step, Plan plan) {
                             if (rank == 1) plan.input += 30;
                             if (rank == pausing && step % 4 == 0)
                               plan.*paused += 400;
                           }}),
                ElementsAre(StartsWith(absl::StrCat("outlier_steps ", pausing)),
                            "straggler 1 input 30"));
  }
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
    const auto extra = static_cast<double>(dice.Between(15, 90));
    // The key is a step and a rank.
    std::map<std::pair<int, int>, std::pair<Field, double>> pauses;
    for (auto i = dice.Between(1, 3); i > 0; --i) {
      pauses[{4 * i, dice.Between(0, 3)}] = {
          any_field(), static_cast<double>(dice.Between(800, 3000))};
    }
    const analysis::Run run = PlannedJob{
        .steps = kSteps, .change = [&](int rank, int step, Plan plan) {
          if (rank == 1) plan.*lasting += extra;
          if (const auto pause = pauses.find({step, rank});
              pause != pauses.end())
            plan.*pause->second.first += pause->second.second;
        }}.Analyse();
    double found = 0;
    for (const summary::Finding& each : run.summary.findings())
      found += each.seconds_lost_per_step();
    // A step takes 100 ms if nothing is planted.
    const double lost = run.summary.analysis().step_seconds() - 0.1;
    EXPECT_NEAR(found, lost, lost / 10)
        << "round " << round << ": " << testing::PrintToString(Found(run));
  }
}

}  // namespace
}  // namespace tfprof::analysis::pause_findings_test
