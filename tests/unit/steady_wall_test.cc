#include "trace/read/records/steady_wall.h"

#include <gtest/gtest.h>

#include "tests/unit/test_support.h"

namespace tfprof::agent::steady_wall_test {
namespace {

constexpr std::int64_t kMs = 1'000'000;
constexpr std::int64_t kEpochNs = 1'700'000'000'000'000'000;

// The clock is watched every 10 ms, and stamps are read up to 50 ms late.
TEST(SteadyWall, StampsKeepTheirTrueTimeAcrossJumpsEitherWay) {
  Dice dice;
  trace::SteadyWall wall;
  std::vector<std::int64_t> stamps;
  std::int64_t shift_ns = 0;
  for (std::int64_t ms = 0; ms < 40'000; ++ms) {
    if (ms % 2000 == 1003) {
      const std::int64_t jump_ns =
          dice.Between(128, 1'900) * kMs * (ms % 3 == 0 ? 1000 : 1);
      shift_ns += dice.Between(0, 1) == 0 ? jump_ns : -jump_ns;
    }
    stamps.push_back(kEpochNs + ms * kMs + shift_ns);
    if (ms % 10 != 0) continue;
    EXPECT_EQ(wall.Observe({stamps.back(), ms * kMs, 20}).has_value(),
              ms % 2000 == 1010);
    const std::int64_t end_ms =
        std::max<std::int64_t>(ms - dice.Between(0, 50), 0);
    const std::int64_t start_ms =
        std::max<std::int64_t>(end_ms - dice.Between(0, 100), 0);
    const std::int64_t end_ns = wall.Convert(stamps[end_ms]);
    ASSERT_EQ(end_ns, kEpochNs + end_ms * kMs);
    ASSERT_EQ(wall.Convert(stamps[start_ms], end_ns),
              kEpochNs + start_ms * kMs);
  }
  wall.Rebase();
  EXPECT_EQ(wall.Convert(stamps[39'990]), stamps[39'990]);
}

TEST(SteadyWall, AClockThatIsSlewedHasNotJumped) {
  trace::SteadyWall wall;
  wall.Observe({kEpochNs, 0, 0});
  EXPECT_FALSE(wall.Observe({kEpochNs + 1083 * kMs, 1000 * kMs, 0}));
}

}  // namespace
}  // namespace tfprof::agent::steady_wall_test
