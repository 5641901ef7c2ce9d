#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <string>

#include "tests/unit/simulated_job.h"
#include "trace/model/gpu_counters.h"

namespace tfprof::analysis::throttling_test {
namespace {

using ::testing::HasSubstr;
using GpuState = std::map<std::string, double>;

// Rank 2 of four computes for 130 ms, and the others for 100. A GPU that does
// not compute has its full clock.
SimulatedJob::Options WithSlowGpu(const GpuState& slow, const GpuState& usual) {
  return {.uses_gpus = true,
          .program =
              [](int rank, int) {
                return Program{{Action::kCompute, rank == 2 ? 130.0 : 100.0},
                               {Action::kAllReduce, 2, 0, 4}};
              },
          .gpu_counters =
              [=](int rank, Action::Kind kind) {
                if (kind != Action::kCompute)
                  return GpuState{{trace::kGpuClock, 1980}};
                return rank == 2 ? slow : usual;
              }};
}

summary::Finding TopFinding(const SimulatedJob::Options& options) {
  const Run run = SimulatedJob(options).Analyse();
  return run.summary.findings().empty() ? summary::Finding()
                                        : run.summary.findings(0);
}

GpuState Healthy() { return {{trace::kGpuClock, 1300}}; }
GpuState Hot() {
  return {{trace::kGpuClock, 1000},
          {trace::kThrottledByHeat, 1},
          {trace::kGpuTemperature, 91}};
}
GpuState Capped(double mhz, double watts) {
  return {{trace::kGpuClock, mhz},
          {trace::kAtPowerCap, 1},
          {trace::kGpuPowerLimit, watts}};
}

void ExpectNoBlame(const GpuState& slow, const GpuState& usual,
                   const std::string& evidence) {
  const summary::Finding finding = TopFinding(WithSlowGpu(slow, usual));
  EXPECT_THAT(finding.text(), HasSubstr("because its compute is slow."));
  EXPECT_THAT(finding.evidence(), HasSubstr(evidence));
  EXPECT_FALSE(finding.has_throttled_gpu());
}

TEST(Throttling, NamesTheHostAndTheGpu) {
  const summary::Finding finding = TopFinding(WithSlowGpu(Hot(), Healthy()));
  EXPECT_EQ(finding.text(),
            "Steady straggler: rank 2 on node2 keeps the others waiting, "
            "because its GPU 2 is throttled by heat.");
  EXPECT_THAT(
      finding.evidence(),
      HasSubstr("runs at 1000 MHz (measured in 8 samples), while the "
                "others typically run at 1300 MHz. It heats up to 91 C."));
  EXPECT_THAT(finding.advice(), HasSubstr("cooling"));
  EXPECT_EQ(finding.throttled_gpu().index(), 2);
}

TEST(Throttling, FindsOneGpuAmongThoseOfAProcess) {
  SimulatedJob::Options options = WithSlowGpu(Hot(), Healthy());
  options.is_one_process = true;
  EXPECT_THAT(TopFinding(options).text(),
              HasSubstr("one GPU keeps the others waiting, because GPU 2 is "
                        "throttled by heat."));
}

TEST(Throttling, ExplainsASlowRankWithoutCollectives) {
  SimulatedJob::Options options = WithSlowGpu(
      {{trace::kGpuClock, 600}, {trace::kThrottledByHardware, 1}}, Healthy());
  options.program = [](int rank, int) {
    return Program{{Action::kCompute, rank == 2 ? 200.0 : 100.0}};
  };
  const summary::Finding finding = TopFinding(options);
  EXPECT_EQ(finding.kind(), "slow_rank");
  EXPECT_THAT(finding.text(), HasSubstr("GPU 2 is throttled by its hardware"));
}

TEST(Throttling, BlamesAPowerCapThatSetsTheGpuApart) {
  const summary::Finding finding =
      TopFinding(WithSlowGpu(Capped(1000, 250), Capped(1300, 400)));
  EXPECT_THAT(finding.text(), HasSubstr("throttled by its power cap"));
  EXPECT_THAT(finding.evidence(),
              HasSubstr("limit is 250 W, while theirs is 400 W"));
  EXPECT_TRUE(TopFinding(WithSlowGpu(Capped(1000, 400), Healthy()))
                  .has_throttled_gpu());
}

TEST(Throttling, DoesNotBlameThePowerCapThatPeersRunAtToo) {
  ExpectNoBlame(Capped(1300, 400), Capped(1300, 400),
                "does not explain the delay.");
  ExpectNoBlame(Capped(1000, 400), Capped(1300, 400),
                "All of them run at their");
}

TEST(Throttling, DoesNotBlameAClockThatExplainsLittle) {
  GpuState warm = Hot();
  warm[trace::kGpuClock] = 1200;
  ExpectNoBlame(warm, Healthy(), "although the driver reports throttling");
}

TEST(Throttling, SaysWhatItCannotTell) {
  ExpectNoBlame({{trace::kGpuClock, 1000}}, Healthy(),
                "The driver gives no reason");
  ExpectNoBlame({}, Healthy(), "too few samples");
  ExpectNoBlame(Hot(), {}, "too few samples");
}

TEST(Throttling, IsNoCauseOfSlowInput) {
  SimulatedJob::Options options = WithSlowGpu(Hot(), Healthy());
  options.program = [](int rank, int) {
    return Program{{Action::kLoad, rank == 2 ? 50.0 : 1.0},
                   {Action::kCompute, 100},
                   {Action::kAllReduce, 2, 0, 4}};
  };
  const summary::Finding finding = TopFinding(options);
  EXPECT_EQ(finding.phase(), "input");
  EXPECT_FALSE(finding.has_throttled_gpu());
}

}  // namespace
}  // namespace tfprof::analysis::throttling_test
