#include "analysis/findings/line_blame.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/digest/sample_traits.h"
#include "base/text/text.h"
#include "trace/samples/stack_meaning.h"

namespace tfprof::analysis {
namespace {

// Fewer samples could be anywhere.
constexpr double kFewestSamples = 2.99;
// A line must stand out from what is usual by this many standard deviations.
constexpr double kDeviations = 2;

template <typename Key>
std::pair<Key, double> Largest(const std::map<Key, double>& seconds) {
  return *std::ranges::max_element(
      seconds, {}, [](const auto& each) { return each.second; });
}

}  // namespace

void LineBlame::Add(const Rank& rank, double weight, const UseFilter& counts,
                    const UseFilter& can_be_named) {
  const double per_sample = rank.samples.seconds_per_sample;
  for (const LineUse& use : rank.samples.uses) {
    if (use.blamed_seconds <= 0 || !counts(use)) continue;
    const double seconds = use.blamed_seconds * weight;
    total_seconds_ += seconds;
    if (use.own_line == trace::kEmptyStack || !can_be_named(use)) continue;
    Line& line = lines_[use.own_line];
    line.seconds += seconds;
    if (weight < 0) {
      line.usual_variance += 2 * seconds * weight * per_sample;
      continue;
    }
    line.samples += use.blamed_seconds / per_sample;
    line.own_seconds += seconds;
    if ((use.traits & kHoldsGil) != 0) line.gil_seconds += seconds;
    line.by_call[use.call] += seconds;
    line.by_role[use.role] += seconds;
    line.by_state[use.state] += seconds;
  }
}

std::optional<summary::Source> LineBlame::FindSource(const Profile& profile,
                                                     double least_share) const {
  const auto top = std::ranges::max_element(
      lines_, {}, [](const auto& each) { return each.second.seconds; });
  if (top == lines_.end()) return std::nullopt;
  const Line& line = top->second;
  // The line's own samples vary too, the more so against a mean of many ranks.
  const double usual_seconds = line.own_seconds - line.seconds;
  const double variance =
      std::max(line.usual_variance,
               usual_seconds * line.own_seconds / std::max(line.samples, 1.0));
  if (line.samples < kFewestSamples ||
      line.seconds <= kDeviations * std::sqrt(variance) ||
      line.seconds < least_share * total_seconds_)
    return std::nullopt;
  const trace::CodeLine code = profile.stacks.Innermost(top->first);
  summary::Source source;
  source.set_file(ValidUtf8(code.file));
  source.set_line(code.number);
  source.set_function(ValidUtf8(code.function));
  source.set_share(
      std::round(1000 * line.seconds / std::max(total_seconds_, line.seconds)) /
      1000);
  source.set_thread(trace::KeyOf(Largest(line.by_role).first));
  source.set_state(line.gil_seconds > line.own_seconds / 2
                       ? kHoldsGilState
                       : trace::KeyOf(Largest(line.by_state).first));
  if (const auto [call, seconds] = Largest(line.by_call);
      call != trace::kEmptyStack && seconds >= line.own_seconds / 3) {
    const trace::CodeLine called = profile.stacks.Innermost(call);
    source.set_call(ValidUtf8(
        absl::StrCat(called.function, " in ", trace::ShortPath(called.file))));
  }
  return source;
}

std::string SourceText(const summary::Source& source) {
  using trace::ThreadState;
  std::vector<std::string> details;
  if (source.thread() == trace::KeyOf(trace::Role::kWorker))
    details.emplace_back("in a loader's worker");
  if (source.thread() == trace::KeyOf(trace::Role::kThread))
    details.emplace_back("on another thread");
  if (source.has_call()) details.push_back("calling " + source.call());
  if (source.state() == kHoldsGilState) details.emplace_back("holding the GIL");
  for (const ThreadState state :
       {ThreadState::kSleeping, ThreadState::kIo, ThreadState::kGil}) {
    if (source.state() == trace::KeyOf(state))
      details.emplace_back(trace::TextOf(state));
  }
  return absl::StrCat(
      trace::ShortPath(source.file()), ":", source.line(), ", in ",
      source.function(),
      details.empty() ? ""
                      : absl::StrCat(" (", absl::StrJoin(details, ", "), ")"));
}

}  // namespace tfprof::analysis
