#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <vector>

#include "analysis/findings/causes.h"
#include "trace/model/event.h"

namespace tfprof::analysis::memory_growth_test {
namespace {

// The resident megabytes of a healthy Lightning job, in its steps 11 to 18.
const std::vector<double> kSettlingHeap = {909.7, 921.2, 925.4, 932.2,
                                           932.2, 932.2, 935.8, 935.9};

bool Leaks(const std::vector<double>& megabytes, double more_per_step) {
  Profile profile;
  Rank& rank = profile.ranks.emplace_back();
  rank.buffers_events = false;
  MemoryUse& use = rank.memory[trace::kResidentMemory];
  for (std::uint64_t i = 0; i < megabytes.size(); ++i) {
    use.floor_bytes.emplace_back(
        11 + i, (megabytes[i] + more_per_step * static_cast<double>(i)) * 1e6);
  }
  Findings findings;
  FindGrowth(profile, findings);
  return !findings.empty();
}

TEST(ResidentMemory, AHeapThatSettlesIsNoLeak) {
  EXPECT_FALSE(Leaks(kSettlingHeap, 0));
  EXPECT_FALSE(Leaks({900, 910, 918, 924, 927, 929, 930, 932, 933}, 0));
}

TEST(ResidentMemory, ALeakShowsBesideAHeapThatSettles) {
  EXPECT_TRUE(Leaks(kSettlingHeap, 2));
  EXPECT_TRUE(Leaks(std::vector<double>(10, 900), 2));
}

}  // namespace
}  // namespace tfprof::analysis::memory_growth_test
