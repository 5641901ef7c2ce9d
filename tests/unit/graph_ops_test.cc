// How the kernels of XLA's CUDA graphs get their ops.

#include "trace/link/launches/graph_ops.h"

#include <gmock/gmock.h>
#include <google/protobuf/unknown_field_set.h>
#include <gtest/gtest.h>

#include <array>
#include <chrono>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "collector/sources/cuda/defect_watch.h"
#include "tests/unit/test_support.h"
#include "trace/link/launches/plain_bytes.h"

namespace tfprof::trace::graph_ops_test {
namespace {

using testing::ElementsAre;

std::string Numbered(int number, std::uint64_t value) {
  google::protobuf::UnknownFieldSet fields;
  fields.AddVarint(number, value);
  std::string bytes;
  fields.SerializeToString(&bytes);
  return bytes;
}

std::string Nested(int number, const std::string& content) {
  google::protobuf::UnknownFieldSet fields;
  fields.AddLengthDelimited(number, content);
  std::string bytes;
  fields.SerializeToString(&bytes);
  return bytes;
}

// Each line is "name opcode op [detail]". Fusions with the same detail are
// equal, and a custom call's is its target. The lines between "while" and "end"
// are the loop's body. The file has instructions in the opposite order.
std::string ProgramOf(const std::vector<std::string>& lines) {
  struct Computation {
    std::uint64_t id;
    std::string instructions;
    std::string order;
  };
  std::string computations;
  std::string sequences;
  std::vector<Computation> open = {{1}};
  const auto close = [&] {
    const Computation last = open.back();
    open.pop_back();
    computations += Nested(3, last.instructions + Numbered(5, last.id));
    sequences +=
        Nested(1, Numbered(1, last.id) + Nested(2, Nested(1, last.order)));
  };
  std::uint64_t id = 1;
  for (const std::string& line : lines) {
    if (line == "end") {
      close();
      continue;
    }
    std::vector<std::string> words = absl::StrSplit(line, ' ');
    words.resize(4);
    std::string fields = Nested(1, words[0]) + Nested(2, words[1]) +
                         Nested(7, Nested(2, words[2])) + Numbered(35, ++id);
    if (words[1] == "custom-call") fields += Nested(28, words[3]);
    if (words[1] == "fusion" || words[1] == "while") fields += Numbered(38, id);
    if (words[1] == "fusion")
      computations +=
          Nested(3, Nested(2, Nested(2, words[3])) + Numbered(5, id));
    open.back().instructions.insert(0, Nested(2, fields));
    open.back().order += static_cast<char>(id);
    if (words[1] == "while") open.push_back({id});
  }
  close();
  return Nested(1, Nested(1, "jit_f") + computations + Numbered(6, 1) +
                       Nested(7, sequences));
}

class GraphOpsTest : public testing::Test {
 protected:
  void Label(const std::string& instruction) {
    wire::LaunchLabel label;
    label.set_xla_op(instruction);
    label.set_xla_module("jit_f");
    graphs_.AddLabel(0, label);
    Must(joiner_.AddLabel({0, ++correlation_},
                          ops_.Intern({"?", instruction, "jit_f"})));
  }

  void Launch(std::uint64_t graph, const std::vector<std::string>& kernels) {
    Label("command_buffer");
    wire::EventType type;
    for (const char* key : {"correlation_id", "cuda_graph_id"}) {
      wire::EventType::Stat& stat = *type.add_stats();
      stat.set_key(key);
      stat.set_kind(wire::EventType::Stat::UINT64);
    }
    // CUPTI's records come in any order.
    for (std::int64_t i = std::ssize(kernels) - 1; i >= 0; --i) {
      type.set_name(kernels[i]);
      const std::array<std::uint64_t, 2> values = {correlation_, graph};
      Must(joiner_.AddWork({0, correlation_},
                           BytesOf(graphs_.Describe(type, values, i, 0))));
    }
  }

  // "?" stands for a kernel that keeps its graph's label.
  std::vector<std::string> OpsWith(const std::vector<std::string>& programs) {
    std::vector<std::string> found;
    Must(graphs_.Join(
        joiner_,
        [&](std::uint32_t) {
          return std::vector<absl::string_view>(programs.begin(),
                                                programs.end());
        },
        [&](std::uint32_t, const trace::Launch& launch, absl::string_view) {
          found.push_back(ops_.at(launch.op).name);
          EXPECT_EQ(graphs_.IsOp(launch.op), found.back() != "?");
          return absl::OkStatus();
        }));
    return found;
  }

 private:
  const TemporaryFolder folder_;
  LaunchJoiner joiner_{folder_.path(), 1 << 20};
  OpTable ops_;
  GraphOps graphs_{ops_};
  std::uint32_t correlation_ = 0;
};

TEST_F(GraphOpsTest, EqualLayersShareAKernelAndKeepTheirOwnOps) {
  Launch(1, {"sgemm", "f_1", "sgemm", "splitKreduce_kernel", "f_1", "sgemm"});
  EXPECT_THAT(
      OpsWith({ProgramOf(
          {"c.1 custom-call a/dot __cublas$gemm", "f.1 fusion a/tanh tanh",
           "b.1 bitcast a/x", "c.2 custom-call b/dot __cublas$gemm",
           "f.2 fusion b/tanh tanh", "c.3 custom-call c/dot __cublas$gemm"})}),
      ElementsAre("a/dot", "a/tanh", "b/dot", "b/dot", "b/tanh", "c/dot"));
}

TEST_F(GraphOpsTest, CallsInARowGetTheirKernelsOnlyIfThereIsOneWay) {
  Launch(1, {"f", "gemm", "pre", "flash", "gemm", "g", "x", "y", "z", "h"});
  EXPECT_THAT(
      OpsWith({ProgramOf({"f fusion f add", "q custom-call q __cublas$gemm",
                          "m custom-call m __cudnn$fmha",
                          "o custom-call o __cublas$gemm", "g fusion g exp",
                          "u custom-call u mine", "v custom-call v mine",
                          "h fusion h log"})}),
      ElementsAre("f", "q", "m", "m", "o", "g", "?", "?", "?", "h"));
}

TEST_F(GraphOpsTest, ACallWithItsOwnLabelIsInNoGraph) {
  Label("conv");
  Launch(1, {"first", "second", "f"});
  EXPECT_THAT(OpsWith({ProgramOf({"conv custom-call conv __cudnn$conv",
                                  "m custom-call m mine", "f fusion f add"})}),
              ElementsAre("m", "m", "f"));
}

TEST_F(GraphOpsTest, EqualGraphsAreToldApartByTheirOrderOnceThatIsKnown) {
  // The window opens in the middle of a run.
  Launch(3, {"f_1"});
  for (int run = 0; run < 2; ++run) {
    Launch(1, {"e"});
    Launch(2, {"f_1"});
    Launch(3, {"f_1"});
  }
  EXPECT_THAT(OpsWith({ProgramOf({"e fusion e gather", "r.1 all-reduce r",
                                  "f.1 fusion a tanh", "r.2 all-reduce r",
                                  "f.2 fusion b tanh"})}),
              ElementsAre("?", "e", "a", "b", "e", "a", "b"));
}

TEST_F(GraphOpsTest, AGraphInALoopKeepsItsPlace) {
  Launch(1, {"e"});
  Launch(2, {"f_1"});
  Launch(2, {"f_1"});
  Launch(3, {"f_1"});
  EXPECT_THAT(OpsWith({ProgramOf({"e fusion e gather", "w while w",
                                  "f.1 fusion body tanh", "end",
                                  "f.2 fusion after tanh"})}),
              ElementsAre("e", "body", "body", "after"));
}

TEST_F(GraphOpsTest, OutOfOrderOnlyAKernelOfOneFusionIsKnown) {
  Launch(1, {"f_1", "f_1", "gemm", "e"});
  EXPECT_THAT(OpsWith({ProgramOf({"e fusion e gather", "f.1 fusion a tanh",
                                  "c custom-call c __cublas$gemm",
                                  "f.2 fusion b tanh"})}),
              ElementsAre("?", "?", "?", "e"));
}

TEST_F(GraphOpsTest, ProgramsOfOneNameMustAgree) {
  Launch(1, {"e", "f"});
  EXPECT_THAT(OpsWith({ProgramOf({"e fusion e gather", "f fusion a tanh"}),
                       ProgramOf({"e fusion e gather", "f fusion b tanh"}),
                       ProgramOf({"e fusion other gather"})}),
              ElementsAre("e", "?"));
}

TEST(HloSchedule, NoDamageCanCrashIt) {
  const std::string whole =
      ProgramOf({"e fusion e gather", "w while w", "c custom-call c mine",
                 "f fusion f tanh", "end", "g fusion g tanh"});
  const std::vector<absl::string_view> kernels = {"x", "f", "y", "e", "z"};
  Dice dice;
  for (int round = 0; round < 3000; ++round) {
    std::string program = whole;
    program[dice.Between(0, std::ssize(program) - 1)] =
        static_cast<char>(dice.Between(0, 255));
    const HloSchedule schedule(program);
    for (const std::size_t count : {3, 5}) {
      EXPECT_EQ(schedule.Find(std::span(kernels).first(count), 2, {})
                    .instructions.size(),
                count);
    }
  }
}

TEST(DefectWatch, ALongTraceIsToldOnceWhereItsCostGrows) {
  for (const std::uint32_t version : {130001, 130401}) {
    collector::cuda::DefectWatch watch;
    watch.Begin({.cupti_version = version});
    watch.NoteTimeTraced(std::chrono::minutes(9));
    EXPECT_THAT(watch.TakeRemarks(), testing::IsEmpty());
    watch.NoteTimeTraced(std::chrono::minutes(10));
    watch.NoteTimeTraced(std::chrono::minutes(11));
    EXPECT_EQ(watch.TakeRemarks().size(), version == 130001 ? 1 : 0);
  }
}

TEST(DefectWatch, WorkInALaterBufferAndAFewEmptyGraphsAreNoDefect) {
  collector::cuda::DefectWatch watch;
  watch.Begin({.cupti_version = 130001, .records_kernels = true});
  for (std::uint32_t id = 1; id <= 20; ++id) {
    watch.AddGraphLaunch(id, true);
    watch.AddGraphLaunch(id, false);
    watch.Settle();
    if (id % 10 != 0) watch.AddGraphWork(id, "kernel");
    EXPECT_EQ(watch.Problem(), std::nullopt);
  }
}

}  // namespace
}  // namespace tfprof::trace::graph_ops_test
