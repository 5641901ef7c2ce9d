// What the lead aggregator decides besides windows: who may leave, who takes
// over, when a spool is given up, and when the output's cap ends the capture.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <vector>

#include "absl/strings/str_cat.h"
#include "aggregator/ingest/spool_reader.h"
#include "aggregator/listener/agent_socket.h"
#include "aggregator/server/departures.h"
#include "tests/unit/test_support.h"

namespace tfprof::aggregator::server_test {
namespace {

using std::chrono::seconds;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Handover = Departures::Handover;

// Task 1 is on host "b", and the others are on the reference host.
class ThreeTasks : public testing::Test {
 protected:
  ThreeTasks() {
    for (const std::uint32_t task : {0, 1, 2}) {
      wire::Hello hello;
      hello.set_task(task);
      hello.set_identity(absl::StrCat(task));
      hello.set_host(task == 1 ? "b" : "a");
      store_.Join(hello, seconds(0));
    }
  }

  static wire::JobSettings Settings() {
    wire::JobSettings settings;
    settings.set_task_count(3);
    settings.set_reference_host("a");
    settings.set_timeout_ms(60'000);
    settings.set_max_output_bytes(1000);
    return settings;
  }

  void OpenAWindow() {
    Must(
        parts_.windows.Store(store_.OpenWindow(1, 0, seconds(0)), "b", {}, ""));
  }

  void WriteContact() {
    wire::Contact contact;
    contact.add_endpoints("unused");
    Must(store_.directory().WriteContact(contact.SerializeAsString()));
  }

  Handover TryHandoverAt(Millis now) {
    departures_.PrepareHandoverIfDue(now);
    return departures_.HandOver(now);
  }

  const TemporaryFolder logs_;
  Aggregation parts_{Must(JobDirectory::Create({logs_.path() / "logs", "job"})),
                     Settings()};
  JobStore& store_ = parts_.store;
  std::vector<Connection> connections_ = std::vector<Connection>(3);
  const File lock_{UniqueFd(), "unused"};
  const Watchdog watchdog_{parts_, lock_, -1, false};
  Departures departures_{parts_, connections_, watchdog_};
};

TEST_F(ThreeTasks, AnAgentLeavesAfterItsCommandUnlessItsClockIsWanted) {
  connections_[1].keeps_clock = true;
  EXPECT_FALSE(departures_.AllowsLeaving(1, false, seconds(1)));
  for (const std::uint32_t task : {0, 1})
    store_.GiveUpOn(task, false, seconds(1));
  EXPECT_TRUE(departures_.AllowsLeaving(1, false, seconds(2)));
  EXPECT_FALSE(departures_.AllowsLeaving(1, true, seconds(2)));
  EXPECT_TRUE(departures_.AllowsLeaving(1, true, seconds(62)));
  EXPECT_FALSE(departures_.AllowsLeaving(0, false, seconds(62)));
}

TEST_F(ThreeTasks, AFailedTaskStaysAWhileForAWindowThatIsUnpublished) {
  store_.GiveUpOn(2, true, seconds(1));
  EXPECT_TRUE(departures_.AllowsLeaving(2, true, seconds(1)));
  OpenAWindow();
  EXPECT_FALSE(departures_.AllowsLeaving(2, true, seconds(2)));
  EXPECT_TRUE(departures_.AllowsLeaving(2, true, seconds(11)));
}

TEST_F(ThreeTasks, TheHeirIsOnTheReferenceHostIfItCanBe) {
  WriteContact();
  EXPECT_EQ(TryHandoverAt(seconds(1)), Handover::kNotNow);
  store_.GiveUpOn(0, false, seconds(1));
  EXPECT_EQ(TryHandoverAt(seconds(2)), Handover::kNotNow);
  EXPECT_EQ(TryHandoverAt(seconds(6)), Handover::kDone);
  EXPECT_EQ(ContactIn(store_.directory()).heir(), 2);
}

TEST_F(ThreeTasks, AfterAFailureTheOpenWindowIsPublishedBeforeTheHandover) {
  WriteContact();
  OpenAWindow();
  store_.GiveUpOn(0, true, seconds(1));
  EXPECT_EQ(TryHandoverAt(seconds(6)), Handover::kNotNow);
  EXPECT_TRUE(parts_.windows.awaiting_clocks());
  while (parts_.windows.has_unpublished())
    parts_.windows.Poll([](Millis) { return true; });
  EXPECT_EQ(TryHandoverAt(seconds(6)), Handover::kDone);
}

TEST_F(ThreeTasks, AHandoverFailsWithoutTheContactFile) {
  store_.GiveUpOn(0, false, seconds(1));
  EXPECT_EQ(TryHandoverAt(seconds(6)), Handover::kFailed);
  EXPECT_THAT(store_.notices(), ElementsAre(HasSubstr("capture ends with")));
}

TEST_F(ThreeTasks, ASpoolThatCannotBeReadIsSkippedAfterTheTimeout) {
  SpoolReader spools(parts_);
  wire::AgentMessage heartbeat;
  heartbeat.set_spooled(7);
  heartbeat.mutable_task_exit();
  spools.Hear(1, heartbeat, seconds(1));
  spools.Poll(seconds(30));
  EXPECT_THAT(store_.notices(), IsEmpty());
  spools.Poll(seconds(62));
  EXPECT_EQ(store_.agents()[1].acknowledged, 7);
  EXPECT_THAT(store_.notices(), ElementsAre(HasSubstr("what b left")));
  EXPECT_FALSE(store_.job().finished(1));
  spools.Hear(1, heartbeat, seconds(63));
  EXPECT_TRUE(store_.job().finished(1));
}

TEST_F(ThreeTasks, AnExitThatAnEarlierAggregatorHasSkippedStillCounts) {
  SpoolReader spools(parts_);
  wire::AgentMessage heartbeat;
  heartbeat.set_spooled(7);
  heartbeat.set_acknowledged(7);
  heartbeat.mutable_task_exit()->set_command_failed(true);
  ASSERT_TRUE(parts_.ingest.Receive("1", heartbeat, "", seconds(1)));
  spools.Hear(1, heartbeat, seconds(1));
  EXPECT_TRUE(store_.job().finished(1));
  EXPECT_TRUE(store_.job().failed(1));
}

TEST_F(ThreeTasks, UnpublishedRunsCountTowardsTheCap) {
  OutputBudget budget(store_);
  budget.AddPublished(600);
  EXPECT_EQ(budget.BytesUnderCap(), 400);
  budget.CheckCap(399);
  EXPECT_FALSE(budget.is_at_cap());
  budget.CheckCap(400);
  EXPECT_TRUE(budget.is_at_cap());
  EXPECT_THAT(store_.notices(), ElementsAre(HasSubstr("`max_output`")));
}

}  // namespace
}  // namespace tfprof::aggregator::server_test
