#include "aggregator/clocks/clock_coordinator.h"

#include <gtest/gtest.h>

#include <chrono>
#include <map>
#include <string>
#include <utility>

namespace tfprof::aggregator::clock_coordinator_test {
namespace {

using std::chrono::seconds;

// Task N keeps the clock of host "N".
class FourHosts : public testing::Test {
 protected:
  FourHosts() {
    for (const std::uint32_t task : {1, 0, 2, 3}) {
      clocks_.AddHost(task, std::to_string(task), {});
    }
    clocks_.Poll(seconds(0), true, std::nullopt);
    EXPECT_EQ(orders_.at(0).start_mpi().hosts(0), "0");
    wire::ClockReport joined;
    joined.set_mpi_joined(true);
    for (std::uint32_t task = 0; task < 4; ++task) {
      clocks_.OnReport(task, joined, seconds(1));
    }
  }

  void Answer(int second, std::optional<Millis> needed_after = std::nullopt) {
    for (const auto& [task, order] : std::exchange(orders_, {})) {
      wire::ClockReport report;
      report.mutable_measured()->set_round(order.measure().round());
      report.mutable_measured()->mutable_sample();
      clocks_.OnReport(task, report, seconds(second));
    }
    clocks_.Poll(seconds(second), true, needed_after);
  }

  std::map<std::uint32_t, wire::ClockOrder> orders_;  // The latest.
  std::string notices_;
  ClockCoordinator clocks_{
      "0",
      true,
      seconds(60),
      {[this](auto task, const auto& order) { orders_[task] = order; },
       [](const auto&) {}, [this](const auto& text) { notices_ += text; }}};
};

TEST_F(FourHosts, AWindowNeedsARoundThatStartsAfterIt) {
  EXPECT_EQ(orders_.at(3).measure().peer(), "1");
  Answer(2);
  EXPECT_TRUE(orders_.empty());
  Answer(16);
  Answer(17, seconds(17));
  EXPECT_FALSE(clocks_.Covers(seconds(17)));
  Answer(18, seconds(17));
  EXPECT_TRUE(clocks_.Covers(seconds(17)));
  EXPECT_EQ(orders_.at(1).measure().method(), wire::MPI);
  EXPECT_EQ(notices_, "");
}

TEST_F(FourHosts, AHungRoundIsRepeatedOverZeroMq) {
  clocks_.Poll(seconds(22), true, std::nullopt);
  EXPECT_EQ(orders_.at(3).measure().method(), wire::ZMQ);
  EXPECT_NE(notices_.find("the clock program hung"), std::string::npos);
}

TEST_F(FourHosts, AHostWhoseParentLeftTurnsToTheReference) {
  Answer(2);
  clocks_.RemoveTask(1);
  clocks_.Poll(seconds(3), true, seconds(3));
  EXPECT_EQ(orders_.at(3).measure().peer(), "0");
  orders_.erase(1);
  Answer(4, seconds(3));
  EXPECT_TRUE(clocks_.Covers(seconds(3)));
}

TEST_F(FourHosts, ALateHostIsMeasuredOverZeroMq) {
  Answer(2);
  clocks_.AddHost(4, "4", {});
  clocks_.Poll(seconds(3), true, std::nullopt);
  EXPECT_EQ(orders_.at(4).measure().method(), wire::ZMQ);
  EXPECT_EQ(orders_.at(3).measure().method(), wire::MPI);
}

}  // namespace
}  // namespace tfprof::aggregator::clock_coordinator_test
