#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <string>
#include <vector>

#include "analysis/job/job_table.h"
#include "tests/unit/analysis_support.h"
#include "trace/read/names/layer_names.h"

namespace tfprof::analysis::scan_test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::UnorderedElementsAre;

// Each as "device name forward backward self", in milliseconds.
std::vector<std::string> RowsOf(const JobTable& table) {
  std::vector<std::string> rows;
  for (const Row& row : table.Rows()) {
    rows.push_back(absl::StrCat(
        NameOf(row.device), " ", row.name, " ", row.forward_seconds * 1e3, " ",
        row.backward_seconds * 1e3, " ", row.self_seconds * 1e3));
  }
  return rows;
}

TEST(Scan, PhasesAgreeWithALookAtEachInstant) {
  struct Kind {
    const char* line;
    const char* name;
    Phase phase;
  };
  // The first that goes on decides.
  constexpr std::array<Kind, 4> kKinds = {
      {{"Stream #7", "gemm", kCompute},
       {"Stream #9", "ncclDevKernel_AllReduce", kCommunication},
       {"python", "Python GC", kCollection},
       {"python", "IteratorGetNext:DataLoader|enumerate(DataLoader)#",
        kInput}}};
  Dice dice;
  for (int round = 0; round < 30; ++round) {
    SpaceBuilder host;
    host.Add(0, "python", "train", 0, 200, {{"step_num", 1}});
    std::array<std::array<bool, kKinds.size()>, 200> busy = {};
    for (int i = 0; i < 30; ++i) {
      const std::size_t kind = i % kKinds.size();
      const auto start = static_cast<int>(dice.Between(0, 180));
      const auto end = start + static_cast<int>(dice.Between(1, 20));
      host.Add(0, kKinds[kind].line, kKinds[kind].name, start, end);
      for (int ms = start; ms < end; ++ms) busy[ms][kind] = true;
    }
    PhaseSeconds expected = {};
    double overlap = 0;
    for (const auto& kinds : busy) {
      const auto* first = std::find(kinds.begin(), kinds.end(), true);
      expected[first == kinds.end() ? kIdle
                                    : kKinds[first - kinds.begin()].phase] +=
          1e-3;
      overlap += kinds[0] && kinds[1] ? 1e-3 : 0;
    }
    const analysis::Run run = AnalyseFiles({host.Bytes()});
    const Rank& rank = run.profile.ranks.at(0);
    EXPECT_THAT(rank.steps.at(0).phases,
                testing::Pointwise(testing::DoubleNear(1e-9), expected));
    EXPECT_NEAR(rank.gpu.overlapped_seconds(), overlap, 1e-9);
  }
}

TEST(Scan, AStepLastsUntilItsKernelsAreDone) {
  SpaceBuilder host;
  for (int step = 0; step < 3; ++step) {
    const SpaceBuilder::Stats launch = {{"correlation_id", step + 1}};
    host.Add(0, "python", "train", step, step + 1, {{"step_num", step + 1}});
    host.Add(0, "python", "cudaLaunchKernel", step, step + 0.5, launch);
    host.Add(0, "Stream #7", "gemm", step * 10, step * 10 + 10, launch);
  }
  const summary::Summary summary = AnalyseFiles({host.Bytes()}).summary;
  EXPECT_DOUBLE_EQ(summary.analysis().step_seconds(), 0.01);
  EXPECT_DOUBLE_EQ(summary.analysis().breakdown().compute_seconds(), 0.01);
}

TEST(Scan, ABusyGpuHidesNoOtherOfTheSameProcess) {
  SpaceBuilder host;
  host.Add(0, "python", "train", 0, 100, {{"step_num", 1}});
  for (const auto& [gpu, compute_ms] : {std::pair(0, 80), std::pair(1, 20)}) {
    host.SetGpu(gpu);
    host.Add(0, "Stream #7", "MemcpyHToD", 0, 10);
    host.Add(0, "Stream #7", "gemm", 10, 10 + compute_ms);
    host.Add(0, "Stream #9", "ncclDevKernel", 10 + compute_ms, 100);
  }
  const summary::Rank rank = AnalyseFiles({host.Bytes()}).summary.ranks(0);
  EXPECT_DOUBLE_EQ(rank.breakdown().input_seconds(), 0.01);
  EXPECT_DOUBLE_EQ(rank.breakdown().compute_seconds(), 0.05);
  EXPECT_DOUBLE_EQ(rank.breakdown().communication_seconds(), 0.04);
  EXPECT_EQ(rank.gpu().nccl_overlapped_seconds(), 0);
}

TEST(Scan, ALayerHoldsItsForwardAndBackwardOpsAndItsParts) {
  SpaceBuilder host;
  host.Add(0, "python", "train", 0, 100, {{"step_num", 1}});
  host.Add(0, "pool", "net/a/MatMul:MatMul", 0, 10);
  host.Add(0, "pool", "net/b/Relu:Relu", 10, 13);
  host.Add(0, "pool", "net/add:AddV2", 13, 14);
  host.Add(0, "pool", "gradient_tape/net/a/MatMul/MatMul_1:MatMul", 20, 40);
  EXPECT_THAT(
      RowsOf(AnalyseFiles({host.Bytes()}).profile.tables.layers),
      ElementsAre("CPU net/a 10 20 30", "CPU net/b 3 0 3", "CPU net 14 20 1"));
}

TEST(Scan, AnOpsSelfTimeLeavesOutTheOpsThatItCalls) {
  SpaceBuilder host;
  host.Add(0, "python", "train", 0, 100, {{"step_num", 1}});
  host.Add(0, "python", "aten.linear:linear|aten::linear", 0, 10);
  host.Add(0, "python", "aten.mm:mm|aten::mm", 1, 8);
  EXPECT_THAT(
      RowsOf(AnalyseFiles({host.Bytes()}).profile.tables.ops),
      UnorderedElementsAre("CPU aten::mm 7 0 7", "CPU aten::linear 10 0 3"));
}

TEST(Scan, AKernelCountsForItsOpAndModule) {
  SpaceBuilder host;
  host.Add(0, "python", "train", 0, 100, {{"step_num", 1}});
  host.Add(0, "Stream #7", "gemm", 0, 10,
           {{"tf_op", "aten.mm:mm"}, {"module", "head"}, {"pass", "backward"}});
  const analysis::Run run = AnalyseFiles({host.Bytes()});
  const JobTables& tables = run.profile.tables;
  EXPECT_THAT(RowsOf(tables.kernels), ElementsAre("GPU gemm 0 10 10"));
  EXPECT_THAT(RowsOf(tables.ops), ElementsAre("GPU aten::mm 0 10 10"));
  EXPECT_THAT(RowsOf(tables.layers), ElementsAre("GPU head 0 10 10"));
}

TEST(LayerNames, AreFoundInTheFrameworksOpNames) {
  const trace::ScopeTable no_table;
  trace::LayerNames names(
      {"net/dense/MatMul:MatMul", "net/bn/moments/mean:Mean"}, no_table);
  const auto place = [&](const char* op) {
    return names.Of(op).layer + (names.Of(op).is_backward ? " back" : "");
  };
  EXPECT_EQ(place("StatefulPartitionedCall/replica_1/net/dense/MatMul:MatMul"),
            "net/dense");
  EXPECT_EQ(place("net/dense/MatMul/ReadVariableOp:ReadVariableOp"),
            "net/dense");
  EXPECT_EQ(place("gradient_tape/net/dense/BiasAdd/BiasAddGrad:BiasAddGrad"),
            "net/dense back");
  EXPECT_EQ(place("jit(step)/transpose(jvp(net))/dense/dot_general"),
            "net/dense back");
  EXPECT_EQ(place("net/dense/MatMul:"), "net/dense");
  EXPECT_EQ(place("ArithmeticOptimizer/net/bn/batchnorm/mul:Mul"), "net/bn");
  EXPECT_EQ(place("MatMul:MatMul"), "");
  EXPECT_EQ(place("Add_1/ReadVariableOp:ReadVariableOp"), "");
  EXPECT_EQ(place("aten::mm"), "");
}

TEST(Scan, AFileThatIsCutAnywhereIsNamedAndTheOthersAreRead) {
  std::vector<std::string> files = PlannedJob{.steps = 2}.Files();
  const std::string whole = files[1];
  for (std::size_t size = 0; size < whole.size(); size += 7) {
    files[1] = whole.substr(0, size);
    const analysis::Run run = AnalyseFiles(files);
    ASSERT_THAT(run.troubles, ElementsAre(HasSubstr("node1.xplane.pb")));
    ASSERT_EQ(run.profile.ranks.size(), 2);
    ASSERT_FALSE(run.summary.complete());
  }
}

// The file of one step mark, whose event's bytes `change` may rearrange.
template <typename Change>
std::string FileOfAMark(const Change& change) {
  SpaceBuilder host;
  host.Add(0, "python", "train", 5, 105, {{"step_num", 7}});
  std::string file = host.Bytes();
  xspace::Space space;
  EXPECT_TRUE(space.ParseFromString(file));
  xspace::Event event = space.planes(0).lines(0).events(0);
  const std::string whole = event.SerializeAsString();
  event.clear_stats();
  const std::size_t front = event.ByteSizeLong();
  return file.replace(file.find(whole), whole.size(),
                      change(whole.substr(0, front), whole.substr(front)));
}

TEST(Scan, AnEventsStatsMayComeBeforeOrAfterItsTimes) {
  for (const bool stats_are_first : {false, true}) {
    const analysis::Run run =
        AnalyseFiles({FileOfAMark([&](const auto& times, const auto& stats) {
          return stats_are_first ? stats + times : times + stats;
        })});
    ASSERT_EQ(run.profile.ranks.size(), 1);
    const Step& step = run.profile.ranks[0].steps.at(0);
    EXPECT_EQ(step.number, 7);
    EXPECT_DOUBLE_EQ(step.seconds(), 0.1);
  }
}

TEST(Scan, DamagedStatsAreNoticed) {
  const analysis::Run run =
      AnalyseFiles({FileOfAMark([](const auto& times, const auto& stats) {
        return times + std::string(stats.size(), '\xff');
      })});
  EXPECT_THAT(run.troubles, ElementsAre(HasSubstr("is damaged")));
}

}  // namespace
}  // namespace tfprof::analysis::scan_test
