#include "settings/window_list.h"

#include <chrono>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "settings/values.h"

namespace tfprof {
namespace {

absl::Status AppendRanges(const Entry& entry, std::vector<StepRange>& ranges) {
  TFPROF_ASSIGN_OR_RETURN(const std::string text, RangeTextOf(entry));
  TFPROF_ASSIGN_OR_RETURN(const std::vector<StepRange> parsed,
                          At(entry.line, ParseStepRanges(text)));
  ranges.insert(ranges.end(), parsed.begin(), parsed.end());
  return absl::OkStatus();
}

// As in Keras, [10, 20] is one range and not two steps.
bool IsPairOfNumbers(const YAML::Node& list) {
  std::uint64_t number = 0;
  return list.size() == 2 && absl::SimpleAtoi(list[0].Scalar(), &number) &&
         absl::SimpleAtoi(list[1].Scalar(), &number);
}

absl::Status AppendTimeWindow(int line, const std::vector<Entry>& entries,
                              std::vector<StepRange>& times) {
  constexpr std::chrono::hours kLongest(24 * 366);
  std::map<std::string, std::uint64_t> millis;
  for (const Entry& entry : entries) {
    if (entry.key == "steps") {
      return ErrorAt(entry.line,
                     "a window is by `steps` or by time, but not by both. Make "
                     "them two entries of the list, such as `- steps: 10-20` "
                     "and `- {after: 5m, for: 10s}`.");
    }
    TFPROF_ASSIGN_OR_RETURN(const std::string text, TextOf(entry));
    TFPROF_ASSIGN_OR_RETURN(const Millis time,
                            At(entry.line, ParseDuration(text)));
    if (time > kLongest) {
      return ErrorAt(entry.line,
                     absl::StrCat("`", entry.key,
                                  "` is over a year. Choose a shorter time."));
    }
    millis[entry.key] = time.count();
  }
  if (millis["for"] == 0) {
    return ErrorAt(line,
                   "a window by time needs a length. Give it one with `for`, "
                   "as in `- {after: 5m, for: 10s}`.");
  }
  times.push_back({millis["after"], millis["after"] + millis["for"]});
  return absl::OkStatus();
}

absl::Status AppendWindow(const YAML::Node& item, WindowList& ranges) {
  if (!item.IsMap())
    return AppendRanges({"steps", LineOf(item), item}, ranges.steps);
  if (item["every"]) {
    return ErrorAt(
        LineOf(item),
        "`every` does not belong inside a window. Write it on a line of its "
        "own, without indentation, as in `every: 1000`.");
  }
  TFPROF_ASSIGN_OR_RETURN(const std::vector<Entry> entries,
                          EntriesOf(item, {"steps", "after", "for"}));
  if (item["after"] || item["for"])
    return AppendTimeWindow(LineOf(item), entries, ranges.times);
  return AppendRanges(
      entries.empty() ? Entry{"steps", LineOf(item), {}} : entries[0],
      ranges.steps);
}

absl::StatusOr<WindowList> ReadWindows(const Entry& entry) {
  const YAML::Node& value = entry.value;
  WindowList list;
  if (IsOff(entry)) return list;
  if (value.IsSequence() && value.size() > 0 && !IsPairOfNumbers(value)) {
    for (const auto& item : value)
      TFPROF_RETURN_IF_ERROR(AppendWindow(item, list));
  } else {
    TFPROF_RETURN_IF_ERROR(value.IsMap() ? AppendWindow(value, list)
                                         : AppendRanges(entry, list.steps));
  }
  for (std::vector<StepRange>* ranges : {&list.steps, &list.times}) {
    TFPROF_ASSIGN_OR_RETURN(*ranges,
                            At(entry.line, ToWindows(std::move(*ranges))));
  }
  return list;
}

}  // namespace

ValueKind<WindowList> Windows() {
  return {R"("$ref": "#/$defs/windows")", ReadWindows};
}

}  // namespace tfprof
