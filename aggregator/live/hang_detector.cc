#include "aggregator/live/hang_detector.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "aggregator/live/stack_groups.h"
#include "base/text/text.h"

namespace tfprof::aggregator {

bool HangDetector::IsStalled(Millis now) const {
  // An evaluation or a checkpoint may be long, but can hang too.
  constexpr int kPatienceWithAsides = 12;
  const Millis timeout =
      store_.config().hang_timeout *
      (table_.AnyAside() == AsideKind::kNone ? 1 : kPatienceWithAsides);
  return timeout > Millis(0) &&
         (table_.has_steps() || store_.config().sets_hang_timeout) &&
         table_.TimeWithoutProgress(now) > timeout;
}

void HangDetector::Watch(Millis now) {
  constexpr int kFreeHangReports = 3;
  const Millis pause = table_.TimeWithoutStep(now).value_or(Millis(0));
  if (const Millis before = std::exchange(pause_, pause); pause < before)
    longest_ended_pause_ = std::max(longest_ended_pause_, before);
  // Long validations must neither fill the log nor hide a real hang.
  const bool is_news = is_hung_ || hang_reports_ < kFreeHangReports ||
                       pause > 2 * longest_ended_pause_;
  const bool was_hung =
      std::exchange(is_hung_, is_news && IsStalled(now) && !store_.is_closed());
  if (!is_hung_ || was_hung) return;
  has_hang_to_report_ = true;
  GatherStacks(now);
}

std::uint32_t HangDetector::GatherStacks(Millis now) {
  if (gathering_since_) return round_;
  gathering_since_ = now;
  return ++round_;
}

void HangDetector::Hear(const wire::Stacks& stacks) {
  if (gathering_since_ && stacks.round() == round_ &&
      table_.ranks().contains(stacks.rank()))
    stacks_[stacks.rank()] = stacks;
}

bool HangDetector::Poll(Millis now) {
  constexpr Millis kLongestGathering(5000);
  constexpr int kFramesInLog = 8;
  const auto is_awaited = [&](const auto& entry) {
    return table_.IsRunning(entry.second) && !stacks_.contains(entry.first);
  };
  if (!gathering_since_ || (now - *gathering_since_ < kLongestGathering &&
                            std::ranges::any_of(table_.ranks(), is_awaited)))
    return false;
  gathering_since_.reset();
  finished_round_ = round_;
  stack_groups_.Clear();
  table_.DescribeAll(now, stack_groups_);
  GroupStacks(std::exchange(stacks_, {}), stack_groups_);
  std::vector<std::string> lines = StackLines(stack_groups_, kFramesInLog);
  stack_groups_.clear_ranks();
  if (!std::exchange(has_hang_to_report_, false) || !IsStalled(now))
    return false;
  ++hang_reports_;
  lines.front().insert(
      0, absl::StrCat("no step has ended for ",
                      table_.TimeWithoutStep(now)->count() / 1000, " s: "));
  for (const std::string& line : lines) Say(line);
  Say("the job is left running. `tfprof status --stacks` shows where it is "
      "now. If such a pause is normal, raise `hang_timeout` in the config.");
  return true;
}

}  // namespace tfprof::aggregator
