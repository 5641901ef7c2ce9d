#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>
#include <string>
#include <vector>

#include "node_agent/clock/offset_estimator.h"
#include "tests/unit/test_support.h"
#include "trace/link/clocks/clock_model.h"
#include "trace/link/clocks/time_map.h"

namespace tfprof::aggregator::clock_test {
namespace {

constexpr std::int64_t kSecond = 1'000'000'000;

TEST(OffsetEstimator, TheTruthIsWithinItsBoundHoweverUnevenTheWays) {
  constexpr std::int64_t kAhead = 1000 * kSecond;
  const auto offset = agent::EstimateOffset([](int) {
    const clock_protocol::Pong pong{RawNs() - kAhead, 0};
    for (const std::int64_t end = RawNs() + 20'000; RawNs() < end;) {
    }
    return std::optional(pong);
  });
  ASSERT_TRUE(offset.has_value());
  EXPECT_LE(std::abs(offset->raw_offset_ns - kAhead), offset->error_ns);
  EXPECT_FALSE(agent::EstimateOffset([](int) {
                 return std::optional<clock_protocol::Pong>();
               }).has_value());
}

TEST(ClockLink, InterpolatesPastAPoorSample) {
  const trace::ClockLink link({{0, 1000, 0, 10},
                               {kSecond, 900'000, 0, 1'000'000},
                               {2 * kSecond, 3000, 0, 30}});
  EXPECT_EQ(link.At(kSecond).raw_offset_ns, 2000);
  EXPECT_EQ(link.At(kSecond).error_ns, 21);
}

TEST(ClockLink, OneSampleSaysNothingAboutDrift) {
  EXPECT_EQ(trace::ClockLink({{0, 1000, 0, 10}}).At(kSecond).error_ns, 500'011);
}

// A host's raw clock, as a function of true time.
struct Crystal {
  std::int64_t At(std::int64_t true_ns) const {
    return start_ns + true_ns + true_ns * ppm / 1'000'000;
  }
  std::int64_t start_ns;
  std::int64_t ppm;
};

TEST(ClockModel, TheBoundHoldsInRandomTreesOfDriftingHosts) {
  Dice dice;
  for (int round = 0; round < 200; ++round) {
    std::vector<Crystal> hosts;
    std::vector<wire::ClockSample> samples;
    for (std::uint32_t host = 0; host < 20; ++host) {
      hosts.push_back(
          {dice.Between(0, 10'000'000 * kSecond), dice.Between(-200, 200)});
      for (auto left = dice.Between(1, 4); host > 0 && left > 0; --left) {
        const std::uint32_t peer = clock_protocol::ParentOf(host);
        const std::int64_t when = dice.Between(0, 60 * kSecond);
        const std::int64_t error = dice.Between(1000, 1'000'000);
        wire::ClockSample& sample = samples.emplace_back();
        sample.set_host(std::to_string(host));
        sample.set_peer(std::to_string(peer));
        sample.set_raw_ns(hosts[host].At(when));
        sample.set_error_ns(error);
        // Always at one end of its range, which is the worst case.
        sample.set_raw_offset_ns(hosts[host].At(when) - hosts[peer].At(when) +
                                 (error - 2) * (dice.Between(0, 1) * 2 - 1));
      }
    }
    const trace::ClockModel model("0", samples);
    const std::int64_t when = dice.Between(0, 60 * kSecond);
    for (std::size_t host = 0; host < hosts.size(); ++host) {
      const std::int64_t raw_ns = hosts[host].At(when);
      const clock_protocol::Offset offset =
          model.ClockOf(std::to_string(host), raw_ns).value().At(raw_ns);
      ASSERT_LE(std::abs(raw_ns - offset.raw_offset_ns - hosts[0].At(when)),
                offset.error_ns);
    }
    EXPECT_FALSE(model.ClockOf("unmeasured", 0).has_value());
  }
}

std::int64_t RawTime(const ClockPair& pair) { return pair.raw_ns; }

TEST(TimeMap, FollowsASlewedWallClock) {
  trace::TimeMap map({{1000, 0, 0}, {2000, 500, 0}, {3000, 2500, 0}}, RawTime);
  EXPECT_EQ(map.Convert(1500), 250);
  EXPECT_EQ(map.Convert(3100), 2600);
  EXPECT_EQ(map.Convert(2500), 1500);
  EXPECT_EQ(map.Convert(900), -100);
}

TEST(TimeMap, NeverRunsBackwardsEvenIfTheWallClockDoes) {
  Dice dice;
  std::vector<ClockPair> pairs = {{1'700'000'000 * kSecond, 0, 0}};
  for (int i = 0; i < 200; ++i) {
    pairs.push_back({pairs.back().wall_ns + dice.Between(-300, 1000),
                     pairs.back().raw_ns + dice.Between(0, 1000), 0});
  }
  trace::TimeMap map(pairs, RawTime);
  std::int64_t previous = map.Convert(INT64_MIN);
  for (std::int64_t wall_ns = pairs.front().wall_ns - 1000;
       wall_ns < pairs.back().wall_ns + 1000; ++wall_ns) {
    ASSERT_LE(std::exchange(previous, map.Convert(wall_ns)),
              map.Convert(wall_ns));
  }
  EXPECT_LE(previous, map.Convert(INT64_MAX));
}

}  // namespace
}  // namespace tfprof::aggregator::clock_test
