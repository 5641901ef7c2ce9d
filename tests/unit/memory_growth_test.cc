#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "analysis/findings/causes.h"
#include "trace/model/event.h"

namespace tfprof::analysis::memory_growth_test {
namespace {

// The resident megabytes of a healthy Lightning job, in its steps 11 to 18.
std::vector<double> SettlingHeap() {
  return {909.7, 921.2, 925.4, 932.2, 932.2, 932.2, 935.8, 935.9};
}
// Those of a healthy Keras job on PyTorch.
std::vector<double> LumpyHeap() {
  return {992.1, 996.4, 1002.8, 998.6, 1002.8, 1006.9, 1015.3, 1015.3};
}

Profile WithHeap(const std::vector<double>& megabytes, double more_per_step,
                 bool has_line = false) {
  Profile profile;
  Rank& rank = profile.ranks.emplace_back();
  rank.buffers_events = false;
  if (has_line)
    rank.causes.add_memory()->add_growing()->set_bytes(more_per_step * 1e6);
  MemoryUse& use = rank.memory[trace::kResidentMemory];
  for (std::uint64_t i = 0; i < megabytes.size(); ++i) {
    use.floor_bytes.emplace_back(
        11 + i, (megabytes[i] + more_per_step * static_cast<double>(i)) * 1e6);
  }
  return profile;
}

bool Leaks(const std::vector<double>& megabytes, double more_per_step,
           bool has_line = false) {
  Findings findings;
  FindGrowth(WithHeap(megabytes, more_per_step, has_line), findings);
  return !findings.empty();
}

TEST(ResidentMemory, AHeapThatSettlesIsNoLeak) {
  EXPECT_FALSE(Leaks(SettlingHeap(), 0));
  EXPECT_FALSE(Leaks({900, 910, 918, 924, 927, 929, 930, 932, 933}, 0));
}

TEST(ResidentMemory, AHeapThatWandersIsNoLeak) {
  EXPECT_FALSE(Leaks(LumpyHeap(), 0));
  // These are of a healthy DDP job with tensors of 4 MB.
  EXPECT_FALSE(Leaks({804.9, 807.3, 820.6, 828.9, 826.1, 834.5, 842.9, 842.9,
                      855.5, 859.7, 859.7},
                     0));
}

TEST(ResidentMemory, AnEvenRiseIsALeakWhereverItsSamplesFall) {
  EXPECT_TRUE(Leaks(std::vector<double>(10, 900), 2));
  EXPECT_TRUE(Leaks({900, 902, 902, 900, 900, 902, 900, 902, 900, 900}, 2));
}

TEST(ResidentMemory, ALeakOnARestlessHeapNeedsALineOrMoreSteps) {
  for (std::vector<double> heap : {SettlingHeap(), LumpyHeap()}) {
    EXPECT_TRUE(Leaks(heap, 2, /*has_line=*/true));
    heap.resize(26, heap.back());
    EXPECT_FALSE(Leaks(heap, 0));
    EXPECT_TRUE(Leaks(heap, 3));
  }
}

TEST(ResidentMemory, ARiseThatCannotBeJudgedIsNotCalledChecked) {
  const auto is_unchecked = [](Profile profile) {
    profile.has_steps = true;
    profile.median_step_seconds = 1;
    Findings findings;
    FindGrowth(profile, findings);
    return std::ranges::count(FindUnchecked(profile, findings), "memory_growth",
                              &summary::Unchecked::kind) > 0;
  };
  EXPECT_FALSE(Leaks(LumpyHeap(), 1));
  EXPECT_TRUE(is_unchecked(WithHeap(LumpyHeap(), 1)));
  EXPECT_FALSE(is_unchecked(WithHeap(LumpyHeap(), 1, /*has_line=*/true)));
  EXPECT_FALSE(is_unchecked(WithHeap(std::vector<double>(10, 900), 0)));

  // An allocator's counts say nothing of a leak outside it.
  for (const double more_per_step : {0.0, 9.0}) {
    Profile brief = WithHeap({900, 900, 900}, more_per_step);
    for (std::uint64_t step = 10; step <= 20; ++step)
      brief.ranks[0].memory["torch cpu"].floor_bytes.emplace_back(step, 1e6);
    EXPECT_EQ(is_unchecked(std::move(brief)), more_per_step > 0);
  }
}

}  // namespace
}  // namespace tfprof::analysis::memory_growth_test
