#include "trace/write/xspace/line_sorter.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "proto/xspace.pb.h"
#include "tests/unit/test_support.h"
#include "trace/write/xspace/proto_bytes.h"

namespace tfprof::trace::line_sorter_test {
namespace {

// Line 0 is nearly in order, line 1 has many ties, and line 2 is in no order.
TEST(LineSorter, GivesTheOrderOfAStableSortInAnyAmountOfMemory) {
  struct Added {
    std::uint32_t line;
    Span time;
    std::string bytes;
  };
  Dice dice;
  std::vector<Added> events;
  for (int i = 0; i < 60'000; ++i) {
    const auto line = static_cast<std::uint32_t>(dice.Between(0, 2));
    const std::int64_t start_ns = line == 0   ? i - dice.Between(0, 9)
                                  : line == 1 ? dice.Between(0, 3)
                                              : dice.Between(0, 60'000);
    events.push_back(
        {line,
         {start_ns, start_ns + dice.Between(0, 2)},
         absl::StrCat(i, std::string(i % 9973 == 0 ? 70'000 : 50, 'x'))});
  }
  std::vector<Added> sorted = events;
  std::ranges::stable_sort(sorted, {}, [](const Added& event) {
    return std::tuple(event.line, event.time.start_ns, -event.time.end_ns);
  });
  std::string expected;
  for (const Added& event : sorted)
    AppendBytesField(xspace::Line::kEventsFieldNumber, event.bytes, expected);

  for (const std::size_t memory : {1 << 10, 1 << 20, 48 << 20}) {
    const TemporaryFolder folder;
    LineSorter sorter(folder.path(), memory);
    for (const Added& event : events)
      Must(sorter.Add(event.line, event.time, event.bytes));
    std::string fields;
    for (std::uint32_t line = 0; line < 4; ++line) {
      Must(sorter.VisitInOrder(line, [&](absl::string_view more) {
        absl::StrAppend(&fields, more);
        return absl::OkStatus();
      }));
    }
    EXPECT_TRUE(fields == expected) << memory;
    EXPECT_TRUE(Must(ListDirectory(folder.path())).empty());
  }
}

}  // namespace
}  // namespace tfprof::trace::line_sorter_test
