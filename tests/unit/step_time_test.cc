// What is in a step's time, and in which of its phases.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "proto/layouts/collector_protocol.h"
#include "report/text/text_report.h"
#include "tests/unit/analysis_support.h"

namespace tfprof::analysis::step_time_test {
namespace {

using ::testing::Contains;
using ::testing::DoubleNear;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

constexpr std::uint64_t kOtherThread = 2;
constexpr const char* kOp = "net/dense/MatMul:MatMul";

auto IsMs(double milliseconds) { return DoubleNear(milliseconds / 1e3, 2e-5); }

std::vector<double> StepSeconds(const Run& run) {
  std::vector<double> seconds;
  for (const Step& step : run.profile.ranks.front().steps)
    seconds.push_back(step.seconds());
  return seconds;
}

template <typename Entries>
std::vector<std::string> KindsOf(const Entries& entries) {
  std::vector<std::string> kinds;
  for (const auto& each : entries) kinds.push_back(each.kind());
  return kinds;
}

// Steps 10 to 20, of that length each. `fill` gets a step's number and start.
template <typename Fill>
Run RunOf(double length, const Fill& fill) {
  RecordedHost host;
  for (int step = 10; step <= 20; ++step) {
    const double start = 1000 + (step - 10) * length;
    host.Step(0, step, start, start + length);
    fill(host, step, start);
  }
  return AnalyseFiles({host.Bytes()}, true);
}

void AddXlaRun(RecordedHost& host, const std::string& function, int id,
               double call, double start, double end) {
  for (const double inside : {0.0, 0.001}) {
    host.Event(0, absl::StrCat("PjitFunction(", function, ")"), call + inside,
               call + 0.01 - inside);
  }
  host.Event(0,
             absl::StrCat("dot#hlo_op=dot,hlo_module=jit_", function,
                          ",run_id=", id, ",_p=", id, "#"),
             start, start + 1, kOtherThread);
  host.Event(0, absl::StrCat("end: dot#_c=", id, "#"), end, end,
             kOtherThread + 1);
  host.Event(0, absl::StrCat("ThunkExecutor::Execute#run_id=", id, "#"),
             start + 1, end, kOtherThread);
}

TEST(StepTime, KernelsThatWereQueuedUnseenAreNoIdleTime) {
  // The host is three steps ahead, and nothing from before the window is known.
  const analysis::Run run =
      RunOf(50, [](RecordedHost& host, int, double start) {
        host.Kernel("gemm", start + 1, start + 150, start + 200);
      });
  EXPECT_THAT(StepSeconds(run), Each(IsMs(50)));
  EXPECT_THAT(run.summary.analysis().breakdown().idle_seconds(), IsMs(0));
  EXPECT_THAT(run.summary.findings(), IsEmpty());
}

TEST(StepTime, AGpuThatWaitsForEachBatchHasEqualSteps) {
  const analysis::Run run =
      RunOf(100, [](RecordedHost& host, int, double start) {
        host.Typed(0, EventKind::kInputWait, "loader", start, start + 99);
        host.Kernel("gemm", start + 99.5, start + 100, start + 140);
      });
  EXPECT_THAT(StepSeconds(run), Each(IsMs(100)));
  EXPECT_THAT(run.summary.analysis().breakdown().input_seconds(), IsMs(59));
}

TEST(StepTime, XlasWorkBelongsToTheStepThatQueuedIt) {
  const analysis::Run run =
      RunOf(0.1, [](RecordedHost& host, int step, double start) {
        const double run_start = 1000.05 + (step - 10) * 50;
        AddXlaRun(host, "train_step", step, start + 0.02, run_start,
                  run_start + 50);
      });
  EXPECT_THAT(StepSeconds(run), Each(DoubleNear(0.05, 1e-4)));
  const summary::Analysis& analysis = run.summary.analysis();
  EXPECT_THAT(analysis.breakdown().compute_seconds(), IsMs(50));
  EXPECT_THAT(analysis.ops(0).self_seconds(), IsMs(50));
  EXPECT_EQ(analysis.ops(0).calls(), 1);
  EXPECT_THAT(run.summary.findings(), IsEmpty());
}

TEST(StepTime, InputCostsNothingWhileXlaIsAtWork) {
  const analysis::Run run =
      RunOf(100, [](RecordedHost& host, int step, double start) {
        host.Typed(0, EventKind::kInputWait, "loader", start, start + 99.9);
        AddXlaRun(host, "train_step", step, start + 99.95, start + 100,
                  start + 170);
      });
  EXPECT_THAT(StepSeconds(run), Each(IsMs(100)));
  EXPECT_THAT(run.summary.analysis().breakdown().input_seconds(), IsMs(29.9));
}

TEST(StepTime, ALoopThatWaitsForEachStepKeepsItsFirstInput) {
  // A step's mark ends with its call, and the next one waits for the loss.
  RecordedHost host;
  for (int step = 10; step <= 20; ++step) {
    const double start = 1000 + (step - 10) * 100;
    host.Step(0, step, step == 10 ? start : start - 70, start + 30);
    host.Typed(0, EventKind::kInputWait, "loader", start, start + 29.9);
    AddXlaRun(host, "train_step", step, start + 29.95, start + 30, start + 100);
  }
  EXPECT_THAT(StepSeconds(AnalyseFiles({host.Bytes()})), Each(IsMs(100)));
}

TEST(StepTime, AThreadThatWakesLateIsNoSignOfEarlierWork) {
  const analysis::Run run =
      RunOf(100, [](RecordedHost& host, int step, double start) {
        const double late = step == 10 ? 3 : 0;
        AddXlaRun(host, "train_step", step, start + 90, start + 90.1 + late,
                  start + 92 + late);
      });
  EXPECT_THAT(StepSeconds(run), Each(IsMs(100)));
}

TEST(StepTime, WorkThatWasOnlyWaitedForIsSharedOut) {
  const analysis::Run run =
      RunOf(0.1, [](RecordedHost& host, int step, double) {
        if (step == 20) host.AwaitedWork(1550);
      });
  EXPECT_THAT(StepSeconds(run), Each(IsMs(50)));
  EXPECT_THAT(run.summary.findings(), IsEmpty());
}

TEST(StepTime, AnEvaluationIsInNoStepAndNoRow) {
  RecordedHost host;
  double now = 0;
  for (int step = 1; step <= 10; ++step) {
    const double start = now;
    if (step == 6) {
      host.Aside(0, AsideKind::kEvaluation, now, now + 700);
      host.Event(0, kOp, now + 1, now + 699);
      host.Aside(0, AsideKind::kCheckpoint, now + 700, now + 750);
      now += 750;
    }
    host.Event(0, kOp, now, now + 100);
    host.Step(0, step, start, now += 100);
  }
  const analysis::Run run = AnalyseFiles({host.Bytes()}, true);
  const summary::Analysis& analysis = run.summary.analysis();
  EXPECT_THAT(StepSeconds(run), Each(IsMs(100)));
  EXPECT_THAT(analysis.breakdown().evaluation_seconds(), IsMs(70));
  EXPECT_THAT(analysis.breakdown().checkpoint_seconds(), IsMs(5));
  EXPECT_THAT(analysis.layers(0).total_seconds(), IsMs(100));
  EXPECT_THAT(KindsOf(run.summary.findings()), ElementsAre("evaluation"));
}

TEST(StepTime, AnEvaluationHasItsOwnKernels) {
  // The host is ahead throughout, and asks for 300 ms of evaluation in step 15.
  const analysis::Run run =
      RunOf(1, [](RecordedHost& host, int step, double start) {
        const double free = 1000.1 + (step - 10) * 50 + (step > 15 ? 300 : 0);
        if (step != 15)
          return host.Kernel("train", start + 0.05, free, free + 50);
        host.Aside(0, AsideKind::kEvaluation, start, start + 0.5);
        host.Kernel("validate", start + 0.1, free, free + 300);
        host.Kernel("train", start + 0.6, free + 300, free + 350);
      });
  EXPECT_THAT(StepSeconds(run), Each(DoubleNear(0.05, 2e-4)));
  EXPECT_THAT(run.summary.analysis().breakdown().evaluation_seconds(),
              IsMs(300.0 / 11));
  ASSERT_EQ(run.summary.analysis().kernels_size(), 1);
  EXPECT_EQ(run.summary.analysis().kernels(0).name(), "train");
}

TEST(StepTime, AWaitForAnotherRanksCheckpointIsNoStraggler) {
  RecordedHost host;
  double now = 0;
  for (int step = 1; step <= 10; ++step) {
    const double saving = step % 3 == 0 ? 400 : 0;
    const double end = now + saving + 100;
    if (saving > 0) host.Aside(0, AsideKind::kCheckpoint, now, now + saving);
    PlannedJob::AddStep(1, step, {}, now, end, host);
    host.Step(0, step, now, end);
    host.Event(0, kOp, now + saving, end - 2);
    host.Event(0, "sum:CollectiveReduceV2", end - 2, end);
    now = end;
  }
  const analysis::Run run = AnalyseFiles({host.Bytes()}, true);
  EXPECT_THAT(run.summary.analysis().step_seconds(), IsMs(100));
  EXPECT_THAT(KindsOf(run.summary.findings()), ElementsAre("checkpoint"));
}

TEST(Phases, ALoaderThatKeepsAheadIsNeitherInputNorCompute) {
  const analysis::Run run = RunOf(100, [](RecordedHost& host, int,
                                          double start) {
    host.NameThread(kOtherThread, "python3");
    host.NameThread(kOtherThread + 1, "tf_data_iterator_resource");
    host.Event(0, "IteratorGetNext:IteratorGetNext", start, start + 60,
               kOtherThread);
    host.Event(0, "resize:ResizeBilinear", start + 1, start + 59, kOtherThread);
    host.Event(0, "Iterator::Root", start, start + 90, kOtherThread + 1);
    host.Event(0, kOp, start + 20, start + 100);
  });
  const summary::Breakdown& step = run.summary.analysis().breakdown();
  EXPECT_EQ(step.input_seconds(), 0);
  EXPECT_THAT(step.compute_seconds(), IsMs(80));
}

TEST(Phases, StoppingAPipelineIsInput) {
  const analysis::Run run =
      RunOf(100, [](RecordedHost& host, int, double start) {
        host.Event(0, "IteratorGetNextOp::DoCompute", start, start + 1);
        host.Event(0, "TFE_DeleteTensorHandle", start + 1.1, start + 30.1);
        host.Event(0, kOp, start + 40, start + 90);
        host.Event(0, "TFE_DeleteTensorHandle", start + 90, start + 100);
      });
  EXPECT_THAT(run.summary.analysis().breakdown().input_seconds(), IsMs(30));
}

TEST(Phases, TheOpsOfATracedCallAreCompute) {
  const analysis::Run run = RunOf(100, [](RecordedHost& host, int,
                                          double start) {
    host.Event(0, "step#tf_function_call=traced-nonXla#", start, start + 100);
    host.Event(0, kOp, start + 10, start + 100, kOtherThread);
  });
  EXPECT_THAT(run.summary.analysis().breakdown().compilation_seconds(),
              IsMs(10));
}

TEST(Phases, ABusyScriptIsNotIdle) {
  const analysis::Run run =
      RunOf(100, [](RecordedHost& host, int, double start) {
        host.Event(0, kOp, start + 60, start + 100);
        for (int time = 5; time < 100; time += 10)
          host.Sample(start + time, time < 40);
      });
  const summary::Breakdown& step = run.summary.analysis().breakdown();
  EXPECT_THAT(step.python_seconds(), IsMs(40));
  EXPECT_THAT(step.idle_seconds(), IsMs(20));
  ASSERT_THAT(KindsOf(run.summary.findings()), ElementsAre("outside_ops"));
  EXPECT_EQ(run.summary.findings(0).phase(), "python");
  EXPECT_THAT(KindsOf(run.summary.unchecked()), Contains("input_bound"));
}

TEST(Unrecorded, StepsAloneGiveNoSplitAndNoAllClear) {
  const analysis::Run run = RunOf(100, [](RecordedHost&, int, double) {});
  EXPECT_THAT(run.summary.analysis().step_seconds(), IsMs(100));
  EXPECT_FALSE(run.summary.analysis().has_breakdown());
  EXPECT_THAT(KindsOf(run.summary.unchecked()),
              ElementsAre("input_bound", "outside_ops", "compilation",
                          "memory_growth"));
  const Lines lines = report::ShortAnswer(run.summary);
  EXPECT_THAT(lines, Contains(HasSubstr("not recorded")));
  EXPECT_THAT(lines, Each(Not(HasSubstr("no findings"))));
}

TEST(Unrecorded, AGpuWithoutKernelsGivesNoSplit) {
  const analysis::Run run =
      RunOf(100, [](RecordedHost& host, int, double start) {
        host.Event(
            0, "MemoryAllocation#allocator_name=GPU_0_bfc,bytes_allocated=1#",
            start, start);
        host.Event(0, kOp, start, start + 1);
      });
  EXPECT_FALSE(run.summary.analysis().has_breakdown());
  EXPECT_THAT(run.summary.findings(), IsEmpty());
  EXPECT_EQ(run.summary.unchecked(0).reason(), "the GPU was not seen");
}

// Each rank goes at its own pace, and has no collectives. In every fourth step,
// the input of rank 1 takes longer by `stall`.
Run UnevenRun(const std::vector<double>& inputs, double stall = 0) {
  RecordedHost host;
  for (int rank = 0; rank < std::ssize(inputs); ++rank) {
    double start = 0;
    for (int step = 1; step <= 10; ++step) {
      const double fed =
          start + inputs[rank] + (rank == 1 && step % 4 == 0 ? stall : 0);
      host.Step(rank, step, start, fed + 10);
      host.Typed(rank, EventKind::kInputWait, "loader", start, fed);
      host.Event(rank, kOp, fed, fed + 10);
      start = fed + 10;
    }
  }
  return AnalyseFiles({host.Bytes()}, true);
}

TEST(UnevenRanks, TheSlowOneIsNamedAndGivesTheSplit) {
  const analysis::Run run = UnevenRun({0, 90, 0});
  ASSERT_THAT(KindsOf(run.summary.findings()), ElementsAre("slow_rank"));
  EXPECT_THAT(run.summary.findings(0).text(),
              HasSubstr("rank 1 is input-bound"));
  EXPECT_THAT(run.summary.analysis().breakdown().input_seconds(), IsMs(90));
  EXPECT_THAT(report::ShortAnswer(run.summary).front(),
              HasSubstr("a step of 100 ms"));
  EXPECT_THAT(KindsOf(run.summary.unchecked()), Contains("straggler"));
}

TEST(UnevenRanks, TheStallsOfASlowLoaderAreNotLost) {
  EXPECT_THAT(Found(UnevenRun({0, 90, 0}, 1000)),
              ElementsAre("outlier_steps 1 input 200", "slow_rank 1 input 90"));
}

TEST(UnevenRanks, AQuickOneIsReportedToo) {
  EXPECT_THAT(KindsOf(UnevenRun({90, 0, 90}).summary.findings()),
              Contains("imbalance"));
  EXPECT_THAT(UnevenRun({0, 0.5, 1}).summary.findings(), IsEmpty());
}

// Twelve steps of 100 ms on three ranks. Rank 0 spends that many milliseconds
// more in its steps, first on compute and then on garbage collection.
Run RunWithExtras(std::vector<double> compute, std::vector<double> collection) {
  constexpr int kSteps = 12;
  compute.resize(kSteps);
  collection.resize(kSteps);
  RecordedHost host;
  for (int rank = 0; rank < 3; ++rank) {
    double start = 0;
    for (int step = 0; step < kSteps; ++step) {
      const double worked = start + 100 + (rank == 0 ? compute[step] : 0);
      const double end = worked + (rank == 0 ? collection[step] : 0);
      host.Step(rank, step + 1, start, end);
      host.Event(rank, kOp, start, worked);
      if (end > worked) {
        host.Typed(rank, EventKind::kGarbageCollection, "Python GC", worked,
                   end);
      }
      start = end;
    }
  }
  return AnalyseFiles({host.Bytes()}, true);
}

TEST(UnevenRanks, OneLongStepAndSomeNoiseMakeNoSlowRank) {
  EXPECT_THAT(KindsOf(RunWithExtras({0, 60, 0, 900}, {}).summary.findings()),
              ElementsAre("outlier_steps"));
  EXPECT_THAT(
      KindsOf(RunWithExtras({0, 60}, {0, 0, 0, 900}).summary.findings()),
      ElementsAre("garbage_collection"));
}

TEST(UnevenRanks, ARankThatStallsAgainAndAgainIsSlow) {
  EXPECT_THAT(
      KindsOf(RunWithExtras({0, 400, 0, 0, 0, 0, 500}, {}).summary.findings()),
      ElementsAre("slow_rank"));
}

TEST(UnevenRanks, APauseDoesNotHideASteadilySlowRank) {
  std::vector<double> compute(12, 60);
  const analysis::Run collected = RunWithExtras(compute, {0, 0, 0, 3000});
  ASSERT_THAT(KindsOf(collected.summary.findings()),
              ElementsAre("garbage_collection", "slow_rank"));
  EXPECT_THAT(collected.summary.findings(1).seconds_lost_per_step(), IsMs(60));
  compute[3] += 1200;
  const analysis::Run paused = RunWithExtras(compute, {});
  ASSERT_THAT(KindsOf(paused.summary.findings()),
              ElementsAre("outlier_steps", "slow_rank"));
  EXPECT_THAT(paused.summary.findings(0).seconds_lost_per_step(), IsMs(100));
  EXPECT_THAT(paused.summary.findings(1).seconds_lost_per_step(), IsMs(60));
}

TEST(UnevenRanks, PausesAreLeftToTheirOwnFinding) {
  EXPECT_THAT(
      KindsOf(RunWithExtras({}, {0, 400, 0, 400, 0, 400}).summary.findings()),
      ElementsAre("garbage_collection"));
  const analysis::Run both =
      RunWithExtras(std::vector<double>(12, 150), {0, 0, 0, 900});
  ASSERT_THAT(KindsOf(both.summary.findings()),
              ElementsAre("slow_rank", "garbage_collection"));
  EXPECT_THAT(both.summary.findings(0).seconds_lost_per_step(), IsMs(150));
  EXPECT_EQ(both.summary.findings(0).phase(), "compute");
}

TEST(UnevenRanks, StepsOfMicrosecondsAreNotCompared) {
  RecordedHost host;
  for (int step = 0; step < 10; ++step) {
    host.Step(0, step + 1, step * 0.02, (step + 1) * 0.02);
    host.Step(1, step + 1, step * 0.2, (step + 1) * 0.2);
  }
  EXPECT_THAT(AnalyseFiles({host.Bytes()}, true).summary.findings(), IsEmpty());
}

TEST(LossSlots, WindowsThatCanBeOpenTogetherShareNone) {
  using collector_protocol::kFirstBackgroundWindow;
  using collector_protocol::kFirstLiveWindow;
  for (std::uint32_t planned = 0; planned < 600; ++planned) {
    EXPECT_NE(ring::SlotOf(planned), ring::SlotOf(planned + 256));
    EXPECT_NE(ring::SlotOf(planned), ring::SlotOf(kFirstLiveWindow + planned));
    EXPECT_NE(ring::SlotOf(kFirstLiveWindow + planned),
              ring::SlotOf(kFirstBackgroundWindow + planned));
    EXPECT_NE(ring::SlotOf(planned),
              ring::SlotOf(kFirstBackgroundWindow + planned));
  }
  EXPECT_LT(ring::SlotOf(collector_protocol::kNoWindow), ring::kWindowSlots);
}

}  // namespace
}  // namespace tfprof::analysis::step_time_test
