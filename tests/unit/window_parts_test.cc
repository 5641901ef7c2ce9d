// A window in parts, and its hosts shared out among aggregators.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "aggregator/publish/ordered_host.h"
#include "aggregator/publish/publisher.h"
#include "analysis/summary/summary_json.h"
#include "proto/xspace.pb.h"
#include "tests/unit/test_support.h"
#include "trace/read/records/batch_builder.h"

namespace tfprof::aggregator::window_parts_test {
namespace {

class WindowParts : public testing::Test {
 protected:
  static constexpr std::int64_t kStartNs = 1'700'000'000'000'000'000;

  void Describe(std::uint32_t ranks) {
    info_.set_world_size(ranks);
    info_.set_reference_host("host0");
    info_.mutable_steps();
    Must(journal_.Append(info_));
  }

  // Every third step ends late, which the batch after its mark may be the first
  // to tell.
  void Record(std::uint32_t rank, std::uint64_t steps, std::uint64_t stride) {
    trace::BatchBuilder builder([&](wire::Batch batch, const auto& payload) {
      batch.set_rank(rank);
      Must(journal_.Append(absl::StrCat("host", rank), batch, payload));
    });
    builder.AddClockPair({kStartNs, 0, 0});
    for (std::uint64_t i = 0; i < steps; ++i) {
      const auto start_ns =
          static_cast<std::int64_t>(kStartNs + 100 * i - rank);
      builder.AddEvent(1, start_ns + 10, start_ns + 20, {"op"});
      builder.AddStep({1 + i * stride, stride, start_ns, start_ns + 100, 1, 1});
      if (dice_.Between(0, 3) == 0) builder.Flush();
      if (i % 3 == 0) builder.AddStepEnd({1 + i * stride, start_ns + 130});
    }
    builder.Close();
  }

  std::vector<PublishedRun> Published() {
    RemoveTree(journal_.folder() / "ready");
    trace::Progress progress;
    return Must(Publish(request_, progress)).runs;
  }

  Dice dice_;
  TemporaryFolder logs_;
  trace::WindowJournal journal_{logs_.path() / "window-1"};
  wire::WindowInfo info_;
  PublishRequest request_{journal_.folder(), logs_.path()};
};

TEST_F(WindowParts, EachPartHasTheWholeWindowsStepsAndMeetsTheNext) {
  constexpr std::uint64_t kSteps = 200;
  Record(0, kSteps, 1);
  const std::vector<Path> journals = {journal_.folder() / "host0.host.journal"};
  const auto catalog = Must(trace::HostCatalog::Read(journals, {}));
  const auto all = Must(catalog.IndexOf({})).ranks.at(0).steps;
  ASSERT_EQ(all.size(), kSteps);
  EXPECT_EQ(all[3].end_ns, kStartNs + 430);
  EXPECT_EQ(all[4].start_ns, kStartNs + 430);
  std::int64_t until_ns = INT64_MIN;
  for (std::uint64_t first = 1, last = 0; first <= kSteps; first = last + 1) {
    last = std::min<std::uint64_t>(first + dice_.Between(0, 5), kSteps);
    const trace::RankIndex part =
        Must(catalog.IndexOf({first, last})).ranks.at(0);
    ASSERT_EQ(part.steps.size(), last - first + 1);
    for (const ring::StepBody& step : part.steps) {
      ASSERT_EQ(step.start_ns, all[step.first - 1].start_ns);
      ASSERT_EQ(step.end_ns, all[step.first - 1].end_ns);
    }
    ASSERT_EQ(part.from_ns, std::exchange(until_ns, part.until_ns));
    ASSERT_EQ(
        Must(catalog.OpeningOf({first, last})).ranks.at(0).earliest_wall_ns,
        part.earliest_wall_ns);
  }
  EXPECT_EQ(until_ns, INT64_MAX);
}

TEST_F(WindowParts, ARunStartsAtItsFirstStepIfNoBatchStatesAStart) {
  Describe(1);
  trace::BatchBuilder builder([&](wire::Batch batch, const auto& payload) {
    batch.clear_earliest_ns();
    Must(journal_.Append("host0", batch, payload));
  });
  builder.AddClockPair({kStartNs, 0, 0});
  builder.AddStep({1, 1, kStartNs + 5000, kStartNs + 2'005'000, 1, 1});
  builder.Close();
  const std::vector<PublishedRun> runs = Published();
  ASSERT_EQ(runs.size(), 1);
  EXPECT_NEAR(runs[0].summary.analysis().step_seconds(), 0.002, 1e-6);
}

TEST(RunOrigin, IsZeroWithoutEvents) {
  EXPECT_EQ(trace::RunOrigin().raw_ns(), 0);
}

TEST_F(WindowParts, NoRunHasMoreThanTheMostSteps) {
  Describe(1);
  Record(0, 25, 70);
  request_.max_steps = 10;
  std::vector<std::uint64_t> last_steps;
  std::uint64_t events = 0;
  for (const PublishedRun& run : Published()) {
    last_steps.push_back(run.summary.steps().last());
    events += run.summary.ranks(0).events();
  }
  EXPECT_THAT(last_steps, testing::ElementsAre(700, 1400, 1750));
  EXPECT_EQ(events, 50);
}

TEST_F(WindowParts, RelaysGiveTheRunsThatTheLeadWouldWrite) {
  constexpr std::uint32_t kHosts = 6;
  Describe(kHosts);
  for (std::uint32_t rank = 0; rank < kHosts; ++rank) Record(rank, 12, 1);
  request_.max_steps = 7;
  const std::vector<PublishedRun> own = Published();

  HostOrders orders;
  orders.SetRelayCount(HostOrders::kEnoughRelays);
  request_.host_orders = &orders;
  int filled = 0;
  std::jthread relay([&](const std::stop_token& token) {
    OrderFiller filler(logs_.path(), 1);
    while (!token.stop_requested()) {
      std::optional<wire::HostOrder> order = orders.Take(1);
      std::this_thread::yield();
      if (!order) continue;
      // The lead must make up for a relay that cannot read a host.
      if (order->index() == 2) order->set_journals(0, "missing");
      const wire::HostResult result = filler.Fill(*order);
      filled += result.written().is_flushed() ? 1 : 0;
      orders.Deliver(result);
    }
  });
  const std::vector<PublishedRun> shared = Published();
  relay = {};

  EXPECT_GT(filled, 0);
  ASSERT_EQ(own.size(), 2);
  ASSERT_EQ(shared.size(), 2);
  const auto text_of = [](const Path& file) {
    xspace::Space space;
    EXPECT_TRUE(space.ParseFromString(Must(ReadFile(file, 1 << 20))));
    return space.DebugString();
  };
  for (const std::size_t part : {0, 1}) {
    EXPECT_EQ(analysis::ToJson(Must(analysis::ReadSummary(shared[part].path))),
              analysis::ToJson(own[part].summary));
    for (const summary::Host& host : own[part].summary.hosts()) {
      EXPECT_EQ(text_of(shared[part].path / host.file()),
                text_of(own[part].path / host.file()));
    }
  }
  EXPECT_FALSE(Exists(PartsFolder(journal_.folder())));
}

TEST(HostOrders, GoToTheirHomesAndAreNeverWaitedForLong) {
  HostOrders orders;
  orders.Post(7, {0, 1, 2, 2, 2},
              [](std::uint32_t) { return wire::HostOrder(); });
  EXPECT_EQ(orders.Take(1)->index(), 1);
  // A relay without hosts of its own helps the one that has most.
  EXPECT_EQ(orders.Take(1)->index(), 2);
  EXPECT_EQ(orders.Take(2)->index(), 3);
  wire::HostResult result;
  result.mutable_survey();
  result.set_round(7);
  result.set_index(3);
  orders.Deliver(result);
  orders.Deliver(result);
  result.set_round(6);
  result.set_index(1);
  orders.Deliver(result);
  std::vector<std::pair<std::uint32_t, bool>> given;
  while (const auto next = orders.Next([] {}))
    given.emplace_back(next->index(), next->has_survey());
  using testing::Pair;
  EXPECT_THAT(
      given, testing::ElementsAre(Pair(3, true), Pair(0, false), Pair(4, false),
                                  Pair(1, false), Pair(2, false)));
  EXPECT_FALSE(orders.Take(1));
}

TEST(StepNumbers, CountAsASetDoes) {
  Dice dice;
  trace::StepNumbers numbers;
  std::set<std::uint64_t> expected = {0, 63, 64, UINT64_MAX};
  for (int i = 0; i < 300; ++i) expected.insert(dice.Between(0, 1000));
  for (int repeat = 0; repeat < 2; ++repeat) {
    for (const std::uint64_t number : expected) numbers.Add(number);
  }
  ASSERT_EQ(numbers.size(), expected.size());
  for (const std::uint64_t from : {0, 1, 64, 127, 500}) {
    std::size_t count = 0;
    for (auto each = expected.lower_bound(from); each != expected.end(); ++each)
      ASSERT_EQ(numbers.After(from, count++), *each);
  }
}

}  // namespace
}  // namespace tfprof::aggregator::window_parts_test
