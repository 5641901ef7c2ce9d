#include <gtest/gtest.h>

#include <atomic>
#include <set>
#include <thread>
#include <utility>

#include "collector/core/output/ring_writer.h"
#include "tests/unit/ring_contents.h"
#include "tests/unit/test_support.h"

namespace tfprof::ring_test {
namespace {

using agent::RingReader;
using collector::RingWriter;

class Ring : public testing::Test {
 protected:
  RingReader reader_ = Must(RingReader::Create(8 * ring::kChunkBytes));
  RingContents read_;
};

TEST_F(Ring, ARecordCanBeReadAtOnceAndOnlyOnce) {
  RingWriter writer(reader_.view());
  writer.Write(3, ring::EventBody{7, 10, 20}, "op");
  EXPECT_TRUE(reader_.Drain(read_));
  EXPECT_TRUE(reader_.Drain(read_));
  ASSERT_EQ(read_.events.size(), 1);
  EXPECT_EQ(read_.events[0].window, 3);
  EXPECT_EQ(read_.events[0].body.end_ns, 20);
  EXPECT_EQ(read_.events[0].text, "op");
}

TEST_F(Ring, AFullRingCountsWhatItDropsAndStillTakesSteps) {
  RingWriter events(reader_.view());
  for (int i = 0; i < 20'000; ++i) events.Write(0, ring::EventBody{});
  RingWriter(reader_.view(), RingWriter::Priority::kMayUseReserve)
      .Write(0, ring::StepBody{});
  reader_.Drain(read_);
  EXPECT_EQ(read_.events.size(), 6 * ring::kChunkBytes / 32);
  EXPECT_EQ(reader_.view().losses(0).ring_full, 20'000 - read_.events.size());
  EXPECT_EQ(read_.steps.size(), 1);
  EXPECT_TRUE(events.TryWrite(0, ring::EventBody{}));
}

TEST_F(Ring, CutsATextThatIsTooLong) {
  RingWriter(reader_.view())
      .Write(0, ring::EventBody{}, std::string(1 << 20, 'x'));
  reader_.Drain(read_);
  EXPECT_EQ(read_.events.at(0).text.size(), ring::kMaxTextBytes);
}

TEST_F(Ring, ConcurrentWritersRecordsAreReadWholeOrCounted) {
  constexpr int kThreads = 3;
  constexpr int kEach = 50'000;
  const auto text_of = [](std::int64_t number) {
    return std::string(number % 200, static_cast<char>('a' + number % 26));
  };
  std::atomic<int> running = kThreads;
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (std::uint64_t track = 0; track < kThreads; ++track) {
    threads.emplace_back([&, track] {
      RingWriter writer(reader_.view());
      for (int i = 0; i < kEach; ++i) {
        writer.Write(0, ring::EventBody{track, i, i}, text_of(i));
        if (i % 500 == 0) std::this_thread::yield();
      }
      --running;
    });
  }
  while (running > 0) ASSERT_TRUE(reader_.Drain(read_));
  ASSERT_TRUE(reader_.Drain(read_));

  std::set<std::pair<std::uint64_t, std::int64_t>> seen;
  for (const auto& event : read_.events) {
    ASSERT_EQ(event.text, text_of(event.body.start_ns));
    ASSERT_TRUE(seen.emplace(event.body.track, event.body.start_ns).second);
  }
  EXPECT_EQ(seen.size() + reader_.view().losses(0).ring_full, kThreads * kEach);
}

TEST_F(Ring, ReportsOverwrittenMemoryAndReadsOn) {
  RingWriter first(reader_.view());
  RingWriter second(reader_.view());
  RingWriter third(reader_.view());
  for (RingWriter* writer : {&first, &second, &third}) {
    writer->Write(0, ring::EventBody{}, "op");
  }
  reader_.view().state(0).committed = UINT32_MAX;
  reader_.view().data(1)[offsetof(ring::RecordHeader, text_bytes)] = 100;
  EXPECT_FALSE(reader_.Drain(read_));
  EXPECT_EQ(read_.events.size(), 1);
}

}  // namespace
}  // namespace tfprof::ring_test
