// Buffers that CUPTI 13.0 filled on an H100, from gpu_check/cupti_probe.py.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstring>
#include <string>
#include <vector>

#include "collector/sources/cuda/record_decoder.h"
#include "tests/unit/ring_contents.h"
#include "tests/unit/test_support.h"

namespace tfprof::collector::cuda::real_buffers_test {
namespace {

using ::testing::ElementsAre;

// Where that library puts things, whatever our headers say.
constexpr std::size_t kKernelBytes = 216, kKernelStart = 16, kKernelName = 104;
constexpr std::size_t kCallBytes = 40, kCallStart = 8;

bool IsKernel(const std::uint8_t* record) { return record[0] == 10; }

CUptiResult Next(std::uint8_t* buffer, std::size_t bytes,
                 CUpti_Activity** record) {
  auto* next = reinterpret_cast<std::uint8_t*>(*record);
  next = next == nullptr ? buffer
                         : next + (IsKernel(next) ? kKernelBytes : kCallBytes);
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return next < buffer + bytes ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

CUptiResult NameOf(CUpti_CallbackDomain /*domain*/, std::uint32_t id,
                   const char** name) {
  *name = id == 307 ? "cuLaunchKernel" : "cuCtxSynchronize";
  return CUPTI_SUCCESS;
}

// Moves its times to the present, and its kernel's name into this process.
std::vector<std::uint8_t> Revived(const std::string& file) {
  const std::string stored =
      Must(ReadFile(Path(__FILE__).parent_path() / "../fixtures/h100" / file,
                    std::size_t{1} << 10));
  std::vector<std::uint8_t> bytes(stored.begin(), stored.end());
  std::int64_t launch_ns = 0;
  std::memcpy(&launch_ns, &bytes.at(kKernelBytes + kCallStart), 8);
  const std::int64_t shift_ns = WallNs() - launch_ns;
  for (std::size_t at = 0; at < bytes.size();
       at += at == 0 ? kKernelBytes : kCallBytes) {
    for (const std::size_t end : {0, 8}) {
      std::uint8_t* field =
          &bytes.at(at + (at == 0 ? kKernelStart : kCallStart) + end);
      std::int64_t time_ns = 0;
      std::memcpy(&time_ns, field, 8);
      time_ns += time_ns == 0 ? 0 : shift_ns;
      std::memcpy(field, &time_ns, 8);
    }
  }
  const char* name = "probe";
  std::memcpy(&bytes.at(kKernelName), static_cast<void*>(&name), 8);
  return bytes;
}

std::vector<RingContents::CallbackRecord> Decoded(const std::string& file) {
  agent::RingReader reader =
      Must(agent::RingReader::Create(8 * ring::kChunkBytes));
  RecordDecoder decoder(reader.view());
  decoder.AddWindow(0);
  decoder.SetRecording(0, true);
  const Cupti cupti{.get_callback_name = NameOf, .get_next_record = Next};
  std::vector<std::uint8_t> buffer = Revived(file);
  decoder.Decode(cupti, CallTable(cupti), buffer);
  RingContents contents;
  reader.Drain(contents);
  std::erase_if(contents.callback_records, [](const auto& record) {
    return std::holds_alternative<ring::GpuBody>(record.body);
  });
  return contents.callback_records;
}

TEST(RealBuffers, AKernelAndItsCallsAreRead) {
  const auto records = Decoded("finished-kernel.bin");
  ASSERT_EQ(records.size(), 3);
  const auto& kernel = std::get<ring::KernelBody>(records[0].body);
  EXPECT_EQ(records[0].text, "probe");
  EXPECT_EQ(kernel.work.end_ns - kernel.work.start_ns, 896);
  EXPECT_EQ(kernel.work.stream, 13);
  EXPECT_EQ(kernel.work.graph, 0);
  EXPECT_THAT(kernel.shape.block, ElementsAre(1, 1, 1));
  EXPECT_EQ(kernel.shape.registers, 16);
  const auto& launch = std::get<ring::CudaCallBody>(records[1].body);
  EXPECT_EQ(records[1].text, "cuLaunchKernel");
  EXPECT_EQ(launch.correlation, kernel.work.correlation);
  EXPECT_EQ(kernel.work.start_ns - launch.start_ns, 46'366);
  EXPECT_EQ(records[2].text, "cuCtxSynchronize");
}

TEST(RealBuffers, AKernelThatWasFlushedByForceIsUnmeasured) {
  const auto records = Decoded("unfinished-kernel.bin");
  ASSERT_EQ(records.size(), 2);
  EXPECT_TRUE(std::holds_alternative<ring::UnmeasuredBody>(records[0].body));
  EXPECT_EQ(records[1].text, "cuLaunchKernel");
}

}  // namespace
}  // namespace tfprof::collector::cuda::real_buffers_test
