// The small structures that each op of a training process passes through.

#include <gtest/gtest.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <thread>
#include <vector>

#include "collector/core/process/brief_lock.h"
#include "collector/core/process/per_thread.h"
#include "collector/sources/products/known_products.h"
#include "collector/sources/torch/block_sizes.h"

namespace tfprof::collector {
namespace {

using products::KnownProducts;

TEST(BlockSizes, AgreesWithAMap) {
  static const std::array<char, 4096> kBlocks{};
  std::minstd_rand random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  torch::BlockSizes sizes;
  std::map<const void*, std::int64_t> expected;
  for (std::int64_t bytes = 1; bytes < 100'000; ++bytes) {
    const void* const block = &kBlocks[random() % kBlocks.size()];
    if (random() % 2 == 0) {
      sizes.Put(block, {expected[block] = bytes});
    } else {
      ASSERT_EQ(std::int64_t{sizes.Take(block).bytes}, expected[block]);
      expected.erase(block);
    }
  }
}

TEST(BriefLock, AdmitsOneThreadAtATime) {
  BriefLock lock;
  int count = 0;
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 50'000; ++i) {
        const std::lock_guard guard(lock);
        ++count;
      }
    });
  }
  threads.clear();
  EXPECT_EQ(count, 200'000);
}

TEST(PerThread, GivesEachThreadItsOwn) {
  struct Mark {
    int value = 1;
  };
  PerThread<Mark>().value = 2;
  for (int i = 0; i < 2; ++i)
    std::jthread([] { EXPECT_EQ(PerThread<Mark>().value++, 1); }).join();
  EXPECT_EQ(PerThread<Mark>().value, 2);
}

std::optional<Product> FindWith(KnownProducts& known,
                                const std::shared_ptr<int>& node,
                                std::uint64_t shape) {
  return known.Find(node, [&](KnownProducts::Needs) {
    return std::optional(KnownProducts::Shapes{shape});
  });
}

TEST(KnownProducts, GoesByNodeAndShapes) {
  KnownProducts known;
  const auto node = std::make_shared<int>();
  known.Add(node, {2, 0}, {1}, {.m = 10});
  known.Add(node, {2, 0}, {2}, {.m = 20});
  EXPECT_EQ(FindWith(known, node, 1), Product{.m = 10});
  EXPECT_EQ(FindWith(known, node, 2), Product{.m = 20});
  EXPECT_EQ(FindWith(known, node, 3), std::nullopt);
  EXPECT_EQ(FindWith(known, std::make_shared<int>(), 1), std::nullopt);
}

TEST(KnownProducts, TakesNoNodeForAnEarlierOneAtItsAddress) {
  KnownProducts known;
  int memory = 0;
  const auto make = [&] { return std::shared_ptr<int>(&memory, [](int*) {}); };
  known.Add(make(), {2, 0}, {1}, {.m = 10});
  const std::shared_ptr<int> later = make();
  EXPECT_EQ(FindWith(known, later, 1), std::nullopt);
  known.Add(later, {2, 0}, {2}, {.m = 20});
  EXPECT_EQ(FindWith(known, later, 1), std::nullopt);
}

}  // namespace
}  // namespace tfprof::collector
