#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "analysis/job/job_table.h"
#include "proto/hlo.pb.h"
#include "proto/layouts/layer_place.h"
#include "proto/xspace.pb.h"
#include "tests/unit/analysis_support.h"
#include "trace/read/names/layer_names.h"
#include "trace/read/names/scope_table.h"

namespace tfprof::analysis::layers_test {
namespace {

using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;
using TorchKind = ring::TorchOpBody::Kind;

// Each as "device name calls forward backward", in milliseconds.
std::vector<std::string> LayersIn(const std::string& file) {
  std::vector<std::string> rows;
  for (const Row& row : AnalyseFiles({file}).profile.tables.layers.Rows()) {
    rows.push_back(absl::StrCat(NameOf(row.device), " ", row.name, " ",
                                row.calls, " ", row.forward_seconds * 1e3, " ",
                                row.backward_seconds * 1e3));
  }
  return rows;
}

TEST(Layers, ACallerFollowsThePathOnlyIfItIsNoHolder) {
  EXPECT_EQ(PlaceOfCall("Net.a.0", "Net"), std::nullopt);
  EXPECT_EQ(PlaceOfCall("Net.ab", "Net.a"), "Net.ab <- Net.a");
  EXPECT_EQ(PlaceOfCall("Net.a", "Net.a <- Net.b"), "Net.a <- Net.b");
}

TEST(Layers, ASharedOneCountsForItsCallerOnTheGpuToo) {
  RecordedHost host;
  host.Step(0, 1, 0, 100);
  host.Torch(TorchKind::kModule, "Net", 0, 10, "Net");
  host.Torch(TorchKind::kModule, "Net.a", 1, 4, "Net.a");
  host.Torch(TorchKind::kModule, "Net.b", 5, 9, "Net.b");
  // These ops name no layer, as those of eager TensorFlow.
  host.Torch(TorchKind::kModule, "Net.a.fc", 2, 3, "Net.a.fc");
  host.Event(0, "MatMul:MatMul", 2.25, 2.75);
  host.Kernel("gemm", 2.5, 10, 20);
  host.Torch(TorchKind::kModule, "Net.a.fc", 6, 8, "Net.a.fc <- Net.b");
  host.Event(0, "MatMul:MatMul", 6.25, 7.75);
  host.Kernel("gemm", 6.5, 20, 30);
  host.Kernel("gemm", 7.5, 30, 50);
  EXPECT_THAT(LayersIn(host.Bytes()),
              UnorderedElementsAre("CPU Net 1 10 0", "CPU Net.a 1 3 0",
                                   "CPU Net.b 1 4 0", "CPU Net.a.fc 2 3 0",
                                   "GPU Net 1 40 0", "GPU Net.a 1 10 0",
                                   "GPU Net.b 1 30 0", "GPU Net.a.fc 2 40 0"));
}

TEST(Layers, ADotInTheNameOfAKerasModelMakesNoRow) {
  RecordedHost host;
  host.Step(0, 1, 0, 100);
  host.Torch(TorchKind::kModule, "net_1.0", 0, 10, "net_1.0");
  host.Torch(TorchKind::kModule, "net_1.0/a.b", 1, 4, "net_1.0/a.b");
  EXPECT_THAT(
      LayersIn(host.Bytes()),
      UnorderedElementsAre("CPU net_1.0 1 10 0", "CPU net_1.0/a.b 1 3 0"));
}

TEST(Layers, AModuleThatXlaCompilesIsNone) {
  RecordedHost host;
  host.Step(0, 1, 0, 100);
  host.Event(0, "FusionCompiler::Compile#module=add_fusion#", 0, 10);
  EXPECT_THAT(LayersIn(host.Bytes()), IsEmpty());
}

TEST(Layers, AnOptimizerIsNoneWhateverItsName) {
  SpaceBuilder host;
  host.Add(0, "python", "train", 0, 100, {{"step_num", 1}});
  host.Add(0, "pool", "norm/AssignSubVariableOp:AssignSubVariableOp", 0, 1);
  host.Add(0, "pool", "gradient_tape/norm/Mul:Mul", 1, 3);
  host.Add(0, "pool", "frozen/MatMul:MatMul", 3, 6);
  host.Add(0, "pool", "adam_1/Sqrt:Sqrt", 6, 7);
  host.Add(0, "pool", "descent/Sqrt:Sqrt", 7, 8);
  host.Add(0, "pool", "descent/AssignSubVariableOp:AssignSubVariableOp", 8, 9);
  EXPECT_THAT(LayersIn(host.Bytes()),
              UnorderedElementsAre("CPU norm 1 1 2", "CPU frozen 1 3 0"));
}

TEST(Layers, TheTableNamesScopesWhereverInliningHasPutThem) {
  trace::ScopeTable table;
  table.Add(
      "layer\tnet_1\tnet\t\nlayer\tnet_1/dense_1\tnet/dense\t\n"
      "layer\tinner\tnet/inner\t\nlayer\tcut off\ncalls\tnet_1\tmany\t\n");
  trace::LayerNames names({"gradient_tape/net_1/dense_1/MatMul:MatMul"}, table);
  EXPECT_EQ(names.Of("while/body/_1/net_1/dense_1/MatMul:MatMul").layer,
            "net/dense");
  EXPECT_EQ(names.Of("net_1/PartitionedCall/inner/Relu:Relu").layer,
            "net/inner");
  EXPECT_EQ(names.Of("net_1/dense_1/inner/Relu:Relu").layer, "net/dense");
  EXPECT_EQ(names.Of("compile_loss/mse/Mean:Mean").layer, "");
  EXPECT_EQ(table.CallsOf("net_1", ""), 1);
}

TEST(Layers, JaxsOwnScopesAreNone) {
  const trace::ScopeTable no_table;
  trace::LayerNames names({}, no_table);
  for (const char* op :
       {"jit(f)/jvp(Net)/Net.encode/block/jit(relu)/max",
        "jit(f)/jvp(Net)/while/body/closed_call/block/ij,jk->ik/dot_general",
        "jit(f)/transpose(jvp(Net))/jvp(Net)/checkpoint/block/mul;other/add"})
    EXPECT_EQ(names.Of(op).layer, "Net/block") << op;
  EXPECT_EQ(names.Of("jit(f)/jvp(jit(log_softmax))/exp").layer, "");
}

// The fusion has the name of its last part, which is in another layer than its
// product.
std::string Program() {
  hlo::Program program;
  const auto add = [](hlo::Program::Computation& computation,
                      const char* opcode, const char* op_name) {
    hlo::Program::Instruction* instruction = computation.add_instructions();
    instruction->set_name(absl::StrCat(opcode, ".1"));
    instruction->set_opcode(opcode);
    instruction->mutable_metadata()->set_op_name(op_name);
    return instruction;
  };
  hlo::Program::Computation& fused =
      *program.mutable_module()->add_computations();
  fused.set_id(3);
  add(fused, "dot", "jit(f)/dense/dot_general");
  add(fused, "tanh", "jit(f)/act/tanh");
  add(*program.mutable_module()->add_computations(), "fusion",
      "jit(f)/act/tanh")
      ->add_called_computation_ids(3);
  return program.SerializeAsString();
}

std::string FileWith(const std::string& program, std::int64_t id) {
  SpaceBuilder host;
  host.Add(0, "python", "train", 0, 100, {{"step_num", 1}});
  for (const double start : {0, 10})
    host.Add(0, "pool", "fusion.1", start, start + 4,
             {{"hlo_op", "fusion.1"}, {"program_id", 7}});
  xspace::Space space;
  xspace::Plane& plane = *space.add_planes();
  plane.set_name("/host:metadata");
  (*plane.mutable_event_metadata())[id].add_stats()->set_bytes_value(program);
  return host.Bytes() + space.SerializeAsString();
}

TEST(Layers, ACompiledOpHasTheLayerInItsOwnProgram) {
  EXPECT_THAT(LayersIn(FileWith(Program(), 7)),
              UnorderedElementsAre("CPU dense 2 8 0"));
  EXPECT_THAT(LayersIn(FileWith(Program(), 8)), IsEmpty());
}

TEST(Layers, ADamagedProgramCostsOnlyItsNames) {
  for (std::size_t size = 0; size < Program().size(); size += 3) {
    std::string damaged = Program();
    damaged[size] = '\xFF';
    EXPECT_EQ(
        AnalyseFiles({FileWith(damaged, 7)}).profile.tables.ops.Rows().size(),
        1);
    EXPECT_THAT(LayersIn(FileWith(Program().substr(0, size), 7)), IsEmpty());
  }
}

}  // namespace
}  // namespace tfprof::analysis::layers_test
