#include "trace/read/counters/counters.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <map>
#include <string>
#include <vector>

#include "proto/layouts/gpu_readings.h"
#include "tests/unit/test_support.h"
#include "trace/model/event.h"
#include "trace/read/counters/gpu_curves.h"
#include "trace/read/counters/infiniband.h"

namespace tfprof::trace::counters_test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pair;

class MadeUpPorts : public ::testing::Test {
 protected:
  void Put(const std::string& port, const std::string& file,
           const std::string& text) {
    const Path path = folder_.path() / port / file;
    Must(MakeDirectories(path.parent_path()));
    Must(WriteFileAtomically(path, text + "\n"));
  }
  void SetWords(const std::string& port, std::uint64_t received) {
    Put(port, "counters/port_rcv_data", std::to_string(received));
  }

  TemporaryFolder folder_;
};

TEST_F(MadeUpPorts, AddUpInBytesWithoutThoseThatAreDown) {
  Put("mlx5_2/ports/1", "state", "1: DOWN");
  const std::array all = {"mlx5_0/ports/1", "mlx5_0/ports/2", "mlx5_2/ports/1"};
  for (const char* port : all) SetWords(port, 1000);
  InfinibandPorts ports(folder_.path());
  EXPECT_EQ(ports.Read().received_bytes, 0);
  for (const char* port : all) SetWords(port, 1010);
  EXPECT_EQ(ports.Read().received_bytes, 80);
  EXPECT_TRUE(ports.count_ip_traffic());
}

TEST_F(MadeUpPorts, NeverJumpAfterAFailedReadOrAReset) {
  SetWords("hfi1_0/ports/1", 1'000'000);
  InfinibandPorts ports(folder_.path());
  ports.Read();
  Put("hfi1_0/ports/1", "counters/port_rcv_data", "N/A (no PMA)");
  EXPECT_EQ(ports.Read().received_bytes, 0);
  SetWords("hfi1_0/ports/1", 1'000'005);
  EXPECT_EQ(ports.Read().received_bytes, 20);
  SetWords("hfi1_0/ports/1", 2);
  EXPECT_EQ(ports.Read().received_bytes, 28);
}

TEST_F(MadeUpPorts, OfEthernetDoNotCountIpTraffic) {
  SetWords("mlx5_0/ports/1", 1);
  Put("mlx5_0/ports/1", "link_layer", "Ethernet");
  EXPECT_FALSE(InfinibandPorts(folder_.path()).count_ip_traffic());
  EXPECT_FALSE(InfinibandPorts(folder_.path() / "none").count_ip_traffic());
}

// A second apart.
std::vector<wire::UsageSample> GpuSamples(
    gpu_readings::Value which, const std::vector<std::uint64_t>& values) {
  std::vector<wire::UsageSample> samples;
  for (const std::uint64_t value : values) {
    wire::UsageSample& sample = samples.emplace_back();
    sample.set_wall_ns(std::ssize(samples) * 1'000'000'000);
    sample.set_gpu_uuid("gpu");
    sample.set_present(1U << which);
    sample.mutable_values()->Resize(gpu_readings::kValueCount, 7);
    sample.set_values(which, value);
  }
  return samples;
}

std::map<std::string, std::vector<double>> GpuValues(
    gpu_readings::Value which, const std::vector<std::uint64_t>& values) {
  std::map<std::string, std::vector<double>> found;
  for (const Curve& curve : GpuCurvesOf(GpuSamples(which, values), "gpu")) {
    for (const Curve::Point& point : curve.points)
      found[std::string(curve.name)].push_back(point.value);
  }
  return found;
}

TEST(GpuCurves, OnlyPcieWraps) {
  EXPECT_THAT(GpuValues(gpu_readings::kPcieSentBytes,
                        {(1ULL << 32) - 1'000'000, 2'000'000}),
              ElementsAre(Pair("PCIe sent", ElementsAre(3, 3))));
  EXPECT_THAT(GpuValues(gpu_readings::kNvlinkSentKib, {9000, 0, 1000}),
              ElementsAre(Pair("NVLink sent", ElementsAre(1.024, 1.024))));
}

TEST(GpuCurves, TellTheReasonsApartAndIgnoreIdling) {
  EXPECT_THAT(
      GpuValues(gpu_readings::kThrottling, {0x1, 0x48, 0x88, 0x24}),
      ElementsAre(Pair("at its power cap", ElementsAre(0, 0, 0, 1)),
                  Pair("throttled by hardware", ElementsAre(0, 0, 1, 0)),
                  Pair("throttled by heat", ElementsAre(0, 1, 0, 1))));
}

TEST(Curves, ALongWaitForACoreIsShownWhereItWasWaited) {
  std::vector<wire::UsageSample> samples;
  for (const std::uint64_t waited_ms : {0, 0, 0, 250, 260}) {
    wire::UsageSample& sample = samples.emplace_back(*SampleCounters(getpid()));
    sample.set_wall_ns(std::ssize(samples) * 100'000'000);
    *sample.mutable_values()->rbegin() = waited_ms * 1'000'000;
  }
  const Curve curve = CurvesOf(samples).back();
  ASSERT_EQ(curve.name, kMainThreadWaits);
  std::vector<double> values;
  values.reserve(curve.points.size());
  for (const Curve::Point& point : curve.points) values.push_back(point.value);
  EXPECT_THAT(values, ElementsAre(50, 100, 100, 10, 10));
}

TEST(GpuCurves, BelongToTheirGpuAlone) {
  const auto samples = GpuSamples(gpu_readings::kClockMhz, {1400, 1400});
  EXPECT_THAT(GpuCurvesOf(samples, "another"), IsEmpty());
  EXPECT_THAT(CurvesOf(samples), IsEmpty());
}

}  // namespace
}  // namespace tfprof::trace::counters_test
