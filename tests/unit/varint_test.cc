// The quick way to read a number gives what libprotobuf has written.

#include <gtest/gtest.h>

#include <string>

#include "proto/xspace.pb.h"
#include "trace/read/xspace/field_cursor.h"

namespace tfprof::trace::varint_test {
namespace {

TEST(Varints, AreReadAtEachLengthWhateverFollows) {
  for (int bits = 0; bits < 64; ++bits) {
    const std::uint64_t power = std::uint64_t{1} << bits;
    for (const std::uint64_t value :
         {power - 1, power, 0xB5AD4ECEDA1CE2A9 >> bits, UINT64_MAX >> bits}) {
      xspace::Stat stat;
      stat.set_uint64_value(value);
      const std::string expected = stat.SerializeAsString().substr(1);
      for (const std::string& rest :
           {std::string(), std::string(9, '\xFF'), std::string(9, '\x7F')}) {
        const std::string bytes = expected + rest;
        absl::string_view left = bytes;
        std::uint64_t taken = 0;
        ASSERT_TRUE(TakeVarint(left, taken));
        ASSERT_EQ(taken, value);
        ASSERT_EQ(left, rest);
      }
    }
  }
}

}  // namespace
}  // namespace tfprof::trace::varint_test
