// What a source states must reach the analysis, whatever an event is named.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "analysis/summary/summary_json.h"
#include "proto/own_planes.h"
#include "tests/unit/analysis_support.h"
#include "trace/link/stored/open_trace.h"

namespace tfprof::analysis::typed_trace_test {
namespace {

using ::testing::ElementsAre;
using ::testing::UnorderedElementsAre;
using TorchKind = ring::TorchOpBody::Kind;

std::vector<std::string> NamesIn(const JobTable& table, Device device) {
  std::vector<std::string> names;
  for (const Row& row : table.Rows()) {
    if (row.device == device) names.push_back(row.name);
  }
  return names;
}

summary::Breakdown BreakdownOf(RecordedHost& host) {
  return AnalyseFiles({host.Bytes()}).summary.analysis().breakdown();
}

TEST(TypedTrace, EachKindAndNameComesBackFromTheFile) {
  // XProf needs each of these names spelled otherwise for some kind.
  const std::vector<std::string> names = {
      "aten::mm",  "a/b:MatMul",          "ForOp",
      "Python GC", "Iterator::Root::Map", "rank 3 x"};
  RecordedHost host;
  host.Step(0, 1, 0, 1000);
  std::vector<std::pair<EventKind, std::string>> recorded;
  for (auto number = static_cast<std::uint32_t>(EventKind::kRange);
       trace::KindOf(number) != EventKind::kCounter; ++number) {
    for (const std::string& name : names) {
      const auto start = static_cast<double>(recorded.size() + 1);
      host.Typed(0, recorded.emplace_back(trace::KindOf(number), name).first,
                 name, start, start + 1);
    }
  }
  const TemporaryFolder folder;
  Must(WriteFileAtomically(folder.path() / "a", host.Bytes()));

  const auto file =
      Must(trace::OpenTrace(folder.path() / "a", 9, [](std::uint64_t) {}));
  std::vector<std::pair<EventKind, std::string>> read;
  Must(file->ReadInOrderOfTime(file->description().ranks.at(0),
                               [&](std::size_t, const trace::Event& event) {
                                 if (event.kind != EventKind::kStep)
                                   read.emplace_back(event.kind, event.name);
                               }));
  EXPECT_EQ(read, recorded);
  EXPECT_EQ(file->description().ranks[0].number, 0);
}

TEST(TypedTrace, AnAnnotationWithColonsDoesNotHideItsCollective) {
  RecordedHost host;
  host.Step(0, 1, 0, 100);
  host.Torch(TorchKind::kAnnotation, "FSDP::all_gather", 0, 60);
  host.Torch(TorchKind::kAnnotation, "gloo:all_gather", 10, 60);
  host.Torch(TorchKind::kOp, "aten::mm", 60, 100);
  EXPECT_DOUBLE_EQ(BreakdownOf(host).communication_seconds(), 0.05);
}

TEST(TypedTrace, AScriptsRangeIsNotWhatItIsNamedAfter) {
  RecordedHost host;
  host.Step(0, 1, 0, 90);
  host.Typed(0, EventKind::kAnnotation, "Python GC", 0, 30);
  host.Typed(0, EventKind::kAnnotation, "IteratorGetNext:IteratorGetNext", 30,
             60);
  host.Typed(0, EventKind::kAnnotation, "torch.compile", 60, 90);
  EXPECT_DOUBLE_EQ(BreakdownOf(host).compute_seconds(), 0.09);
}

TEST(TypedTrace, AKernelKeepsItsKindAndTheNameOfItsOp) {
  RecordedHost host;
  host.Step(0, 1, 0, 100);
  host.Torch(TorchKind::kAnnotation, "nccl:all_reduce", 0, 2);
  host.Kernel("void ncclKernel", 1, 10, 30);
  host.Torch(TorchKind::kOp, "a::b::c", 3, 5, "head", true);
  host.Kernel("MemcpyHToD_fused", 4, 30, 100);
  const analysis::Run run = AnalyseFiles({host.Bytes()});
  EXPECT_THAT(NamesIn(run.profile.tables.ops, Device::kGpu),
              UnorderedElementsAre("nccl:all_reduce", "a::b::c"));
  EXPECT_THAT(NamesIn(run.profile.tables.layers, Device::kGpu),
              ElementsAre("head"));
  EXPECT_DOUBLE_EQ(run.summary.analysis().breakdown().communication_seconds(),
                   0.02);
  EXPECT_DOUBLE_EQ(run.summary.analysis().breakdown().compute_seconds(), 0.07);
}

TEST(TypedTrace, WorkFromBeforeTheWindowIsNoPartOfItsFirstStep) {
  RecordedHost host;
  host.Kernel("gemm", std::nullopt, 0, 50);
  for (int step = 0; step < 3; ++step) {
    host.Step(0, step + 1, step, step + 1);
    host.Torch(TorchKind::kOp, "aten::mm", step, step + 0.5);
    host.Kernel("gemm", step + 0.25, 50 + step * 10, 60 + step * 10);
  }
  const analysis::Run run = AnalyseFiles({host.Bytes()});
  EXPECT_DOUBLE_EQ(run.summary.analysis().step_seconds(), 0.01);
  EXPECT_DOUBLE_EQ(run.summary.analysis().breakdown().compute_seconds(), 0.01);
  for (const Row& row : run.profile.tables.ops.Rows())
    EXPECT_DOUBLE_EQ(row.calls, 1);
}

// Such a file is what release 0.1 wrote.
std::string WithoutWhatIsStated(const std::string& bytes) {
  xspace::Space space;
  EXPECT_TRUE(space.ParseFromString(bytes));
  for (xspace::Plane& plane : *space.mutable_planes()) {
    if (plane.name() == wire::kOutlinePlane) plane.Clear();
    for (auto& [id, entry] : *plane.mutable_event_metadata())
      entry.clear_metadata();
  }
  return space.SerializeAsString();
}

TEST(TypedTrace, AFileThatStatesNothingIsLinkedToTheSameSteps) {
  Dice dice;
  for (int round = 0; round < 10; ++round) {
    RecordedHost host;
    double gpu_free = 0;
    for (int step = 0; step < 8; ++step) {
      host.Step(0, step + 1, step * 10, step * 10 + 10);
      host.Torch(TorchKind::kAnnotation, "enumerate(DataLoader)#_Iter.__next__",
                 step * 10, step * 10 + 1);
      for (int op = 1; op < 10; ++op) {
        const double launch = step * 10 + op;
        host.Torch(TorchKind::kOp, "aten::_mm", launch, launch + 0.5, "net");
        const double start = std::max(gpu_free, launch + 0.01);
        gpu_free = start + static_cast<double>(dice.Between(1, 20)) / 10;
        host.Kernel(op == 9 ? "ncclKernel" : "gemm", launch, start, gpu_free);
      }
    }
    const std::string bytes = host.Bytes();
    const std::string bare = WithoutWhatIsStated(bytes);
    ASSERT_LT(bare.size(), bytes.size());
    ASSERT_EQ(ToJson(AnalyseFiles({bare}).summary),
              ToJson(AnalyseFiles({bytes}).summary));
  }
}

}  // namespace
}  // namespace tfprof::analysis::typed_trace_test
