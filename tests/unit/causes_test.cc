#include "analysis/findings/causes.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "absl/strings/str_format.h"
#include "collector/sources/memory/holdings.h"
#include "proto/layouts/notes.h"
#include "tests/unit/analysis_support.h"

namespace tfprof::causes_test {
namespace {

using collector::memory::Holdings;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

TEST(Notes, AnyTextSurvivesAsAStat) {
  for (const std::string text : {"", "12", "-a", " a", "a,b=c#(\"%41", "é\t"}) {
    trace::Annotation parsed;
    const std::string note = "n#key=" + notes::Escape(text) + ",next=1#";
    trace::ParseAnnotation(note, parsed);
    ASSERT_EQ(parsed.stats.size(), text.empty() ? 1 : 2) << text;
    EXPECT_EQ(notes::Unescape(std::string(parsed.stats[0].text)), text);
  }
}

TEST(Holdings, NotesThePeakAndNotTheEnd) {
  const std::string early = "name=early", late = "name=late", layer = "a <- b";
  Holdings holdings("cpu", 1000);
  const auto change = [&](const std::string& line, std::int64_t bytes) {
    holdings.Change(holdings.Line(&line), holdings.Layer(&layer), bytes);
    holdings.LookForPeak(0);
  };
  change(early, 5'000'000);
  change(late, 1'000'000);
  change(early, -5'000'000);
  change(late, 2'000'000);
  EXPECT_THAT(holdings.EndStep(),
              ElementsAre(HasSubstr("peak_bytes=6000000,"),
                          HasSubstr("name=early,bytes=5000000#"),
                          HasSubstr("name=late,bytes=1000000#"),
                          HasSubstr("layer=a,bytes=6000000#")));
  change(late, 2000);
  EXPECT_THAT(holdings.EndStep(),
              ElementsAre(AllOf(HasSubstr("tfprof memory change#"),
                                HasSubstr("name=late,bytes=2000#"))));
  EXPECT_THAT(holdings.EndStep(), ElementsAre());
}

// Steps of 100 ms, of which `add_input` fills the first 90.
summary::Finding InputFinding(
    const std::function<void(RecordedHost&, double start)>& add_input,
    const std::vector<std::string>& notes, double busy_cores = 1) {
  RecordedHost host;
  for (int step = 0; step < 10; ++step) {
    const double start = step * 100.0;
    host.Step(0, step + 1, start, start + 100);
    host.Event(0, "IteratorGetNext:IteratorGetNext", start, start + 90);
    host.Event(0, "net/MatMul:MatMul", start + 90, start + 99);
    add_input(host, start);
    for (const std::string& note : notes)
      host.Typed(0, EventKind::kNote, "tfprof " + note, start + 99, start + 99);
    host.Typed(0, EventKind::kNote,
               absl::StrFormat("tfprof core use#cores=4,own_ns=%.0f#",
                               start * 1e6 * busy_cores),
               start + 99, start + 99);
  }
  for (int thread = 2; thread < 5; ++thread)
    host.NameThread(thread, "tf_data_private_threadpool");
  return AnalyseFiles({host.Bytes()}).summary.findings(0);
}

std::vector<std::string> NotesOfTwoMaps() {
  return {
      "pipeline "
      "stage#stage=0,kind=_ParallelMapDataset,is_parallel=1,calls=last,file=a."
      "py,line=20,ops=Svd:Svd%09a.py%0921%09last#",
      "pipeline "
      "stage#stage=1,feeds=0,kind=_MapDataset,calls=first,file=a.py,line=10,"
      "ops=Exp:Exp%09a.py%0911%09first#"};
}

// The last map runs 2 calls at a time, and its input is busy for 60 of 90 ms.
auto TwoMaps(double svd_ms) {
  return [=](RecordedHost& host, double start) {
    host.Event(0, "Iterator::Root::ParallelMapV2#parallelism=2#", start,
               start + 90);
    host.Event(0, "Iterator::Root::ParallelMapV2::Map", start, start + 60, 2);
    host.Event(0, "Exp:Exp", start + 1, start + 59, 2);
    for (const int thread : {3, 4})
      host.Event(0, "Svd:Svd", start, start + svd_ms, thread);
  };
}

TEST(Causes, AParallelStageIsSlowAlthoughItsInputIsBusy) {
  const summary::Finding finding =
      InputFinding(TwoMaps(89), NotesOfTwoMaps(), 2.5);
  EXPECT_EQ(finding.source().line(), 21);
  EXPECT_THAT(finding.advice(), AllOf(HasSubstr("would help"),
                                      Not(HasSubstr("num_parallel_calls"))));
}

TEST(Causes, AParallelStageThatLacksThreadsIsNotTheSlowOne) {
  const summary::Finding finding = InputFinding(TwoMaps(1), NotesOfTwoMaps());
  EXPECT_EQ(finding.source().line(), 11);
  EXPECT_THAT(finding.advice(), HasSubstr("num_parallel_calls"));
}

TEST(Causes, FullCoresGainNothingFromMoreCalls) {
  EXPECT_THAT(InputFinding(TwoMaps(1), NotesOfTwoMaps(), 3.9).advice(),
              AllOf(HasSubstr("would not help"), HasSubstr("3.9 of its 4"),
                    Not(HasSubstr("num_parallel_calls"))));
}

TEST(Causes, AFusedStageIsItsBusiestPart) {
  const summary::Finding finding = InputFinding(
      [](RecordedHost& host, double start) {
        host.Event(0, "Iterator::Root::ParallelMapV2#name=fused(a,b)#", start,
                   start + 90);
        host.Event(0, "Exp:Exp", start, start + 80, 2);
        host.Event(0, "Svd:Svd", start + 80, start + 89, 2);
      },
      NotesOfTwoMaps());
  EXPECT_EQ(finding.source().line(), 11);
}

TEST(Causes, PersistentWorkersAreAdvisedOnlyWhereTheyRestart) {
  const auto advice = [](const std::string& stats) {
    return InputFinding([](RecordedHost&, double) {},
                        {"loader#kind=DataLoader,workers=2,has_processes=1" +
                         stats + "#"})
        .advice();
  };
  EXPECT_THAT(advice(",starts=1"), HasSubstr("persistent_workers"));
  EXPECT_THAT(advice(""), Not(HasSubstr("persistent_workers")));
  EXPECT_THAT(advice(",starts=1,keeps_workers=1"),
              Not(HasSubstr("persistent_workers")));
}

TEST(Causes, AStragglerSharesItsCoresWithItsNeighbours) {
  analysis::Profile profile;
  for (const char* host : {"a", "a", "b"}) {
    analysis::Rank& rank = profile.ranks.emplace_back();
    rank.host = host;
    rank.steps.emplace_back().time = {0, 100'000'000};
    rank.steps.back().phases[analysis::kInput] = 0.05;
    rank.causes.mutable_loader()->set_kind("DataLoader");
    rank.causes.mutable_loader()->set_workers(4);
    rank.causes.mutable_loader()->set_has_processes(true);
    rank.causes.mutable_core_use()->set_cores(8);
    rank.causes.mutable_core_use()->set_workers(4);
  }
  const auto advice = [&](std::size_t rank) {
    summary::Finding finding;
    finding.set_kind("straggler");
    analysis::ExplainInput(profile, profile.ranks[rank], finding);
    return finding.advice();
  };
  EXPECT_THAT(advice(0),
              HasSubstr("would not help, because the rank uses 4 of its 4"));
  EXPECT_THAT(advice(2), AllOf(HasSubstr("number from 4 to 8"),
                               Not(HasSubstr("num_workers"))));
}

TEST(Causes, ACacheIsNotAdvisedWhereItWouldFreezeTheOrder) {
  const auto advice = [](const char* stage) {
    analysis::Profile profile;
    analysis::Rank& rank = profile.ranks.emplace_back();
    rank.causes.mutable_slow_stage()->set_kind(stage);
    summary::Finding finding;
    finding.set_kind("input_bound");
    analysis::ExplainInput(profile, rank, finding);
    return finding.advice();
  };
  EXPECT_THAT(advice("Map"), HasSubstr("only after the cache"));
  for (const char* stage : {"Shuffle", "Batch", "PaddedBatch"})
    EXPECT_THAT(advice(stage), Not(HasSubstr("cache"))) << stage;
}

TEST(Causes, DamagedNotesLeaveTheFinding) {
  const summary::Finding finding = InputFinding(
      [](RecordedHost& host, double start) {
        for (const char* name :
             {"Iterator::", "Iterator::[", "Iterator::::A[]"})
          host.Event(0, name, start, start + 90);
      },
      {"pipeline stage#stage=1,feeds=1,kind=7,ops=%09%09%zz%#",
       "memory#allocator=x,peak_bytes=1e300,older_bytes=-5#",
       "memory holder#allocator=x,file=%FF,line=-1,bytes=1e300#",
       "core use#cores=1e-300,own_ns=-1e300#", "loader#workers=1e99#"});
  EXPECT_EQ(finding.kind(), "input_bound");
}

}  // namespace
}  // namespace tfprof::causes_test
