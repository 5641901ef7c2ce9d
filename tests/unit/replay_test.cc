#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "report/text/text_report.h"
#include "tests/unit/simulated_job.h"
#include "tests/unit/test_support.h"
#include "trace/read/xspace/hlo_collectives.h"

namespace tfprof::analysis::replay_test {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using Options = SimulatedJob::Options;

// Each as "kind ranks phase".
std::vector<std::string> Found(const Run& run) {
  std::vector<std::string> found;
  for (const summary::Finding& each : run.summary.findings())
    found.push_back(absl::StrCat(
        each.kind(), " ", absl::StrJoin(each.ranks(), ","), " ", each.phase()));
  return found;
}

std::string WhyUnchecked(const Run& run) {
  for (const summary::Unchecked& each : run.summary.unchecked()) {
    if (each.kind() == "straggler") return each.reason();
  }
  return "";
}

Program Grid(int rank, int /*step*/) { return GridProgram(rank, 8, 2, 4, 100); }

// Forward passes of all micro-batches, and then the backward passes.
Program Pipeline(int stage, int stages, int stride, int rank, double forward) {
  Program program;
  for (const int way : {1, -1}) {
    for (int batch = 0; batch < 4; ++batch) {
      if (stage - way >= 0 && stage - way < stages)
        program.push_back({Action::kReceive, 0.1, rank - way * stride});
      program.push_back({Action::kCompute, way > 0 ? forward : 2 * forward});
      if (stage + way >= 0 && stage + way < stages)
        program.push_back({Action::kSend, 0.1, rank + way * stride});
    }
  }
  return program;
}

// The tests of this suite run on CPUs and on GPUs.
class Replays : public ::testing::TestWithParam<bool> {
 protected:
  using Programs = std::function<Program(int rank, int step)>;

  // The top finding must gain what a simulation of `fixed` does.
  static analysis::Run ExpectGain(Options options, const Programs& fixed,
                                  const std::string& top) {
    options.uses_gpus = GetParam();
    const SimulatedJob job(options);
    options.program = fixed;
    const double gain_ms = job.StepMs() - SimulatedJob(options).StepMs();
    analysis::Run run = job.Analyse();
    EXPECT_LT(run.summary.analysis().replay_error(), 0.001);
    EXPECT_THAT(Found(run), Not(IsEmpty()));
    if (run.summary.findings().empty()) return run;
    EXPECT_EQ(Found(run).front(), top);
    EXPECT_TRUE(run.summary.findings(0).predicted());
    EXPECT_NEAR(run.summary.findings(0).seconds_lost_per_step() * 1e3, gain_ms,
                gain_ms / 100);
    return run;
  }
};

INSTANTIATE_TEST_SUITE_P(OnCpusAndGpus, Replays, ::testing::Bool());

TEST_P(Replays, AWaitThatIsPassedOnIsChargedToWhereItBegan) {
  const analysis::Run run =
      ExpectGain({.ranks = 8,
                  .program =
                      [](int rank, int step) {
                        Program program = Grid(rank, step);
                        program[3].length += rank == 5 ? 60 : 0;
                        return program;
                      }},
                 Grid, "straggler 5 compute");
  // Rank 4 is as late at the last all-reduce, as it has waited for rank 5.
  for (const summary::Rank& rank : run.summary.ranks()) {
    EXPECT_NEAR(rank.late_seconds(), rank.rank() == 5 ? 0.06 : 0, 1e-3)
        << rank.rank();
    EXPECT_EQ(rank.grid_row(), rank.rank() / 2);
    EXPECT_EQ(rank.grid_column(), rank.rank() % 2);
  }
  double on_five_ms = 0;
  for (std::size_t i = 1; i < run.critical_path.size(); ++i) {
    const auto [from, to] =
        std::pair(run.critical_path[i - 1], run.critical_path[i]);
    if (from.rank == 5 && to.rank == 5)
      on_five_ms += static_cast<double>(to.time_ns - from.time_ns) / 1e6;
  }
  EXPECT_GT(on_five_ms, 8 * 85);
}

TEST_P(Replays, SomeStepsOfAJobThatIsTooLargeGiveTheSameAnswers) {
  const auto stages = [](double slow) -> Programs {
    return [=](int rank, int) {
      return Pipeline(rank % 4, 4, 1, rank, rank % 4 == 2 ? slow : 10);
    };
  };
  const Programs straggler = [](int rank, int step) {
    Program program = Grid(rank, step);
    program[3].length += rank == 5 ? 60 : 0;
    return program;
  };
  for (const Programs& program : {straggler, stages(25)}) {
    Options options{
        .ranks = 8, .steps = 20, .uses_gpus = GetParam(), .program = program};
    const analysis::Run whole = SimulatedJob(options).Analyse();
    const summary::Analysis& all = whole.summary.analysis();
    EXPECT_FALSE(all.has_replayed_steps());
    for (const std::size_t most : {1, 1500}) {
      options.most_exchanges_and_stops = most;
      const analysis::Run run = SimulatedJob(options).Analyse();
      const summary::Analysis& some = run.summary.analysis();
      std::size_t held = 0;
      for (const Rank& rank : run.profile.ranks)
        held +=
            rank.dependencies.exchanges.size() + rank.dependencies.stops.size();
      if (most > 1) {
        EXPECT_LE(held, most);
      } else {
        EXPECT_EQ(some.replayed_steps().last() - some.replayed_steps().first(),
                  1);
      }
      EXPECT_GT(some.replayed_steps().first(), 3);
      EXPECT_EQ(some.step_seconds(), all.step_seconds());
      EXPECT_LT(some.replay_error(), 0.001);
      ASSERT_THAT(Found(run), Not(IsEmpty()));
      EXPECT_EQ(Found(run), Found(whole));
      EXPECT_NEAR(run.summary.findings(0).seconds_lost_per_step(),
                  whole.summary.findings(0).seconds_lost_per_step(), 1e-3);
      EXPECT_NEAR(some.breakdown().waiting_seconds(),
                  all.breakdown().waiting_seconds(), 2e-3);
      EXPECT_NEAR(some.collectives(0).calls(), all.collectives(0).calls(),
                  1e-6);
      EXPECT_NEAR(run.summary.ranks(5).late_seconds(),
                  whole.summary.ranks(5).late_seconds(), 2e-3);
    }
  }
}

TEST_P(Replays, TwoRanksThatMustBothBeFixedAreOneFinding) {
  const analysis::Run run =
      ExpectGain({.ranks = 8,
                  .program =
                      [](int rank, int step) {
                        Program program = Grid(rank, step);
                        program[0].length += rank == 1 ? 90 : 0;
                        program[1].length += rank == 6 ? 70 : 0;
                        return program;
                      }},
                 Grid, "straggler 1,6 input");
  EXPECT_EQ(run.summary.findings_size(), 1);
  EXPECT_THAT(run.summary.findings(0).evidence(),
              HasSubstr("this one would save 20.0 ms"));
}

TEST_P(Replays, ASecondFindingGainsWhatIsLeftAfterTheFirst) {
  for (const Action::Kind slow : {Action::kCompute, Action::kLoad}) {
    const auto program = [=](int rank, int) -> Program {
      return {{Action::kLoad, 100},
              {slow, rank == 1 ? 250.0 : 1},
              {Action::kCompute, 200},
              {Action::kAllReduce, 2, 0, 4}};
    };
    const analysis::Run run =
        SimulatedJob({.uses_gpus = GetParam(), .program = program}).Analyse();
    ASSERT_THAT(Found(run), ElementsAre(HasSubstr("straggler 1"),
                                        HasSubstr("input_bound")));
    EXPECT_NEAR(run.summary.findings(1).seconds_lost_per_step(), 0.1, 0.002);
  }
}

TEST_P(Replays, ARankWithMoreMessagesLosesOnlyTheWorkThatIsExtra) {
  const auto with = [](double extra) {
    return [=](int rank, int) {
      Program program = {{Action::kLoad, rank == 0 ? extra : 1}};
      for (const Action::Kind kind : {Action::kReceive, Action::kSend}) {
        for (int peer = 1; rank == 0 && peer < 4; ++peer)
          program.push_back({kind, 0.1, peer});
        if (rank != 0)
          program.push_back(
              {kind == Action::kSend ? Action::kReceive : Action::kSend, 0.1,
               0});
      }
      program.push_back({Action::kCompute, 200});
      program.push_back({Action::kAllReduce, 2, 0, 4});
      return program;
    };
  };
  ExpectGain({.program = with(250)}, with(1), "straggler 0 input");
}

TEST_P(Replays, RandomJobsGainWhatIsPredicted) {
  Dice dice;
  for (int round = 0; round < 20; ++round) {
    const int tensor_size = 2 << dice.Between(0, 1);
    const auto layers = static_cast<int>(dice.Between(1, 6));
    const auto culprit = static_cast<int>(dice.Between(0, 7));
    const std::size_t place =
        dice.Between(0, 1) == 0 ? 0 : 2 * dice.Between(1, layers) - 1;
    const auto more = static_cast<double>(dice.Between(20, 400));
    const auto healthy = [=](int rank, int) {
      return GridProgram(rank, 8, tensor_size, layers, 100);
    };
    ExpectGain({.ranks = 8,
                .ranks_per_host = 2,
                .tells_identities = round % 4 != 0,
                .program =
                    [=](int rank, int step) {
                      Program program = healthy(rank, step);
                      program[place].length += rank == culprit ? more : 0;
                      return program;
                    }},
               healthy,
               absl::StrCat("straggler ", culprit,
                            place == 0 ? " input" : " compute"));
  }
}

TEST_P(Replays, UnevenBatchesGainWhatEvenOnesWould) {
  ExpectGain({.ranks = 8,
              .steps = 9,
              .program =
                  [](int rank, int step) {
                    return GridProgram(rank, 8, 2, 4,
                                       rank / 2 == step % 4 ? 220 : 60);
                  }},
             Grid, "moving_straggler  compute");
}

TEST_P(Replays, ASlowStageIsNoStraggler) {
  const auto with = [](double slow, double others) {
    return [=](int rank, int) {
      Program program =
          Pipeline(rank / 2, 4, 2, rank, rank / 2 == 2 ? slow : others);
      program.push_back({Action::kAllReduce, 1, rank - rank % 2});
      return program;
    };
  };
  const analysis::Run run = ExpectGain({.ranks = 8, .program = with(22, 6)},
                                       with(10, 10), "slow_stage 4,5 compute");
  EXPECT_THAT(Found(run), ElementsAre("slow_stage 4,5 compute",
                                      "pipeline_bubble  communication"));
  EXPECT_EQ(run.summary.analysis().grid_rows(), "stage");
  // Even stages are idle for three of seven micro-batches.
  const analysis::Run even =
      SimulatedJob(
          {.ranks = 8, .uses_gpus = GetParam(), .program = with(10, 10)})
          .Analyse();
  ASSERT_THAT(Found(even), ElementsAre("pipeline_bubble  communication"));
  EXPECT_NEAR(even.summary.findings(0).seconds_lost_per_step(), 0.09, 0.001);
}

TEST_P(Replays, NeighboursThatTakeTurnsAreNoPipeline) {
  const auto with = [](double slow) {
    return [=](int rank, int) -> Program {
      const Action send = {Action::kSend, 1, rank ^ 1};
      const Action receive = {Action::kReceive, 1, rank ^ 1};
      return {rank % 2 == 0 ? send : receive,
              rank % 2 == 0 ? receive : send,
              {Action::kCompute, rank == 3 ? slow : 100},
              {Action::kAllReduce, 1, 0, 4}};
    };
  };
  ExpectGain({.program = with(150)}, with(100), "straggler 3 compute");
}

// As with two buckets of gradients, of which one queues behind the other.
TEST(SlowLinks, NoneIsSlowComparedWithItself) {
  const auto program = [](int, int) {
    return Program{{Action::kCompute, 50},
                   {Action::kAllReduce, 5, 0, 4},
                   {Action::kCompute, 5},
                   {Action::kAllReduce, 30, 0, 4, 1, 1'001'000}};
  };
  const analysis::Run run = SimulatedJob({.program = program}).Analyse();
  ASSERT_EQ(run.summary.analysis().collectives_size(), 2);
  EXPECT_THAT(Found(run), ElementsAre("exposed_communication  communication"));
}

TEST_P(Replays, ASlowHostIsTheOneInAllSlowGroups) {
  const analysis::Run run = ExpectGain(
      {.ranks = 8,
       .program =
           [](int rank, int step) {
             Program program = Grid(rank, step);
             for (Action& each : program) {
               const bool has_three =
                   (3 - each.first) % each.stride == 0 && each.first <= 3 &&
                   (3 - each.first) / each.stride < each.size;
               if (each.kind == Action::kAllReduce && has_three)
                 each.length *= 10;
             }
             return program;
           }},
      Grid, "slow_link 3 communication");
  EXPECT_THAT(Found(run), ElementsAre("slow_link 3 communication"));
  const summary::Collective& slowest = *std::ranges::max_element(
      run.summary.analysis().collectives(), {}, [](const auto& each) {
        return each.transfer_seconds() * each.ranks_size();
      });
  EXPECT_THAT(slowest.ranks(), ElementsAre(1, 3, 5, 7));
  EXPECT_EQ(slowest.bytes(), 1'000'000);
  EXPECT_NEAR(slowest.bus_bytes_per_second(), 1e6 / 0.02 * 2 * 3 / 4, 1e4);
}

TEST_P(Replays, GradientsThatWaitForTheBackwardPassCouldOverlap) {
  const auto with = [](int calls) {
    return [=](int, int) {
      Program program = {
          {Action::kLoad, 1}, {Action::kCompute, 30}, {Action::kBackward, 60}};
      program.insert(program.end(), calls, {Action::kAllReduce, 10, 0, 4});
      return program;
    };
  };
  // With overlap, only the last of the four is left to wait for.
  ExpectGain({.program = with(4)}, with(1), "missed_overlap  communication");
}

TEST_P(Replays, RanksThatWereNotRecordedGetNoOneElseBlamed) {
  const auto with = [](int slowest) {
    return SimulatedJob({.uses_gpus = GetParam(),
                         .is_recorded = [](int rank) { return rank < 3; },
                         .program = [=](int rank, int) -> Program {
                           return {{Action::kCompute, rank == slowest ? 200.0
                                                      : rank == 1     ? 130
                                                                      : 100},
                                   {Action::kAllReduce, 2, 0, 4}};
                         }})
        .Analyse();
  };
  EXPECT_THAT(Found(with(1)), ElementsAre("straggler 1 compute"));
  const analysis::Run run = with(3);
  EXPECT_THAT(Found(run), ElementsAre("exposed_communication  communication"));
  EXPECT_THAT(run.summary.findings(0).advice(), Not(HasSubstr("network")));
  EXPECT_THAT(WhyUnchecked(run), HasSubstr("not recorded"));
  EXPECT_THAT(run.summary.analysis().collectives(0).ranks(),
              ElementsAre(0, 1, 2, 3));
}

TEST(Replay, ASlowGpuOfOneProcessIsNamed) {
  const analysis::Run run =
      SimulatedJob({.uses_gpus = true,
                    .is_one_process = true,
                    .program =
                        [](int rank, int) {
                          return GridProgram(rank, 4, 2, 2,
                                             rank == 2 ? 150 : 100);
                        }})
          .Analyse();
  ASSERT_THAT(Found(run), ElementsAre("straggler 0 compute"));
  EXPECT_THAT(run.summary.findings(0).text(),
              HasSubstr("straggler: GPU 2 keeps"));
  EXPECT_NEAR(run.summary.findings(0).seconds_lost_per_step(), 0.05, 1e-3);
}

TEST(Replay, AHostThatIsSlowBehindItsGpuIsNoStraggler) {
  const analysis::Run run =
      SimulatedJob({.uses_gpus = true,
                    .program = [](int rank, int) -> Program {
                      return {{Action::kCompute, 100},
                              {Action::kLoad, rank == 1 ? 80.0 : 1},
                              {Action::kAllReduce, 2, 0, 4}};
                    }})
          .Analyse();
  EXPECT_THAT(Found(run), IsEmpty());
}

TEST(Replay, WhatItCannotExplainStopsAllPredictions) {
  const analysis::Run run =
      SimulatedJob({.uses_gpus = true,
                    .program = [](int rank, int) -> Program {
                      return {{Action::kCompute, rank == 1 ? 150.0 : 100},
                              {Action::kMystery, 20},
                              {Action::kCompute, 10},
                              {Action::kAllReduce, 2, 0, 4}};
                    }})
          .Analyse();
  EXPECT_NEAR(run.summary.analysis().replay_error(), 20.0 / 182, 0.005);
  ASSERT_THAT(Found(run), Contains("straggler 1 compute"));
  for (const summary::Finding& each : run.summary.findings())
    EXPECT_FALSE(each.predicted());
  EXPECT_THAT(report::ShortAnswer(run.summary),
              Contains(HasSubstr("no saving is predicted, because a simulation "
                                 "of the recorded steps is off by 11%")));
}

TEST(Replay, CollectivesThatTheTimesDoNotConfirmAreNotPaired) {
  // Without identities, the extra collective of two ranks puts theirs out of
  // step.
  const analysis::Run run =
      SimulatedJob(
          {.ranks = 3,
           .tells_identities = false,
           .program =
               [](int rank, int) {
                 Program program;
                 if (rank < 2) program = {{Action::kAllReduce, 1, 0, 2}};
                 program.push_back({Action::kCompute, rank == 0 ? 110.0 : 90});
                 program.push_back({Action::kAllReduce, 2, 0, 3});
                 return program;
               }})
          .Analyse();
  EXPECT_THAT(Found(run), Not(Contains(HasSubstr("straggler"))));
  EXPECT_THAT(WhyUnchecked(run), HasSubstr("does not say which is which"));
}

TEST(Replay, AThousandCollectivesAStepAreAllMatched) {
  const analysis::Run run =
      SimulatedJob({.steps = 5,
                    .program =
                        [](int rank, int) {
                          return GridProgram(rank, 4, 2, 1000,
                                             rank == 3 ? 1500 : 1000);
                        }})
          .Analyse();
  EXPECT_THAT(Found(run), ElementsAre("straggler 3 compute"));
  EXPECT_EQ(run.profile.communication.meetings.size(), 5 * 2 * 1001);
}

TEST(HloCollectives, EachEncodingOfGroupsGivesTheSame) {
  const auto groups_of =
      [](const std::function<void(hlo::Program::Instruction&)>& describe) {
        hlo::Program::Instruction instruction;
        instruction.set_name("sum");
        instruction.set_opcode("all-reduce");
        describe(instruction);
        trace::HloCollectives collectives;
        collectives.Add(1, instruction);
        return *collectives.Find(1, "sum")->groups;
      };
  const trace::XlaCollective::Groups columns = {{0, 3}, {1, 4}, {2, 5}};
  EXPECT_EQ(columns, groups_of([&](auto& instruction) {
              for (const auto& ids : columns)
                instruction.add_groups()->mutable_ids()->Add(ids.begin(),
                                                             ids.end());
            }));
  EXPECT_EQ(columns, groups_of([](auto& instruction) {
              hlo::IotaGroups& iota = *instruction.mutable_iota_groups();
              iota.set_size(2);
              for (const int size : {2, 3}) iota.add_shape(size);
              for (const int axis : {1, 0}) iota.add_order(axis);
            }));
  EXPECT_EQ(columns, groups_of([](auto& instruction) {
              hlo::MeshGroups& groups = *instruction.mutable_mesh_groups();
              for (const int size : {2, 3})
                groups.mutable_mesh()->add_axes()->set_size(size);
              groups.add_axes()->set_axis(0);
            }));
  EXPECT_THAT(groups_of([](auto& instruction) {
                instruction.mutable_iota_groups()->set_size(2);
                instruction.mutable_iota_groups()->add_shape(INT64_MAX);
                instruction.mutable_iota_groups()->add_order(0);
              }),
              IsEmpty());
}

}  // namespace
}  // namespace tfprof::analysis::replay_test
