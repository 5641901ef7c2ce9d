// From an agent's batches, through a journal, to a run.

#include "aggregator/publish/publisher.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "aggregator/publish/run_messages.h"
#include "analysis/summary/run.h"
#include "analysis/summary/summary_json.h"
#include "base/text/text.h"
#include "proto/xspace.pb.h"
#include "tests/unit/test_support.h"
#include "trace/read/records/batch_builder.h"

namespace tfprof::aggregator::publisher_test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::int64_t kEpochNs = 1'700'000'000'000'000'000;
constexpr std::uint64_t kTrainingThread = 0xABCDEF0123456789;

struct FileEvent {
  std::string line;
  std::string name;
  std::int64_t start_ns;
  std::int64_t end_ns;
  std::map<std::string, std::string> stats;
};

std::string ValueOf(const xspace::Plane& plane, const xspace::Stat& stat) {
  if (stat.has_ref_value()) {
    return plane.stat_metadata()
        .at(static_cast<std::int64_t>(stat.ref_value()))
        .name();
  }
  if (stat.has_int64_value()) return absl::StrCat(stat.int64_value());
  if (stat.has_uint64_value()) return absl::StrCat(stat.uint64_value(), "u");
  if (stat.has_double_value()) return absl::StrCat(stat.double_value(), "d");
  return stat.text_value();
}

// One rank's agent. Its times count from kEpochNs.
class Rank {
 public:
  Rank(trace::WindowJournal& journal, const std::string& host,
       std::uint32_t number, std::int64_t raw_at_epoch_ns = 0)
      : builder_(
            [&journal, host, number](wire::Batch batch, const auto& payload) {
              batch.set_rank(number);
              Must(journal.Append(host, batch, payload));
            }) {
    builder_.AddClockPair({kEpochNs, raw_at_epoch_ns, 0});
    builder_.NameTrack(kTrainingThread, "python");
  }

  Rank& Step(std::uint64_t number, std::int64_t start, std::int64_t end) {
    builder_.AddStep(
        {number, 1, kEpochNs + start, kEpochNs + end, kTrainingThread, 1});
    return *this;
  }
  Rank& Event(const std::string& text, std::int64_t start, std::int64_t end) {
    trace::Annotation annotation;
    trace::ParseAnnotation(text, annotation);
    builder_.AddEvent(kTrainingThread, kEpochNs + start, kEpochNs + end,
                      annotation);
    return *this;
  }
  Rank& Program(const std::string& name, const std::string& bytes) {
    builder_.AddHloModule(7, name, bytes);
    return Event("op#program_id=7#", 1, 2);
  }
  void Close() { builder_.Close(); }

 private:
  trace::BatchBuilder builder_;
};

class Publishing : public testing::Test {
 protected:
  void Run(std::uint32_t world_size) {
    wire::WindowInfo info;
    info.set_world_size(world_size);
    info.set_reference_host("a");
    info.mutable_steps()->set_first(1);
    info.mutable_steps()->set_last(1);
    Must(journal_.Append(info));
    trace::Progress progress;
    runs_ = Must(Publish(request_, progress)).runs;
    run_ = runs_.at(0);
  }

  std::vector<FileEvent> EventsOf(const std::string& host) {
    EXPECT_TRUE(space_.ParseFromString(
        Must(ReadFile(run_.path / (host + ".xplane.pb"), 1 << 28))));
    const xspace::Plane& plane = *space_.planes().rbegin();
    std::vector<FileEvent> events;
    for (const xspace::Line& line : plane.lines()) {
      if (line.name().starts_with("counters_derived:")) continue;
      for (const xspace::Event& event : line.events()) {
        events.push_back({line.name(),
                          plane.event_metadata().at(event.metadata_id()).name(),
                          event.offset_ps() / 1000,
                          (event.offset_ps() + event.duration_ps()) / 1000});
        for (const xspace::Stat& stat : event.stats()) {
          events.back()
              .stats[plane.stat_metadata().at(stat.metadata_id()).name()] =
              ValueOf(plane, stat);
        }
      }
    }
    return events;
  }

  TemporaryFolder logs_;
  trace::WindowJournal journal_{logs_.path() / "window"};
  PublishRequest request_{journal_.folder(), logs_.path()};
  std::vector<PublishedRun> runs_;
  PublishedRun run_;
  xspace::Space space_;
};

TEST_F(Publishing, EveryEventComesBackOverSeveralBatchesAndSpills) {
  constexpr int kEvents = 150'000;
  const auto stats_of = [](std::int64_t i) {
    return std::map<std::string, std::string>{
        {"i", absl::StrCat(i % 2 == 0 ? i : -i)},
        {"u", absl::StrCat(UINT64_MAX - i, "u")},
        {"d", absl::StrCat(i % 9, ".5d")},
        {"t", absl::StrCat("text", i % 5)}};
  };
  Rank rank(journal_, "a", 0);
  rank.Step(1, 0, std::int64_t{10} * kEvents);
  for (std::int64_t i = kEvents - 1; i >= 0; --i) {
    rank.Event(absl::StrCat("op", i % 7, "#i=", i % 2 == 0 ? i : -i,
                            ",u=", UINT64_MAX - i, ",d=", i % 9, ".5,t=text",
                            i % 5, "#"),
               10 * i, 10 * i + i % 10);
  }
  rank.Close();
  request_.limits.sort_memory_bytes = 1 << 20;
  Run(1);
  const std::vector<FileEvent> events = EventsOf("a");
  ASSERT_EQ(events.size(), kEvents + 1);
  EXPECT_EQ(run_.summary.ranks(0).events(), events.size());
  EXPECT_TRUE(run_.summary.complete());
  for (std::int64_t i = 0; i < kEvents; ++i) {
    const FileEvent& event = events[i + 1];
    ASSERT_EQ(event.name, absl::StrCat("op", i % 7));
    ASSERT_EQ(event.start_ns - events[0].start_ns, 10 * i);
    ASSERT_EQ(event.end_ns - event.start_ns, i % 10);
    ASSERT_EQ(event.stats, stats_of(i));
  }
}

TEST_F(Publishing, RanksHaveNoRootAndShareNoLinkOrAllocator) {
  for (const std::uint32_t number : {0, 1}) {
    Rank(journal_, "a", number)
        .Step(1, 0, 100)
        .Event("run#_p=1,_r=1,allocator_name=cpu#", 10, 20)
        .Event("work#_c=1#", 30, 40)
        .Close();
  }
  Run(2);
  const std::vector<FileEvent> events = EventsOf("a");
  ASSERT_EQ(events.size(), 6);
  const auto is_root = [](const auto& event) {
    return event.stats.contains("_r");
  };
  EXPECT_EQ(std::count_if(events.begin(), events.end(), is_root), 0);
  EXPECT_EQ(events[0].stats.at("step_name"), "train 1");
  EXPECT_EQ(events[3].stats.at("step_name"), "train 1");
  EXPECT_EQ(events[1].stats.at("_p"), events[2].stats.at("_c"));
  EXPECT_NE(events[1].stats.at("_p"), events[4].stats.at("_p"));
  EXPECT_EQ(events[4].stats.at("allocator_name"), "rank 1 cpu");
}

TEST_F(Publishing, NothingThatAScriptRecordsCanBreakTheSteps) {
  Rank(journal_, "a", 0)
      .Step(1, 0, 100)
      .Event("WhileOp-EvalCond#iter_num=3#", 10, 20)
      .Event("bad \xFF#group_id=1,step_num=2,key=group_id#", 30, 40)
      .Event("epoch", 50, 150)
      .Close();
  Run(1);
  const std::vector<FileEvent> events = EventsOf("a");
  ASSERT_EQ(events.size(), 4);
  EXPECT_EQ(events[1].name, "WhileOp-EvalCond_");
  EXPECT_EQ(events[1].stats.at("iter_num"), "0");
  EXPECT_EQ(events[1].stats.at("loop_iteration"), "3");
  EXPECT_EQ(events[2].name, "bad �");
  EXPECT_EQ(events[2].stats.at("script_step_num"), "2");
  EXPECT_EQ(events[2].stats.at("key"), "group_id");
  EXPECT_EQ(events[3].line, "rank 0 python (across steps)");
  for (const auto& [id, metadata] : space_.planes().rbegin()->stat_metadata()) {
    EXPECT_NE(metadata.name(), "group_id");
  }
}

TEST_F(Publishing, HostsShareOneOriginByMeasuredOrElseWallClocks) {
  // By the raw clocks, b's step starts 300 ns before a's.
  Rank(journal_, "a", 0, 5000).Step(1, 0, 100).Close();
  Rank(journal_, "b", 1, 9000).Step(1, 0, 100).Close();
  Rank(journal_, "c", 2, 777).Step(1, 50, 100).Close();
  wire::ClockSample sample;
  sample.set_host("b");
  sample.set_peer("a");
  sample.set_raw_ns(9000);
  sample.set_raw_offset_ns(4300);
  sample.set_wall_offset_ns(300);
  Must(journal_.Append(sample));
  Run(3);
  const std::int64_t a_ns = EventsOf("a")[0].start_ns;
  EXPECT_EQ(EventsOf("b")[0].start_ns, a_ns - 300);
  EXPECT_EQ(EventsOf("c")[0].start_ns, a_ns + 50);
  EXPECT_EQ(run_.summary.time_origin_unix_ns() + a_ns, kEpochNs);
  EXPECT_EQ(run_.summary.hosts(2).clock().method(), "none");
  EXPECT_THAT(run_.summary.warnings(),
              ElementsAre(HasSubstr("c: the clock could not be measured")));
}

TEST_F(Publishing, AHostWithoutStepsIsNamedButGetsNoFile) {
  Rank(journal_, "a", 0).Step(1, 0, 100).Close();
  Rank(journal_, "../b", 1).Event("op", 0, 1).Close();
  Run(3);
  EXPECT_THAT(Must(ListDirectory(run_.path)),
              ElementsAre(run_.path / "a.xplane.pb", run_.path / "report.html",
                          run_.path / "summary.json"));
  EXPECT_EQ(run_.summary.ranks(1).lost_events(), 1);
  EventsOf("a");
  EXPECT_THAT(space_.warnings(),
              Contains(HasSubstr("ranks 1-2: no steps arrived")));
}

TEST_F(Publishing, EventsPastTheFileLimitAreCounted) {
  Rank rank(journal_, "a", 0);
  for (int i = 0; i < 1000; ++i) rank.Event("op", i, i);
  rank.Step(1, 0, 1000).Close();
  request_.limits.event_bytes = 1000;
  Run(1);
  const summary::Rank& counts = run_.summary.ranks(0);
  EXPECT_EQ(EventsOf("a").size(), counts.events());
  EXPECT_GT(counts.lost_by_cause().file_full(), 0);
  EXPECT_EQ(counts.events() + counts.lost_events(), 1001);
}

TEST_F(Publishing, ADamagedBatchIsCountedAndItsStepsSurvive) {
  Rank(journal_, "a", 0)
      .Step(1, 0, 9)
      .Event("x", 1, 2)
      .Event("y", 3, 4)
      .Close();
  const Path path = journal_.folder() / "a.host.journal";
  std::string bytes = Must(ReadFile(path, 1000));
  bytes.back() ^= 1;
  Must(WriteFileAtomically(path, bytes));
  Run(1);
  EXPECT_EQ(EventsOf("a").size(), 1);
  EXPECT_EQ(run_.summary.ranks(0).lost_by_cause().journal(), 2);
}

TEST_F(Publishing, RanksShareAProgramUnlessItsIdMeansAnother) {
  const std::string large(3 << 20, 'x');
  Rank(journal_, "a", 0).Step(1, 0, 9).Program("train(7)", large).Close();
  Rank(journal_, "a", 1).Step(1, 0, 9).Program("train(7)", large).Close();
  Rank(journal_, "a", 2).Step(1, 0, 9).Program("other(7)", "y").Close();
  Run(3);
  const std::vector<FileEvent> events = EventsOf("a");
  const auto& programs = space_.planes(1).event_metadata();
  const auto bytes_of = [&](int rank) {
    return programs
        .at(std::stoll(events.at(2 * rank + 1).stats.at("program_id")))
        .stats(0)
        .bytes_value();
  };
  EXPECT_EQ(programs.size(), 2);
  EXPECT_TRUE(bytes_of(0) == large && bytes_of(1) == large);
  EXPECT_EQ(bytes_of(2), "y");
}

TEST_F(Publishing, AJournalThatIsAbsorbedLosesNothing) {
  trace::WindowJournal other(logs_.path() / "other");
  Rank(journal_, "a", 0).Step(1, 0, 9).Close();
  Rank(other, "a", 1).Step(1, 0, 9).Event("op", 1, 2).Close();
  Must(journal_.Absorb(std::move(other)));
  Run(2);
  EXPECT_EQ(EventsOf("a").size(), 3);
  EXPECT_FALSE(std::filesystem::exists(logs_.path() / "other"));
}

TEST_F(Publishing, TheMergedDigestsSayWhatTheFilesSay) {
  constexpr std::int64_t kUs = 1000;
  for (const std::uint32_t number : {0, 1, 2}) {
    Rank rank(journal_, number < 2 ? "a" : "b", number);
    for (std::int64_t step = 1; step <= 6; ++step) {
      const std::int64_t start = step * 1000 * kUs;
      const std::int64_t arrival = start + (number < 2 ? 200 : 500) * kUs;
      rank.Step(step, start, start + 1000 * kUs)
          .Event("net/a/MatMul:MatMul", start, arrival)
          .Event("sum:CollectiveReduceV2", arrival, start + 900 * kUs)
          .Event("MemoryAllocation#allocator_name=cpu,bytes_allocated=5#",
                 start, start);
    }
    rank.Close();
  }
  Run(3);

  ASSERT_THAT(
      run_.summary.findings(),
      Contains(testing::Property(&summary::Finding::kind, "straggler")));
  const analysis::Run again = analysis::Analyse(
      analysis::HostFiles(run_.path, {}), run_.summary, [](std::uint64_t) {});
  EXPECT_EQ(analysis::ToJson(again.summary), analysis::ToJson(run_.summary));
  EXPECT_EQ(Must(ListDirectory(run_.path)).size(), 4);
}

TEST_F(Publishing, ARunIsNeverReplaced) {
  Rank(journal_, "a", 0).Step(1, 0, 9).Close();
  Run(1);
  const Path first = run_.path;
  RemoveTree(journal_.folder() / "ready");
  Run(1);
  EXPECT_EQ(run_.path.string(), first.string() + "_2");
}

TEST_F(Publishing, ABatchThatWasStoredTwiceCountsOnce) {
  trace::BatchBuilder builder([&](wire::Batch batch, const auto& payload) {
    batch.set_sequence(7);
    Must(journal_.Append("a", batch, payload));
    Must(trace::WindowJournal(journal_.folder()).Append("a", batch, payload));
  });
  builder.AddClockPair({kEpochNs, 0, 0});
  builder.AddStep({1, 1, kEpochNs, kEpochNs + 9});
  builder.AddEvent(1, kEpochNs, kEpochNs + 1, {"op"});
  builder.Close();
  Run(1);
  EXPECT_EQ(EventsOf("a").size(), 2);
}

TEST_F(Publishing, PublishingThatWasCutOffGoesOnWithoutRepeats) {
  Rank rank(journal_, "a", 0);
  for (std::int64_t step = 1; step <= 3; ++step)
    rank.Step(step, 10 * step, 10 * step + 9);
  rank.Close();
  request_.max_file_bytes = 1;
  Run(1);
  ASSERT_EQ(runs_.size(), 3);
  const Path last = runs_[2].path;
  Must(Rename(last, journal_.folder() / "ready" / last.filename()));
  Run(1);
  EXPECT_EQ(run_.path, last);
  EXPECT_EQ(Must(ListDirectory(last.parent_path())).size(), 3);
}

// Kernels run up to 30 steps after their launch, and their records come in any
// order.
TEST_F(Publishing, ASplitWindowHasEachKernelOnceWithItsLaunch) {
  constexpr std::uint32_t kLaunches = 6000;
  Dice dice;
  trace::BatchBuilder builder(
      [&](const wire::Batch& batch, const auto& payload) {
        Must(journal_.Append("a", batch, payload));
      });
  std::multimap<std::int64_t, std::uint32_t> running;
  std::uint64_t unmeasured = 0;
  const auto with_id = [](std::uint32_t id) {
    return trace::Annotation{
        "k", {{"correlation_id", wire::EventType::Stat::UINT64, "", id}}};
  };
  for (std::uint32_t id = 1; id <= kLaunches || !running.empty(); ++id) {
    const std::int64_t now_ns = kEpochNs + std::int64_t{100} * id;
    if (id % 37 == 1) builder.AddClockPair({now_ns, now_ns - kEpochNs, 0});
    if (id <= kLaunches) {
      builder.AddEvent(1, now_ns, now_ns + 5, with_id(id),
                       {EventKind::kGpuCall});
      running.emplace(now_ns + dice.Between(10, 150'000), id);
      if (id % 50 == 0)
        builder.AddStep({id / 50, 1, now_ns - 4950, now_ns + 50, 1, 1});
    }
    for (; !running.empty() && running.begin()->first < now_ns;
         running.erase(running.begin())) {
      const auto [start_ns, launch] = *running.begin();
      if (launch % 100 == 0) {
        builder.AddUnmeasured(launch);
        ++unmeasured;
      } else {
        builder.AddGpuWork({start_ns, start_ns + 1}, with_id(launch),
                           EventKind::kKernel);
      }
    }
    if (dice.Between(0, 60) == 0) builder.Flush();
  }
  builder.Close();
  request_.max_file_bytes = 60'000;
  Run(1);
  ASSERT_GT(runs_.size(), 5);
  std::uint64_t lost = 0;
  for (const PublishedRun& run : runs_) {
    const summary::Rank& rank = run.summary.ranks(0);
    EXPECT_LE(std::filesystem::file_size(run.path / "a.xplane.pb"), 60'000);
    EXPECT_EQ(rank.gpu().calls(), 50 * rank.steps());
    EXPECT_EQ(rank.gpu().kernels() + rank.lost_events(), 50 * rank.steps());
    EXPECT_EQ(rank.gpu().kernels_without_step(), 0);
    lost += rank.lost_events();
  }
  EXPECT_EQ(lost, unmeasured);
}

TEST(RanksText, JoinsNeighbours) {
  EXPECT_EQ(RanksText({3}), "rank 3");
  EXPECT_EQ(RanksText({0, 1, 2, 7, 9, 10}), "ranks 0-2, 7, 9-10");
}

}  // namespace
}  // namespace tfprof::aggregator::publisher_test
