#include "trace/read/records/annotation.h"

#include <gtest/gtest.h>

#include <bit>
#include <string>

#include "absl/strings/str_cat.h"
#include "tests/unit/test_support.h"

namespace tfprof::agent::annotation_test {
namespace {

using Kinds = wire::EventType::Stat;

std::string Parsed(absl::string_view text) {
  trace::Annotation annotation;
  trace::ParseAnnotation(text, annotation);
  std::string shown(annotation.name);
  for (const trace::Stat& stat : annotation.stats) {
    absl::StrAppend(&shown, "|", stat.key, " ");
    if (stat.kind == Kinds::INT64) {
      absl::StrAppend(&shown, "int ", static_cast<std::int64_t>(stat.bits));
    } else if (stat.kind == Kinds::UINT64) {
      absl::StrAppend(&shown, "uint ", stat.bits);
    } else if (stat.kind == Kinds::DOUBLE) {
      absl::StrAppend(&shown, "double ", std::bit_cast<double>(stat.bits));
    } else {
      absl::StrAppend(&shown, "text ", stat.text);
    }
  }
  return shown;
}

TEST(Annotation, GivesEachValueTheNarrowestType) {
  EXPECT_EQ(Parsed("op#a=-5,b=18446744073709551615,c=1e-2,d=5 ms,e=-inf#"),
            "op|a int -5|b uint 18446744073709551615|c double 0.01|d text 5 ms"
            "|e text -inf");
}

TEST(Annotation, KeepsCommasThatBelongToAValue) {
  EXPECT_EQ(
      Parsed("op#shape=(f[1,2],k=3),q='x,y=z',s=it's, ok,n=1#"),
      "op|shape text (f[1,2],k=3)|q text 'x,y=z'|s text it's, ok|n int 1");
}

TEST(Annotation, LeavesOtherTextAsTheName) {
  for (const char* text : {"", "#", "C#", "a=b#", "a#b#", "item #3", "a#k=1"}) {
    EXPECT_EQ(Parsed(text), text);
  }
  EXPECT_EQ(Parsed("item #3#k=#1,empty=#"), "item #3|k text #1");
}

TEST(Annotation, PointsOnlyIntoAnyText) {
  Dice dice;
  const absl::string_view letters = "#=,(['\")a1 ";
  trace::Annotation annotation;
  for (int round = 0; round < 50'000; ++round) {
    std::string text;
    for (auto left = dice.Between(0, 12); left > 0; --left) {
      text += letters[dice.Between(0, std::ssize(letters) - 1)];
    }
    text += '#';
    trace::ParseAnnotation(text, annotation);
    std::size_t bytes = annotation.name.size();
    for (const trace::Stat& stat : annotation.stats) {
      bytes += stat.key.size() + 1 + stat.text.size();
    }
    ASSERT_LE(bytes, text.size()) << text;
  }
}

}  // namespace
}  // namespace tfprof::agent::annotation_test
