#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>
#include <string>
#include <utility>

#include "collector/core/session/window_schedule.h"
#include "collector/sources/traceme/traceme_source.h"
#include "tests/unit/ring_contents.h"
#include "tests/unit/test_support.h"

#ifdef TFPROF_SANITIZE
#include <sanitizer/lsan_interface.h>
#endif

namespace tfprof::collector::collector_test {
namespace {

// "+0" where window 0 opens and "-0" where it closes, each with the steps done.
std::string Changes(WindowSchedule schedule, std::uint64_t per_execution) {
  std::string changes;
  for (std::uint64_t done = 0; done < 40; done += per_execution) {
    while (const auto change = schedule.Advance(done, per_execution)) {
      changes +=
          change->kind == WindowSchedule::Change::Kind::kOpen ? '+' : '-';
      changes +=
          std::to_string(change->window) + "@" + std::to_string(done) + " ";
    }
  }
  return changes;
}

TEST(WindowSchedule, OpensAheadOfTheFirstStepAndClosesAfterTheLast) {
  EXPECT_EQ(Changes(WindowSchedule({{0, 1, 1}, {1, 2, 3}, {2, 10, 20}}), 1),
            "+0@0 -0@1 +1@1 -1@3 +2@9 -2@20 ");
}

TEST(WindowSchedule, WidensToWholeExecutionsAndGivesEachToOneWindow) {
  EXPECT_EQ(Changes(WindowSchedule({{0, 10, 10}, {1, 11, 11}, {2, 12, 13}}), 4),
            "+0@8 -0@12 +1@12 -1@12 +2@12 -2@16 ");
}

// Each step takes 10 ms. The script asks from one step's start to another's.
std::string ChangesWithRequest(WindowSchedule schedule, std::uint64_t first,
                               std::uint64_t end) {
  std::string changes;
  const auto note = [&](std::optional<WindowSchedule::Change> change,
                        std::uint64_t done) {
    if (change) {
      changes += "+&-"[static_cast<int>(change->kind)] +
                 std::to_string(change->window) + "@" + std::to_string(done) +
                 " ";
    }
    return change.has_value();
  };
  for (std::uint64_t done = 0; done < 40; ++done) {
    note(schedule.SetScriptRequest(done >= first && done < end), done);
    while (note(schedule.AdvanceTime(10 * done), done) ||
           note(schedule.Advance(done, 1), done)) {
    }
  }
  return changes;
}

TEST(WindowSchedule, WindowsThatOverlapJoinTheFirst) {
  const WindowSchedule schedule({{0, 10, 20}}, {{1, 150, 250}, {2, 300, 310}},
                                3);
  EXPECT_EQ(ChangesWithRequest(schedule, 0, 0),
            "+0@9 &1@15 -0@25 +2@30 -2@31 ");
  EXPECT_EQ(ChangesWithRequest(schedule, 2, 4),
            "+3@2 -3@4 +0@9 &1@15 -0@25 +2@30 -2@31 ");
  EXPECT_EQ(ChangesWithRequest(schedule, 5, 35),
            "+3@5 &0@9 &1@15 &2@30 -3@35 ");
}

TEST(WindowSchedule, PassesOverTimeThatIsUp) {
  WindowSchedule schedule({}, {{0, 10, 20}, {1, 30, 40}});
  EXPECT_THAT(
      schedule.AdvanceTime(35),
      testing::Optional(testing::Field(&WindowSchedule::Change::window, 1)));
}

// Plays TensorFlow's part in a race that a real one cannot be made to lose.
class ScriptedRecorder : public testing::Test {
 protected:
  void SetUp() override {
    takes.clear();
    recorded.clear();
  }

  static traceme::Events Take() {
    if (takes.empty()) return {};
    traceme::Events events = std::move(takes.front());
    takes.pop_front();
    return events;
  }

  // Drains twice while recording, and once after.
  void Run(bool take_keeps_unfinished) {
    traceme::TraceMeSource source(
        {[](int) { return true; }, Take,
         [](traceme::Event&& event) { recorded.push_back(std::move(event)); },
         Take, take_keeps_unfinished},
        2, 1);
    RingWriter writer(reader_.view());
    ASSERT_TRUE(source.Start(0));
    source.Drain(writer);
    source.Drain(writer);
    source.Stop();
    source.Drain(writer);
    reader_.Drain(read_);
  }

  // NOLINTNEXTLINE(bugprone-throwing-static-initialization)
  static inline std::deque<traceme::Events> takes;
  static inline std::vector<traceme::Event> recorded;
  agent::RingReader reader_ = Must(agent::RingReader::Create(1 << 20));
  RingContents read_;
};

TEST_F(ScriptedRecorder, AnEndSeenBeforeItsStartIsPairedInTheNextTake) {
  takes = {{{{5, "worker"}, {{"", -77, 200}}}},
           {{{9, "drainer"}, {{"all-reduce", 100, 200}}}}};
  Run(true);
  ASSERT_EQ(recorded.size(), 1);
  EXPECT_EQ(recorded[0].start_ns, -77);
  ASSERT_EQ(read_.events.size(), 1);
  EXPECT_EQ(read_.events[0].text, "all-reduce");
  EXPECT_EQ(read_.events[0].body.track, 5);
  EXPECT_EQ(reader_.view().losses(0).unpaired, 0);
}

TEST_F(ScriptedRecorder, AnEndThatStaysUnpairedIsCountedOnce) {
  takes = {{{{5, "worker"}, {{"", -77, 200}}}},
           {{{9, "drainer"}, {{"", -77, 200}}}}};
  Run(true);
  EXPECT_EQ(recorded.size(), 1);
  EXPECT_TRUE(read_.events.empty());
  EXPECT_EQ(reader_.view().losses(0).unpaired, 1);
}

TEST_F(ScriptedRecorder, WhereStartsAreForgottenAnEndIsCountedAtOnce) {
  takes = {{{{5, "worker"}, {{"", -77, 200}, {"op", 1, 2}}}}};
  Run(false);
  EXPECT_TRUE(recorded.empty());
  EXPECT_EQ(read_.events.size(), 1);
  EXPECT_EQ(reader_.view().losses(0).unpaired, 1);
}

TEST_F(ScriptedRecorder, TheSelfTestFailsUnlessItsEventComesBack) {
  traceme::Recorder recorder{[](int) { return true; }, Take,
                             [](traceme::Event&& event) {
                               takes.push_back({{{1, ""}, {event}}});
                             },
                             Take, true};
  EXPECT_TRUE(PassesSelfTest(recorder));
  recorder.record = [](traceme::Event&& event) {
    std::swap(event.start_ns, event.end_ns);
    takes.push_back({{{1, ""}, {event}}});
  };
#ifdef TFPROF_SANITIZE
  const __lsan::ScopedDisabler leaks_on_purpose;
#endif
  EXPECT_FALSE(PassesSelfTest(recorder));
  EXPECT_FALSE(traceme::FindRecorder("libc.so.6").has_value());
}

}  // namespace
}  // namespace tfprof::collector::collector_test
