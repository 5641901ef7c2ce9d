#include "trace/read/torch_json/window_traces.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/files/compression.h"
#include "tests/unit/test_support.h"
#include "trace/read/torch_json/torch_events.h"

namespace tfprof::trace::torch_json::window_traces_test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Wall times in these tests are microseconds from this instant.
constexpr std::int64_t kWallNs = 1'700'000'000'000'000'000;

class WindowTracesTest : public ::testing::Test {
 protected:
  void AddEvent(const std::string& name, int start_us, int length_us,
                const std::string& arguments = "", int thread = 7,
                const std::string& category = "cpu_op") {
    absl::StrAppend(&json_, R"(,{"ph":"X","cat":")", category, R"(","name":")",
                    name, R"(","tid":)", thread, R"(,"ts":)", start_us,
                    R"(,"dur":)", length_us, R"(,"args":{)", arguments, "}}");
  }

  void AddModule(const std::string& place, int start_us, int end_us) {
    traces_.NoteModule({7, kWallNs + start_us * std::int64_t{1000},
                        kWallNs + end_us * std::int64_t{1000}, 0,
                        ring::TorchOpBody::Kind::kModule, 0},
                       place);
  }

  // The marks put the trace's 0 within 10 us of the wall's.
  void AddMarks() {
    AddEvent(absl::StrCat("tfprof clock ", kWallNs - 5000), 0, 10);
    AddEvent(absl::StrCat("tfprof clock ", kWallNs + 20'000), 30, 10);
    AddEvent(absl::StrCat("tfprof until ", kWallNs + 1'000'000), 2000, 10);
  }

  absl::Status Import(std::int64_t stated_ns = kWallNs) {
    const Path file = folder_.path() / "trace.json";
    Must(WriteFileAtomically(
        file, absl::StrCat(R"({"baseTimeNanoseconds":)", stated_ns,
                           R"(,"traceEvents":[{"ph":"M"})", json_, "]}")));
    BatchBuilder builder([&](const wire::Batch& batch, const std::string& raw) {
      batch_ = batch;
      ASSERT_TRUE(block_.ParseFromString(Must(Decompress(raw, 1 << 20))));
    });
    absl::Status status = traces_.Import(file, builder);
    builder.Flush();
    return status;
  }

  // Each event's name, and the values of its stats.
  std::vector<std::string> Events() const {
    std::vector<std::string> events;
    for (const std::uint32_t index : block_.type()) {
      const wire::EventType& type = block_.types(static_cast<int>(index));
      events.push_back(type.name());
      for (const wire::EventType::Stat& stat : type.stats()) {
        absl::StrAppend(&events.back(), " ",
                        stat.text().empty() ? stat.key() : stat.text());
      }
    }
    return events;
  }

  TemporaryFolder folder_;
  WindowTraces traces_;
  std::string json_;
  wire::Batch batch_;
  wire::EventBlock block_;
};

TEST_F(WindowTracesTest, KeepsTheTracesDateOnlyIfTheMarksAgree) {
  AddMarks();
  AddEvent("aten::mm", 100, 10);
  Must(Import(kWallNs + 3000));
  EXPECT_EQ(batch_.earliest_ns(), kWallNs + 103'000);
  Must(Import(kWallNs + 50'000));
  EXPECT_EQ(batch_.earliest_ns(), kWallNs + 100'000);
}

TEST_F(WindowTracesTest, LeavesOutWhatIsOutsideTheWindow) {
  AddMarks();
  AddEvent("aten::zeros", 15, 1);
  AddEvent("aten::mm", 990, 100);
  AddEvent("aten::add", 1100, 10);
  Must(Import());
  EXPECT_THAT(Events(), ElementsAre("aten::mm"));
}

TEST_F(WindowTracesTest, ABackwardOpOnAnyThreadGetsTheModuleThatMadeItsNode) {
  AddMarks();
  const std::string engine = absl::StrCat(kEngineCall, ": MmBackward0");
  AddEvent("aten::mm", 520, 10, "", 8);
  AddEvent("MmBackward0", 510, 50, R"("Sequence number":4,"Fwd thread id":1)",
           8);
  AddEvent(engine, 500, 100, "", 8);
  AddEvent("aten::to", 110, 10, R"("Sequence number":4,"Fwd thread id":0)");
  AddEvent("aten::mm", 210, 10, R"("Sequence number":4,"Fwd thread id":0)");
  AddEvent("aten::sum", 410, 10, R"("Sequence number":5,"Fwd thread id":0)");
  AddModule("Net.head", 200, 300);
  AddModule("Net", 100, 400);
  Must(Import());
  EXPECT_THAT(Events(), ElementsAre("aten::to Net", "aten::mm Net.head",
                                    "aten::sum", engine + " Net.head backward",
                                    "MmBackward0 Net.head backward",
                                    "aten::mm Net.head backward"));
}

TEST_F(WindowTracesTest, AnOpThatOutlastsItsCallerIsAsynchronous) {
  AddMarks();
  AddEvent("c10d::allreduce_", 100, 20);
  AddEvent("gloo:all_reduce", 110, 500);
  AddEvent("aten::mm", 200, 10);
  Must(Import());
  EXPECT_THAT(Events(), ElementsAre("c10d::allreduce_", "gloo:all_reduce async",
                                    "aten::mm"));
}

TEST_F(WindowTracesTest, CountsWhatTheProfilerHasLost) {
  AddMarks();
  AddEvent("aten::mm", 100, -1);
  AddEvent("cudaLaunchKernel", 200, 5, R"("correlation":1)", 7, "cuda_runtime");
  AddEvent("cudaLaunchKernel", 210, 5, R"("correlation":2)", 7, "cuda_runtime");
  AddEvent("gemm", 220, 5, R"("correlation":1,"device":0)", 3, "kernel");
  Must(Import());
  EXPECT_THAT(batch_.gaps(),
              ElementsAre(HasSubstr("1 event with broken JSON")));
  EXPECT_THAT(block_.correlations().unmeasured(), ElementsAre(2));
}

TEST_F(WindowTracesTest, RefusesATraceWithoutMarks) {
  AddEvent("aten::mm", 100, 10);
  EXPECT_TRUE(absl::IsDataLoss(Import()));
}

}  // namespace
}  // namespace tfprof::trace::torch_json::window_traces_test
