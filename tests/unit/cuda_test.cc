// The parts of GPU capture that need neither CUPTI nor its stand-in.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "collector/sources/cuda/buffer_pool.h"
#include "collector/sources/cuda/cupti_search.h"
#include "collector/sources/cuda/occupancy.h"
#include "tests/unit/test_support.h"
#include "trace/link/launches/launch_joiner.h"
#include "trace/read/records/launch_label.h"
#include "trace/write/xspace/xprof_names.h"

namespace tfprof::cuda_test {
namespace {

using collector::cuda::CuptiCandidates;
using collector::cuda::OccupancyPpm;
using collector::cuda::SearchClues;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::EndsWith;
using testing::Not;

cudaOccDeviceProp Gpu(int major, int opt_in_bytes, int reserved_bytes) {
  cudaOccDeviceProp gpu;
  gpu.computeMajor = major;
  gpu.numSms = 80;
  gpu.warpSize = 32;
  gpu.maxThreadsPerBlock = 1024;
  gpu.maxThreadsPerMultiprocessor = 2048;
  gpu.regsPerBlock = gpu.regsPerMultiprocessor = 65536;
  gpu.sharedMemPerBlock = 49152;
  gpu.sharedMemPerBlockOptin = opt_in_bytes;
  gpu.reservedSharedMemPerBlock = reserved_bytes;
  gpu.sharedMemPerMultiprocessor = opt_in_bytes + reserved_bytes;
  return gpu;
}
cudaOccDeviceProp V100() { return Gpu(7, 98304, 0); }
cudaOccDeviceProp A100() { return Gpu(8, 166912, 1024); }

TEST(Occupancy, FollowsRegistersAndSharedMemory) {
  const auto percent = [](const cudaOccDeviceProp& gpu, int registers,
                          int shared_bytes) {
    return OccupancyPpm(gpu,
                        {{1, 1, 1}, {256, 1, 1}, 0, shared_bytes, registers}) /
           1e4;
  };
  EXPECT_EQ(percent(V100(), 32, 0), 100);
  EXPECT_EQ(percent(V100(), 64, 0), 50);
  EXPECT_EQ(percent(V100(), 128, 0), 25);
  EXPECT_EQ(percent(A100(), 32, 64 << 10), 25);
}

TEST(Occupancy, NoShapeOrGpuCanCrashIt) {
  Dice dice;
  const auto any = [&] {
    const std::array<std::int64_t, 4> limits = {1, 64, 70'000, INT32_MAX};
    return static_cast<std::int32_t>(
        dice.Between(-1, limits[dice.Between(0, 3)]));
  };
  for (int round = 0; round < 20'000; ++round) {
    const ring::LaunchShape shape = {
        {any(), any(), any()}, {any(), any(), 1}, any(), any(), any() % 65536};
    for (const cudaOccDeviceProp& gpu :
         {V100(), A100(), cudaOccDeviceProp(), Gpu(99, 0, 0)}) {
      EXPECT_THAT(OccupancyPpm(gpu, shape),
                  testing::AllOf(testing::Ge(-1), testing::Le(1'000'000)));
    }
  }
}

SearchClues Clues(std::vector<std::string> libraries, int driver, int gpu) {
  return {
      std::move(libraries), driver, gpu, [](const char* name) {
        return std::string(name == std::string("CUDA_HOME") ? "/sw/cuda" : "");
      }};
}

TEST(CuptiSearch, AMappedCopyIsTheOnlyChoice) {
  EXPECT_THAT(CuptiCandidates(Clues(
                  {"/a/libcudart.so.13", "/b/libcupti-1a2b.so.12"}, 13000, 80)),
              ElementsAre("/b/libcupti-1a2b.so.12"));
}

TEST(CuptiSearch, TheRuntimeDecidesTheVersionAndWheelsComeBeforeToolkits) {
  const auto paths = CuptiCandidates(
      Clues({"/env/site-packages/nvidia/cuda_runtime/lib/libcudart.so.12"},
            13000, 80));
  EXPECT_THAT(paths, Each(EndsWith("libcupti.so.12")));
  const auto toolkit = std::find(paths.begin(), paths.end(),
                                 "/sw/cuda/extras/CUPTI/lib64/libcupti.so.12");
  ASSERT_NE(toolkit, paths.end());
  EXPECT_THAT(
      std::vector(paths.begin(), toolkit),
      Contains("/env/site-packages/nvidia/cuda_cupti/lib/libcupti.so.12"));
}

TEST(CuptiSearch, NeverOffersOneThatTheDriverOrGpuCannotUse) {
  for (const SearchClues& clues :
       {Clues({}, 13000, 70), Clues({}, 12040, 80)}) {
    const auto paths = CuptiCandidates(clues);
    EXPECT_EQ(paths.front(), "libcupti.so.12");
    EXPECT_THAT(paths, Contains("libcupti.so.11.8"));
    EXPECT_THAT(paths, Each(Not(EndsWith(".13"))));
  }
}

TEST(CuptiSearch, CudaElevenTakesTheOneBesideItsRuntimeUnlessThatIsTooOld) {
  const auto paths =
      CuptiCandidates(Clues({"/env/lib/libcudart.so.11.0"}, 11040, 70));
  const auto place = [&](const char* path) {
    EXPECT_THAT(paths, Contains(path));
    return std::ranges::find(paths, path) - paths.begin();
  };
  EXPECT_LT(place("/env/lib/libcupti.so.11.2"),
            place("/sw/cuda/lib64/libcupti.so.11.8"));
  EXPECT_LT(place("/sw/cuda/lib64/libcupti.so.11.2"),
            place("/env/lib/libcupti.so.11.1"));
}

TEST(BufferPool, FiveHundredThreadsEachGetABufferWithinTheBudget) {
  collector::cuda::BufferPool pool;
  std::vector<std::uint8_t*> buffers;
  for (int thread = 0; thread < 500; ++thread) {
    const auto buffer = pool.Lend();
    ASSERT_FALSE(buffer.empty());
    buffers.push_back(buffer.data());
  }
  EXPECT_LE(pool.peak_bytes(), 64'000'000);
  std::uint8_t foreign = 0;
  pool.TakeBack(&foreign);
  pool.TakeBack(buffers[0]);
  EXPECT_TRUE(pool.AreBack(1));
  EXPECT_FALSE(pool.AreBack(2));
}

TEST(LaunchLabel, NamesTheInnermostOp) {
  EXPECT_EQ(trace::ParseLaunchLabel(
                "while:While::dense/MatMul:MatMul#shape=(a::b)#::lock")
                .op(),
            "dense/MatMul:MatMul");
  const wire::LaunchLabel label = trace::ParseLaunchLabel(
      "XlaModule:#prefix=jit(step)/,hlo_module=jit_step,program_id=3#::"
      "Thunk:#name=dense/dot_general,hlo_op=fusion.1#");
  EXPECT_EQ(label.op(), "jit(step)/dense/dot_general");
  EXPECT_EQ(label.xla_op(), "fusion.1");
  EXPECT_EQ(label.xla_module(), "jit_step");
  EXPECT_EQ(
      trace::ParseLaunchLabel("XlaModule:#hlo_module=m#::Thunk:#hlo_op=copy#")
          .op(),
      "m/copy");
}

TEST(LaunchLabel, OlderXlaNamesTheModuleInEachThunk) {
  const wire::LaunchLabel label = trace::ParseLaunchLabel(
      "cluster_0/"
      "xla_run:_XlaRun::Thunk:#hlo_op=fusion.1,hlo_module=cluster_0#");
  EXPECT_EQ(label.op(), "cluster_0/fusion.1");
  EXPECT_EQ(label.xla_module(), "cluster_0");
}

TEST(OpNames, TakeAFormThatXProfParses) {
  EXPECT_EQ(trace::XProfOpName("aten::mm"), "aten.mm:mm");
  EXPECT_EQ(trace::XProfOpName("dense/MatMul:MatMul"), "dense/MatMul:MatMul");
  EXPECT_EQ(trace::XProfOpName("jit(f)/dot_general"), "jit(f)/dot_general:");
}

// Against a direct search, with everything added in a random order.
TEST(LaunchJoiner, FindsTheInnermostScopeOfEachLaunch) {
  using trace::Launch;
  struct Scope {
    std::uint32_t thread;
    trace::Span time;
  };
  Dice dice;
  std::vector<Scope> scopes;
  for (int i = 0; i < 600; ++i) {
    const std::int64_t start = dice.Between(0, 200) * 1000 + i;
    scopes.push_back({static_cast<std::uint32_t>(i % 3),
                      {start, start + dice.Between(1, 3000)}});
  }
  const TemporaryFolder folder;
  trace::LaunchJoiner joiner(folder.path(), 256 << 10);
  std::map<std::string, trace::OpId> expected;
  for (std::uint32_t i = 1; i <= 6000; ++i) {
    // Ranks have the same ids, and those wrap around.
    const trace::Correlation id = {i % 3, (i / 3 - 1000) * 2 + 1};
    const std::int64_t time = dice.Between(0, 200'000);
    std::int64_t latest_start = -1;
    trace::OpId& op = expected[std::to_string(i)];
    for (std::size_t each = 0; each < scopes.size(); ++each) {
      const auto& [thread, span] = scopes[each];
      if (thread != id.rank || time < span.start_ns || time >= span.end_ns ||
          span.start_ns < latest_start)
        continue;
      latest_start = span.start_ns;
      op = each + 1;
    }
    Must(joiner.AddWork(id, std::to_string(i)));
    Must(joiner.AddCall(id.rank, id, time));
    if (i % 10 == 0) Must(joiner.AddLabel(id, op = 9999));
  }
  for (std::size_t each = 0; each < scopes.size(); ++each) {
    Must(joiner.AddScope(scopes[each].thread, scopes[each].time, each + 1,
                         false));
  }
  std::map<std::string, trace::OpId> found;
  Must(joiner.Join(
      [&](std::uint32_t, const Launch& launch, absl::string_view work) {
        EXPECT_EQ(launch.place, Launch::Place::kInWindow);
        found[std::string(work)] = launch.op;
        return absl::OkStatus();
      }));
  EXPECT_EQ(found, expected);
}

}  // namespace
}  // namespace tfprof::cuda_test
