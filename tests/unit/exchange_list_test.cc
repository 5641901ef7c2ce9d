#include "analysis/digest/exchange_list.h"

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <optional>

namespace tfprof::analysis::exchange_list_test {
namespace {

// Thread 1 works for the group "a", and thread 2 for "b".
class GlooGroups : public testing::Test {
 protected:
  std::uint32_t Call(absl::string_view group) {
    const trace::ExchangeFacts facts{.group = group};
    return list_.AddCall(0, {.time = Next(),
                             .name = "all_reduce",
                             .kind = trace::Kind::kExchangeCall,
                             .exchange = &facts});
  }
  std::optional<std::uint32_t> RunOn(std::size_t thread) {
    return list_.AddHostEvent(thread,
                              {.time = Next(), .name = "gloo:all_reduce"});
  }

 private:
  trace::Span Next() {
    now_ns_ += 10;
    return {now_ns_, now_ns_ + 5};
  }

  ExchangeList list_;
  std::int64_t now_ns_ = 0;
};

TEST_F(GlooGroups, KeepTheirOwnEndsOnceAThreadIsKnown) {
  Call("b");
  RunOn(2);
  const std::uint32_t a = Call("a");
  const std::uint32_t b = Call("b");
  EXPECT_EQ(RunOn(2), b);
  EXPECT_EQ(RunOn(1), a);
}

TEST_F(GlooGroups, LearnNothingFromAWrongGuess) {
  Call("a");
  Call("b");
  RunOn(2);
  RunOn(1);
  const std::uint32_t a = Call("a");
  const std::uint32_t b = Call("b");
  EXPECT_EQ(RunOn(1), a);
  EXPECT_EQ(RunOn(2), b);
}

}  // namespace
}  // namespace tfprof::analysis::exchange_list_test
