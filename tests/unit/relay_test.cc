#include "aggregator/relay/relay.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>
#include <optional>

#include "launch/placement/relay_roles.h"
#include "tests/unit/ingest_support.h"

namespace tfprof::aggregator::relay_test {
namespace {

using ::testing::ElementsAre;

// For each task: "" for the lead, "2" to use that relay, and "+2" to start it.
std::vector<std::string> Roles(std::uint32_t nodes, std::uint32_t per_node,
                               std::uint32_t aggregators,
                               std::uint64_t max_open_files = 1 << 20) {
  std::vector<std::string> all;
  for (std::uint32_t task = 0; task < nodes * per_node; ++task) {
    const RelayRoles roles = FindRelayRoles({.task = task,
                                             .local_task = task % per_node,
                                             .world_size = nodes * per_node,
                                             .single_host = nodes == 1,
                                             .node_index = task / per_node,
                                             .node_count = nodes},
                                            aggregators, max_open_files);
    all.push_back(roles.starts != 0 ? absl::StrCat("+", roles.starts)
                  : roles.uses != 0 ? absl::StrCat(roles.uses)
                                    : "");
  }
  return all;
}

TEST(Relays, ShareOutWholeNodes) {
  EXPECT_THAT(Roles(4, 2, 2), ElementsAre("", "", "", "", "+1", "1", "1", "1"));
  EXPECT_THAT(Roles(3, 1, 99), ElementsAre("", "+1", "+2"));
  EXPECT_THAT(Roles(1, 2, 2), ElementsAre("", ""));
}

TEST(Relays, GrowWithTheJobAndWithALowLimitOnFiles) {
  EXPECT_EQ(Roles(256, 4, 0).back(), "");
  EXPECT_EQ(Roles(4096, 4, 0).back(), "15");
  EXPECT_EQ(Roles(256, 4, 0, 1024).back(), "3");
}

TEST(Relay, NothingIsLostOrDoubledWhateverIsDroppedOrKilled) {
  const std::vector<Sent> sent = MessagesOfAnAgent();
  Dice dice;
  std::uint64_t stubs = 0;
  for (int round = 0; round < 12; ++round) {
    const TemporaryFolder logs;
    const JobDirectory directory =
        Must(JobDirectory::Create({logs.path() / "logs", "job"}));
    std::unique_ptr<Aggregation> parts = StartJobOfOneTask(directory);
    parts->ingest.Receive("agent", sent[0].message, "", Millis(0));
    std::deque<Sent> to_lead;
    std::optional<Relay> relay;
    std::uint64_t acknowledged = 0;
    for (Millis now(0); acknowledged + 1 < sent.size(); now += Millis(600)) {
      if (!relay || dice.Between(0, 9) == 0) {
        relay.emplace(directory.path(), 1,
                      [&](const auto& message, auto payload) {
                        if (dice.Between(0, 5) != 0)
                          to_lead.push_back({message, std::string(payload)});
                      });
      }
      // That stands for the agent's spool.
      const bool is_direct = dice.Between(0, 7) == 0;
      for (std::size_t i = acknowledged + 1;
           i < std::min<std::size_t>(acknowledged + 4, sent.size()); ++i) {
        is_direct
            ? to_lead.push_back(sent[i])
            : relay->FromAgent("agent", sent[i].message, sent[i].payload, now);
      }
      for (; !to_lead.empty(); to_lead.pop_front()) {
        stubs += to_lead.front().message.stored_in() != 0 ? 1 : 0;
        const auto receipt =
            parts->ingest.Receive("agent", to_lead.front().message,
                                  to_lead.front().payload, Millis(0));
        if (receipt->route) relay->FromLead("agent", *receipt->route, now);
        if (dice.Between(0, 3) != 0)
          acknowledged = parts->store.agents()[0].acknowledged;
      }
      Settle(*parts);
    }
    ASSERT_THAT(EventsOfEachRun(directory.logdir()), ElementsAre(8, 16))
        << round;
  }
  EXPECT_GT(stubs, 100);
}

TEST(Relay, ABatchThatComesAfterItsWindowWasGivenUpIsInOneRunOnly) {
  const std::vector<Sent> sent = MessagesOfAnAgent();
  const TemporaryFolder logs;
  const JobDirectory directory =
      Must(JobDirectory::Create({logs.path() / "logs", "job"}));
  const std::unique_ptr<Aggregation> parts = StartJobOfOneTask(directory);
  Millis now(0);
  std::optional<wire::Route> next_route;
  Relay relay(directory.path(), 1, [&](const auto& message, auto payload) {
    if (auto route =
            parts->ingest.Receive("agent", message, payload, now)->route)
      next_route = std::move(route);
  });
  const auto send = [&](std::size_t i) {
    relay.FromAgent("agent", sent[i].message, sent[i].payload, now);
    if (const auto route = std::exchange(next_route, std::nullopt))
      relay.FromLead("agent", *route, now);
  };
  for (const std::size_t i : {0, 1, 2}) send(i);
  parts->windows.CompleteDue(now += Millis(5000));
  for (const std::size_t i : {3, 3, 4, 5}) send(i);
  Settle(*parts);
  EXPECT_THAT(EventsOfEachRun(directory.logdir()), ElementsAre(4, 4));
}

}  // namespace
}  // namespace tfprof::aggregator::relay_test
