// From made-up samples, through a journal and a file, to the findings' lines.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "report/page/flame_data.h"
#include "report/text/line_tables.h"
#include "tests/unit/analysis_support.h"

namespace tfprof::analysis::sources_test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using trace::Role;
using trace::ThreadState;

std::string InTorch(const std::string& frame) {
  return "/e/lib/python3.9/site-packages/torch/" + frame;
}
std::string LoaderWait() {
  return "/me/train.py main 5;" +
         InTorch("utils/data/dataloader.py __next__ 1") +
         ";/e/lib/python3.9/queue.py get 1";
}
std::string WorkerLoop() {
  return InTorch("utils/data/_utils/worker.py _worker_loop 1;");
}

// One rank's steps, with a sample in the middle of each millisecond.
class Script {
 public:
  struct Other {
    Role role;
    std::string stack;
    ThreadState state = ThreadState::kRunning;
  };

  Script(RecordedHost& host, int rank) : host_(host), rank_(rank) {}

  // A stack is "file function line;...", from the outermost frame.
  void Spend(int length, const std::string& stack,
             std::optional<EventKind> kind = std::nullopt,
             ThreadState state = ThreadState::kRunning,
             const std::vector<Other>& others = {}) {
    if (kind == EventKind::kGpuCall) {
      host_.AwaitGpu(now_, now_ + length);
    } else if (kind) {
      host_.Typed(rank_, *kind, "event", now_, now_ + length);
    }
    Add({Role::kTraining, 1, 1}, length, stack, state);
    std::uint32_t id = 1;
    for (const Other& other : others)
      Add({other.role, 1, ++id}, length, other.stack, other.state);
    for (int i = 0; i < length; ++i)
      samples_.rounds.push_back({now_++ * std::int64_t{1'000'000} + 500'000});
  }
  void Compute(int length) {
    host_.Event(rank_, "net/MatMul:MatMul", now_, now_ + length);
    Spend(length, "/me/train.py main 6");
  }
  void Meet(int length) {
    host_.Event(rank_, "sum:CollectiveReduceV2", now_, now_ + length);
    Spend(length, "/me/train.py main 9", std::nullopt, ThreadState::kSleeping);
  }
  void Launch(int length) {
    host_.Kernel("gemm", now_, now_, now_ + length, 7,
                 static_cast<std::uint32_t>(rank_), rank_);
  }
  void Miss(std::uint32_t rounds) {
    samples_.rounds.back().missed_rounds = samples_.rounds.back().dropped =
        rounds;
  }

  void Run(const std::function<void(Script&, int rank, int step)>& step) {
    for (int number = 1; number <= 10; ++number) {
      const int start = now_;
      step(*this, rank_, number);
      host_.Step(rank_, static_cast<std::uint64_t>(number), start, now_);
    }
    host_.PythonSamples(rank_, samples_);
  }

 private:
  void Add(const trace::SampledThread& thread, int length,
           const std::string& text, ThreadState state) {
    trace::StackId stack = trace::kEmptyStack;
    for (const absl::string_view frame : absl::StrSplit(text, ';')) {
      const std::vector<absl::string_view> words = absl::StrSplit(frame, ' ');
      trace::CodeLine line{words[0], words[1]};
      EXPECT_TRUE(absl::SimpleAtoi(words[2], &line.number));
      stack = samples_.stacks.AddStack(stack, samples_.stacks.AddLine(line));
    }
    std::vector<trace::Stay>& stays = samples_.threads[thread];
    // A thread in this function never wakes.
    if (stays.empty() || !text.ends_with("watchdog 1"))
      stays.push_back({static_cast<std::uint32_t>(now_), 0, stack, state});
    stays.back().rounds =
        static_cast<std::uint32_t>(now_ + length) - stays.back().first_round;
  }

  RecordedHost& host_;
  const int rank_;
  int now_ = 0;
  trace::PythonSamples samples_{.period_ns = 1'000'000};
};

analysis::Run Train(int ranks,
                    const std::function<void(Script&, int, int)>& step) {
  RecordedHost host;
  for (int rank = 0; rank < ranks; ++rank) Script(host, rank).Run(step);
  return AnalyseFiles({host.Bytes()});
}

std::vector<std::string> Found(const analysis::Run& run) {
  std::vector<std::string> found;
  for (const summary::Finding& finding : run.summary.findings())
    found.push_back(finding.kind() + ": " + finding.where());
  return found;
}

TEST(Sources, AWaitForTheLoaderIsItsBusyWorkers) {
  const auto run = Train(1, [](Script& script, int, int) {
    const Script::Other idle = {
        Role::kWorker,
        WorkerLoop() + "/e/lib/python3.9/multiprocessing/queues.py get 1",
        ThreadState::kIo};
    const Script::Other other = {Role::kThread, "/me/log.py upload 3"};
    script.Spend(
        45, LoaderWait(), EventKind::kInputWait, ThreadState::kSleeping,
        {{Role::kWorker,
          WorkerLoop() +
              "/me/data.py decode 41;/e/site-packages/PIL/Image.py open 7",
          ThreadState::kIo},
         idle,
         other});
    script.Spend(
        15, LoaderWait(), EventKind::kInputWait, ThreadState::kSleeping,
        {{Role::kWorker, WorkerLoop() + "/me/data.py decode 42"}, idle, other});
    script.Compute(40);
  });
  EXPECT_THAT(
      Found(run),
      ElementsAre(
          "input_bound: 75% of that time is in data.py:41, in decode (in a "
          "loader's worker, calling open in PIL/Image.py, blocked on I/O)."));
  EXPECT_EQ(run.summary.findings(0).source().file(), "/me/data.py");
  const std::vector<LoaderWorker>& workers =
      run.profile.ranks[0].samples.workers;
  ASSERT_EQ(workers.size(), 2);
  EXPECT_NEAR(workers[0].busy_seconds, 0.6, 1e-9);
  EXPECT_NEAR(workers[0].running_seconds, 0.15, 1e-9);
  EXPECT_EQ(workers[1].busy_seconds, 0);
}

TEST(Sources, AWorkerWithoutOwnCodeGetsTheLoopsLine) {
  EXPECT_THAT(
      Found(Train(
          1,
          [](Script& script, int, int) {
            script.Spend(
                60, LoaderWait(), EventKind::kInputWait, ThreadState::kIo,
                {{Role::kWorker,
                  WorkerLoop() + "/e/site-packages/PIL/Image.py load 7"}});
            script.Compute(40);
          })),
      ElementsAre("input_bound: 100% of that time is in train.py:5, in main "
                  "(in a loader's worker, calling load in PIL/Image.py)."));
}

TEST(Sources, ADecoratorIsNotNamedAsWhatTheLineCalls) {
  EXPECT_THAT(
      Found(Train(
          1,
          [](Script& script, int, int) {
            script.Spend(
                60, LoaderWait(), EventKind::kInputWait, ThreadState::kIo,
                {{Role::kWorker,
                  WorkerLoop() +
                      "/e/site-packages/keras/traceback_utils.py "
                      "error_handler 1;/e/site-packages/keras/io.py "
                      "wrapper 2;/e/site-packages/keras/io.py inner 3;"
                      "/e/site-packages/keras/io.py decorate_context 4;"
                      "/e/site-packages/keras/io.py op_dispatch_handler 5;"
                      "/e/site-packages/keras/io.py load 7"}});
            script.Compute(40);
          })),
      ElementsAre(testing::EndsWith("calling load in keras/io.py).")));
}

TEST(Sources, AThreadThatNeverWakesIsNotAwaited) {
  EXPECT_THAT(
      Found(Train(
          1,
          [](Script& script, int, int) {
            script.Spend(
                60, "/me/train.py main 5;/e/lib/python3.9/queue.py get 1",
                std::nullopt, ThreadState::kSleeping,
                {{Role::kThread, "/me/a.py watchdog 1", ThreadState::kSleeping},
                 {Role::kThread, "/me/b.py produce 8",
                  ThreadState::kSleeping}});
            script.Compute(40);
          })),
      ElementsAre("outside_ops: 100% of that time is in b.py:8, in produce (on "
                  "another thread, asleep)."));
}

TEST(Sources, AWaitForTheGilIsItsHolders) {
  EXPECT_THAT(Found(Train(1,
                          [](Script& script, int, int) {
                            script.Spend(
                                60, "/me/train.py main 5", std::nullopt,
                                ThreadState::kGil,
                                {{Role::kThread, "/me/a.py parse 2"},
                                 {Role::kWorker, "/me/b.py decode 8"}});
                            script.Compute(40);
                          })),
              ElementsAre("outside_ops: 100% of that time is in a.py:2, in "
                          "parse (on another thread, holding the GIL)."));
}

TEST(Sources, AStragglersLineIsTheOneThatItsPeersLack) {
  EXPECT_THAT(
      Found(Train(3,
                  [](Script& script, int rank, int) {
                    script.Spend(20, "/me/train.py main 3");
                    if (rank == 2) script.Spend(15, "/me/train.py main 4");
                    script.Compute(100);
                    script.Meet(rank == 2 ? 1 : 16);
                  })),
      testing::Contains(
          "straggler: 100% of the extra time is in train.py:4, in main."));
}

TEST(Sources, AStragglersLineIsNotThatOfMostRanks) {
  EXPECT_THAT(
      Found(Train(
          2,
          [](Script& script, int rank, int) {
            script.Spend(30, "/me/data.py load 3", EventKind::kInputWait);
            if (rank == 1)
              script.Spend(90, "/me/data.py load 4", EventKind::kInputWait);
            script.Compute(50);
            script.Meet(rank == 1 ? 1 : 91);
          })),
      ElementsAre("straggler: 100% of the extra time is in data.py:4, in load.",
                  "input_bound: 100% of that time is in data.py:3, in load."));
}

TEST(Sources, ASlowStepsLineIsTheOneThatOtherStepsLack) {
  EXPECT_THAT(
      Found(Train(1,
                  [](Script& script, int, int step) {
                    script.Spend(15, "/me/train.py main 3");
                    if (step == 7) script.Spend(100, "/me/train.py main 4");
                    script.Compute(85);
                  })),
      ElementsAre(
          "outlier_steps: 100% of the extra time is in train.py:4, in main."));
}

TEST(Sources, ASteadyCostDoesNotGetTheLineOfOneStall) {
  EXPECT_THAT(
      Found(Train(1,
                  [](Script& script, int, int step) {
                    script.Spend(20, "/me/train.py main 3");
                    if (step == 7) script.Spend(900, "/me/train.py main 4");
                    script.Compute(5);
                  })),
      testing::UnorderedElementsAre(
          "outlier_steps: 100% of the extra time is in train.py:4, in main.",
          "outside_ops: 100% of that time is in train.py:3, in main."));
}

TEST(Sources, ASlowRankDoesNotGetTheLineOfItsPause) {
  for (const bool meets : {true, false}) {
    EXPECT_THAT(
        Found(Train(3,
                    [&](Script& script, int rank, int step) {
                      const int pause = step == 7 ? 2000 : 0;
                      if (rank == 2) script.Spend(60, "/me/train.py main 3");
                      if (rank == 2 && pause > 0)
                        script.Spend(pause, "/me/train.py main 4");
                      script.Compute(100);
                      if (meets) script.Meet(rank == 2 ? 1 : 61 + pause);
                    })),
        ElementsAre(
            "outlier_steps: 100% of the extra time is in train.py:4, in main.",
            absl::StrCat(
                meets ? "straggler" : "slow_rank",
                ": 100% of the extra time is in train.py:3, in main.")));
  }
}

TEST(Sources, ASlowLoaderDoesNotGetTheLineOfItsStall) {
  EXPECT_THAT(
      Found(Train(
          2,
          [](Script& script, int rank, int step) {
            script.Spend(80, "/me/data.py load 3", EventKind::kInputWait);
            if (rank == 1 && step == 7)
              script.Spend(3000, "/me/data.py load 4", EventKind::kInputWait);
            script.Compute(40);
          })),
      ElementsAre(
          "outlier_steps: 100% of the extra time is in data.py:4, in load.",
          "input_bound: 100% of that time is in data.py:3, in load."));
}

TEST(Sources, PythonThatRanksTakeTurnsToRunIsOneFinding) {
  EXPECT_THAT(Found(Train(2,
                          [](Script& script, int rank, int step) {
                            const bool is_late = step % 2 == rank;
                            if (is_late)
                              script.Spend(80, "/me/train.py main 3");
                            script.Compute(60);
                            script.Meet(is_late ? 1 : 81);
                          })),
              ElementsAre(testing::StartsWith("moving_straggler")));
}

TEST(Sources, ARankThatStallsIsStillTheNormInItsOtherSteps) {
  for (const int ranks : {2, 4}) {
    EXPECT_THAT(
        Found(Train(ranks,
                    [](Script& script, int rank, int step) {
                      const int stall = step % 3 == 0 ? 400 : 0;
                      const int own = rank == 0 ? stall : 80;
                      script.Spend(10, "/me/train.py main 2");
                      if (own > 0)
                        script.Spend(own, rank == 0 ? "/me/train.py main 4"
                                                    : "/me/train.py main 3");
                      script.Compute(100);
                      script.Meet(1 + std::max(stall, 80) - own);
                    })),
        testing::IsSupersetOf(
            {std::string("straggler: 100% of the extra time is in train.py:4, "
                         "in main."),
             absl::StrCat(
                 ranks == 2 ? "straggler" : "imbalance",
                 ": 100% of the extra time is in train.py:3, in main.")}));
  }
}

TEST(Sources, SlowPythonIsAShareOfTheStepsThatHaveIt) {
  const analysis::Run run = Train(3, [](Script& script, int rank, int) {
    script.Spend(25, "/me/train.py main 3");
    script.Compute(rank == 2 ? 375 : 75);
  });
  ASSERT_THAT(Found(run), ElementsAre(testing::StartsWith("slow_rank"),
                                      testing::StartsWith("slow_python")));
  EXPECT_NEAR(run.summary.findings(1).seconds_lost_per_step(), 0.025, 1e-6);
}

TEST(Sources, SlowPythonIsTheUsersOwn) {
  const auto with = [](int length, const std::string& stack,
                       std::optional<EventKind> kind) {
    return Found(Train(1, [&](Script& script, int, int) {
      script.Spend(length, stack, kind);
      script.Compute(100 - length);
    }));
  };
  const std::string forward = "/me/net.py forward 12";
  const auto found = ElementsAre(
      "slow_python: 100% of that time is in net.py:12, in forward.");
  EXPECT_THAT(with(12, forward, EventKind::kLayer), found);
  EXPECT_THAT(with(25, forward + ";/me/net.py <listcomp> 12", std::nullopt),
              found);
  EXPECT_THAT(with(8, forward, EventKind::kLayer), IsEmpty());
  EXPECT_THAT(with(15, forward, std::nullopt), IsEmpty());
  EXPECT_THAT(with(25, forward + ";" + InTorch("optim/adam.py step 1"),
                   EventKind::kLayer),
              IsEmpty());
}

TEST(Sources, AnInstalledProgramIsOwnCode) {
  EXPECT_THAT(
      Found(Train(
          1,
          [](Script& script, int, int) {
            script.Spend(
                60,
                "/e/bin/fit <module> 8;/e/site-packages/mine/cli.py main 3");
            script.Compute(40);
          })),
      ElementsAre(
          "outside_ops: 100% of that time is in mine/cli.py:3, in main."));
}

TEST(Sources, AnIdleGpuIsTheWaitsFaultOnlyIfThatIsLong) {
  const auto with_wait = [](int wait) {
    return Found(Train(1, [&](Script& script, int, int) {
      script.Spend(30, "/me/train.py prepare 3");
      script.Launch(wait);
      script.Spend(wait, "/me/train.py main 8", EventKind::kGpuCall);
    }));
  };
  EXPECT_THAT(
      with_wait(40),
      ElementsAre(
          "gpu_idle: The CPU waits for the GPU for 40.0 ms per step, so it "
          "cannot work ahead. 100% of that wait is in train.py:8, in main."));
  EXPECT_THAT(
      with_wait(5),
      ElementsAre(
          "gpu_idle: 100% of the idle time is in train.py:3, in prepare."));
}

TEST(Sources, ASlowGpuIsNotTheFaultOfTheLineThatWaitsForIt) {
  EXPECT_THAT(Found(Train(2,
                          [](Script& script, int rank, int) {
                            script.Launch(rank == 1 ? 100 : 40);
                            script.Compute(rank == 1 ? 100 : 40);
                          })),
              ElementsAre("slow_rank: "));
}

TEST(Samples, ThoseThatWereDroppedAreCounted) {
  const auto run = Train(1, [](Script& script, int, int step) {
    script.Compute(10);
    if (step == 3) script.Miss(7);
  });
  EXPECT_EQ(run.profile.ranks[0].samples.taken, 100);
  EXPECT_EQ(run.profile.ranks[0].samples.dropped, 7);
}

TEST(Diff, ALineThatHasOnlyMovedHasNotChanged) {
  const auto version = [](int shift, int length) {
    return Train(1,
                 [&](Script& script, int, int) {
                   script.Spend(20, "/me/a.py load 3");
                   script.Spend(40, absl::StrCat("/me/a.py load ", 10 + shift));
                   script.Spend(length,
                                absl::StrCat("/me/a.py load ", 12 + shift));
                 })
        .profile;
  };
  const Profile before = version(0, 10);
  EXPECT_THAT(*report::ChangedLines(before, version(2, 10)), IsEmpty());
  for (const int shift : {0, 2}) {
    const auto changes = *report::ChangedLines(before, version(shift, 30));
    ASSERT_EQ(changes.size(), 1);
    EXPECT_EQ(changes[0].first,
              absl::StrCat("training load (a.py:", 12 + shift, ")"));
    EXPECT_NEAR(changes[0].second.size(), 0.02, 1e-9);
  }
}

TEST(Diff, ALineThatHasGoneIsNotTakenForItsNeighbour) {
  const auto version = [](bool is_fixed) {
    return Train(1,
                 [&](Script& script, int, int step) {
                   if (!is_fixed) script.Spend(60, "/me/a.py auc 30");
                   if (is_fixed && step % 3 == 0)
                     script.Spend(1, "/me/a.py auc 29");
                   script.Compute(20);
                 })
        .profile;
  };
  const auto changes = *report::ChangedLines(version(false), version(true));
  ASSERT_EQ(changes.size(), 1);
  EXPECT_EQ(changes[0].first, "training auc (a.py:30)");
}

TEST(FlameData, StaysSmallAt1024RanksThatShareNoStack) {
  analysis::Run run;
  for (std::uint32_t number = 0; number < 1024; ++number) {
    Rank& rank = run.profile.ranks.emplace_back(Rank{.number = number});
    rank.steps.emplace_back();
    for (std::uint32_t i = 0; i < 60; ++i) {
      const std::string name = absl::StrCat(number, std::string(100, 'x'), i);
      trace::StackTable& stacks = run.profile.stacks;
      rank.samples.flames.push_back(
          {stacks.AddStack(i % 3 == 0 ? 0 : rank.samples.flames.back().stack,
                           stacks.AddLine({name, name, i})),
           Role::kTraining, 0.001 * (1 + i)});
    }
  }
  EXPECT_LT(report::FlameData(run).size(), 2'000'000);
}

}  // namespace
}  // namespace tfprof::analysis::sources_test
