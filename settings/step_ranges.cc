#include "settings/step_ranges.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "proto/layouts/collector_protocol.h"

namespace tfprof {
namespace {

constexpr std::uint64_t kMaxStep = 1'000'000'000'000'000;

absl::Status NotARange(absl::string_view text) {
  return absl::InvalidArgumentError(absl::StrCat(
      "`", text,
      "` is not a range of steps. Write the first and the last step, such as "
      "10-20, or several ranges, such as 10-20, 500-520."));
}

bool ParseStep(absl::string_view text, std::uint64_t& step) {
  return absl::SimpleAtoi(text, &step) && step <= kMaxStep;
}

absl::StatusOr<StepRange> ParseRange(absl::string_view range,
                                     absl::string_view whole_text) {
  const std::vector<absl::string_view> ends = absl::StrSplit(range, '-');
  StepRange steps{};
  if (ends.size() > 2 || !ParseStep(ends.front(), steps.first) ||
      !ParseStep(ends.back(), steps.last)) {
    return NotARange(whole_text);
  }
  if (steps.first == 0 || steps.last == 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("`", whole_text,
                     "` has step 0, but steps count from 1. Start at 1 or "
                     "later."));
  }
  if (steps.first > steps.last) {
    return absl::InvalidArgumentError(
        absl::StrCat("`", whole_text, "` ends before it starts. Write ",
                     steps.last, "-", steps.first, "."));
  }
  return steps;
}

}  // namespace

std::string WithoutDecoration(absl::string_view text) {
  // Editors turn a hyphen into a dash or a minus, and a space into a hard one.
  std::string plain = absl::StrReplaceAll(text, {{"..", "-"},
                                                 {"\u2013", "-"},
                                                 {"\u2014", "-"},
                                                 {"\u2212", "-"},
                                                 {"\u00a0", " "}});
  absl::StripAsciiWhitespace(&plain);
  if ((absl::StartsWith(plain, "[") && absl::EndsWith(plain, "]")) ||
      (absl::StartsWith(plain, "(") && absl::EndsWith(plain, ")"))) {
    plain = plain.substr(1, plain.size() - 2);
  }
  return plain;
}

absl::StatusOr<std::vector<StepRange>> ParseRanks(absl::string_view text) {
  const std::string plain = WithoutDecoration(text);
  std::vector<StepRange> ranges;
  for (const absl::string_view part : absl::StrSplit(plain, ',')) {
    const std::vector<absl::string_view> ends = absl::StrSplit(part, '-');
    StepRange& range = ranges.emplace_back();
    if (ends.size() > 2 || !ParseStep(ends.front(), range.first) ||
        !ParseStep(ends.back(), range.last) || range.first > range.last) {
      return absl::InvalidArgumentError(
          absl::StrCat("`", text,
                       "` is not a list of ranks. Write `all`, or numbers and "
                       "ranges, such as 0-3, 8."));
    }
  }
  return ranges;
}

absl::StatusOr<std::vector<StepRange>> ParseStepRanges(absl::string_view text) {
  std::string plain = WithoutDecoration(text);
  // Without a hyphen, a comma is Keras's. Three bare numbers are then refused,
  // as they could mean three steps or a mistake.
  if (!absl::StrContains(plain, '-')) absl::StrReplaceAll({{",", "-"}}, &plain);

  std::vector<StepRange> ranges;
  for (const absl::string_view part : absl::StrSplit(plain, ',')) {
    TFPROF_ASSIGN_OR_RETURN(const StepRange range, ParseRange(part, text));
    ranges.push_back(range);
  }
  return ranges;
}

absl::StatusOr<std::vector<StepRange>> ToWindows(
    std::vector<StepRange> ranges) {
  std::sort(ranges.begin(), ranges.end());
  std::vector<StepRange> windows;
  for (const StepRange& range : ranges) {
    if (!windows.empty() && range.first <= windows.back().last) {
      windows.back().last = std::max(windows.back().last, range.last);
    } else {
      windows.push_back(range);
    }
  }
  if (windows.size() > collector_protocol::kMaxWindows) {
    return absl::InvalidArgumentError(
        absl::StrCat("there are ", windows.size(),
                     " windows, which is too many. Use `every` to profile "
                     "again and again, or list at most ",
                     collector_protocol::kMaxWindows, "."));
  }
  return windows;
}

}  // namespace tfprof
