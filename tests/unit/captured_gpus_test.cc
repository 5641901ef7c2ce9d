// GPU events from the files of TensorFlow's and JAX's own profilers.

#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "proto/layouts/gpu_outcomes.h"
#include "report/text/text_report.h"
#include "tests/unit/analysis_support.h"
#include "trace/read/records/capture_file.h"

namespace tfprof::captured_gpus_test {
namespace {

using ::testing::Contains;
using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;

constexpr std::int64_t kEpochNs = 1'700'000'000'000'000'000;
constexpr const char* kOp = "net/dense/MatMul:MatMul";

auto IsMs(double milliseconds) { return DoubleNear(milliseconds / 1e3, 2e-5); }

// One rank, with steps of 100 ms and the files that its framework wrote.
class CapturedRank {
 public:
  explicit CapturedRank(std::uint64_t steps) {
    builder_.AddClockPair({kEpochNs, 0, 0});
    for (std::uint64_t step = 1; step <= steps; ++step)
      builder_.AddStep({step, 1, StartOf(step), StartOf(step + 1), 1, 1});
  }

  trace::BatchBuilder& builder() { return builder_; }

  // The profiler was started with that step.
  void Import(const std::string& bytes, std::uint64_t step = 1) {
    const Path path = folder_.path() / absl::StrCat("capture-", step);
    Must(File::Open(path, O_WRONLY | O_CREAT)->Write(bytes));
    const UniqueFd file(open(path.c_str(), O_RDONLY));
    Must(trace::ImportCaptureFile(file.get(), StartOf(step), builder_));
  }

  // Links, writes and analyses, as the aggregator does.
  analysis::Run Publish() {
    builder_.Close();
    std::map<std::uint32_t, trace::TimeMap> clocks;
    clocks.try_emplace(0, std::vector<ClockPair>{{kEpochNs, 0, 0}},
                       [](const ClockPair&) { return 0; });
    const trace::HostIndex host =
        Must(Must(trace::HostCatalog::Read(
                      {journal_.folder() / "node0.host.journal"}, {}))
                 .IndexOf({}));
    const Path path = folder_.path() / "node0.xplane.pb";
    trace::Progress progress;
    contents = Must(trace::WriteHostFile(
        host, {folder_.path(), clocks, {.sort_memory_bytes = 1 << 20}},
        kEpochNs, path, progress));
    summary::Summary known;
    known.set_format(1);
    known.add_hosts();
    *known.add_ranks()->mutable_gpu() = counts().gpu();
    for (const std::string& gap : host.ranks.at(0).gaps)
      known.add_warnings(gap);
    return analysis::Analyse({path}, known, [](std::uint64_t) {});
  }

  const wire::HostContents::Rank& counts() const {
    return contents.ranks().at(0);
  }

  wire::HostContents contents;

 private:
  static std::int64_t StartOf(std::uint64_t step) {
    return kEpochNs + static_cast<std::int64_t>(step - 1) * 100'000'000;
  }

  TemporaryFolder folder_;
  trace::WindowJournal journal_{folder_.path() / "window"};
  trace::BatchBuilder builder_{
      [this](const wire::Batch& batch, const std::string& payload) {
        Must(journal_.Append("node0", batch, payload));
      }};
};

// The launch is at `at`, and the work runs for `length` from `start`.
void AddWork(SpaceBuilder& space, const std::string& name, std::int64_t id,
             double at, double start, double length,
             SpaceBuilder::Stats stats) {
  stats["correlation_id"] = id;
  space.Add(-1, "python", name, at, at + 0.01, stats);
  if (name == "gemm") stats["kernel_details"] = "regs:32";
  space.Add(-1, "Stream #7", name, start, start + length, stats);
}

std::vector<std::string> NamesOf(const auto& rows) {
  std::vector<std::string> names;
  for (const summary::Row& row : rows) names.push_back(row.name());
  return names;
}

TEST(CapturedGpus, WorkGetsItsStepAndOpAlthoughEachFileNumbersItAnew) {
  CapturedRank rank(6);
  for (std::uint64_t step = 1; step <= 6; ++step) {
    SpaceBuilder space;
    AddWork(space, "MemcpyH2D", 1, 0, 1, 9, {{"memcpy_details", "size:4"}});
    AddWork(space, "gemm", 2, 2, 10, 90,
            {{step % 2 == 0 ? "tf_op" : "level 0", kOp}});
    space.Add(-1, "Stream #7", "cuMemAlloc", 0, 50,
              {{"memalloc_details", "4"}});
    rank.Import(space.Bytes(), step);
  }
  const analysis::Run run = rank.Publish();
  const summary::GpuActivity& gpu = rank.counts().gpu();
  EXPECT_EQ(gpu.kernels(), 6);
  EXPECT_EQ(gpu.copies(), 6);
  EXPECT_EQ(gpu.calls(), 12);
  EXPECT_EQ(gpu.unattributed_share(), 0);
  EXPECT_EQ(gpu.kernels_before_launch(), 0);
  for (const analysis::Step& step : run.profile.ranks.front().steps) {
    EXPECT_THAT(step.seconds(), IsMs(100));
    EXPECT_THAT(step.phases[analysis::kCompute], IsMs(90));
    EXPECT_THAT(step.phases[analysis::kInput], IsMs(9));
  }
  EXPECT_THAT(NamesOf(run.summary.analysis().ops()), ElementsAre(kOp));
  EXPECT_THAT(NamesOf(run.summary.analysis().layers()),
              Contains(HasSubstr("dense")));
}

TEST(CapturedGpus, XlasKernelsGetTheirOwnOpsAndNotTheOuterAnnotation) {
  CapturedRank rank(1);
  SpaceBuilder space;
  AddWork(space, "gemm", 1, 1, 2, 10,
          {{"tf_op", "XlaModule:"},
           {"prefix", "jit(f)"},
           {"hlo_module", "jit_f"},
           {"name", "dense/dot_general"},
           {"hlo_op", "dot.1"}});
  AddWork(space, "gemm", 2, 2, 12, 10,
          {{"tf_op", "run:_XlaRun"},
           {"hlo_module", "cluster"},
           {"hlo_op", "dot.2"}});
  rank.Import(space.Bytes());
  EXPECT_THAT(
      NamesOf(rank.Publish().summary.analysis().ops()),
      UnorderedElementsAre("jit(f)/dense/dot_general", "cluster/dot.2"));
}

TEST(CapturedGpus, WhatTheTracerHasDroppedIsCountedOrTold) {
  CapturedRank rank(1);
  SpaceBuilder space;
  AddWork(space, "gemm", 1, 1, 2, 10, {});
  space.Add(-1, "python", "gemm", 3, 4, {{"correlation_id", 2}});
  space.Add(-1, "python", "cuStreamSynchronize", 5, 6, {{"correlation_id", 3}});
  xspace::Space complaints;
  complaints.add_warnings("Detected GPU events dropped on node0");
  complaints.add_warnings("No step marker observed");
  rank.Import(space.Bytes() + complaints.SerializeAsString());
  EXPECT_THAT(rank.Publish().summary.warnings(),
              ElementsAre(HasSubstr("says: Detected GPU events dropped")));
  EXPECT_EQ(rank.counts().unmeasured(), 1);
}

// The host launches for 5 ms, collects garbage for 10, and then waits.
analysis::Run RunOfWaitingHost(bool has_gpu, int steps_with_kernels) {
  CapturedRank rank(8);
  if (has_gpu) rank.builder().AddGpu({.ordinal = kUntracedGpu}, "");
  SpaceBuilder space;
  for (int step = 0; step < 8; ++step) {
    const double start = 100 * step;
    space.Add(-1, "python", kOp, start, start + 5);
    space.Add(-1, "python", "Python GC", start + 5, start + 15);
    if (step < steps_with_kernels)
      AddWork(space, "gemm", step + 1, start + 1, start + 1, 99, {});
  }
  rank.Import(space.Bytes());
  return rank.Publish();
}

TEST(UnseenGpu, TheHostIsBlamedOnlyInAJobWithoutAGpu) {
  const analysis::Run on_cpu = RunOfWaitingHost(false, 0);
  ASSERT_EQ(on_cpu.summary.findings_size(), 2);
  EXPECT_EQ(on_cpu.summary.findings(0).kind(), "outside_ops");
  EXPECT_EQ(on_cpu.summary.findings(1).kind(), "garbage_collection");

  const analysis::Run unseen = RunOfWaitingHost(true, 0);
  EXPECT_THAT(unseen.summary.findings(), IsEmpty());
  EXPECT_EQ(
      report::ShortAnswer(unseen.summary).front(),
      "a step of 100 ms cannot be broken down, because the GPU was not seen.");
  EXPECT_THAT(unseen.summary.warnings(),
              ElementsAre(HasSubstr("tfprof doctor")));
}

TEST(UnseenGpu, TheFrameworksKernelsCountAsSeenInTheirStepsAlone) {
  const analysis::Run seen = RunOfWaitingHost(true, 8);
  EXPECT_THAT(seen.summary.analysis().breakdown().compute_seconds(), IsMs(99));
  EXPECT_THAT(seen.summary.warnings(), IsEmpty());

  const analysis::Run half = RunOfWaitingHost(true, 4);
  EXPECT_THAT(half.summary.findings(), IsEmpty());
  EXPECT_THAT(report::ShortAnswer(half.summary).front(),
              HasSubstr("the GPU was not seen in some steps"));
}

}  // namespace
}  // namespace tfprof::captured_gpus_test
