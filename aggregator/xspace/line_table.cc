#include "aggregator/xspace/line_table.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/text.h"

namespace tfprof::aggregator {
namespace {

// The key under which the framework knows the thread that ran `step`. That
// depends on its version and build.
template <typename Tracks>
std::uint64_t TrackOf(const ring::StepBody& step, const Tracks& tracks) {
  for (const std::uint64_t key :
       {step.thread_hash, step.thread_hash & 0xFFFFFFFF, step.thread_id}) {
    if (tracks.contains(key)) return key;
  }
  return step.thread_hash;
}

std::string ThreadName(const RankIndex& rank, std::uint64_t track) {
  const auto found = rank.track_names.find(track);
  if (found == rank.track_names.end()) return "steps";
  // TensorFlow appends the key, which is up to 20 digits of a hash.
  const absl::string_view name = absl::StripSuffix(
      found->second, absl::StrCat("/", static_cast<std::int64_t>(track)));
  return name.empty() ? "thread" : ValidUtf8(name);
}

}  // namespace

std::uint32_t ThreadLines::LineFor(std::int64_t start_ns,
                                   std::int64_t end_ns) const {
  const auto next =
      std::upper_bound(step_bounds_.begin(), step_bounds_.end(), start_ns);
  return next != step_bounds_.end() && *next < end_ns ? line_ + 1 : line_;
}

LineTable::LineTable(const HostIndex& host) {
  for (const auto& [number, rank] : host.ranks) AddRank(number, rank);
  names_.emplace_back("derived: padding for the overview");
}

const ThreadLines& LineTable::OfTrack(std::uint32_t rank,
                                      std::uint64_t track) const {
  return ranks_.at(rank).at(track);
}

const ThreadLines& LineTable::OfStep(std::uint32_t rank,
                                     const ring::StepBody& step) const {
  return OfTrack(rank, TrackOf(step, ranks_.at(rank)));
}

void LineTable::AddRank(std::uint32_t number, const RankIndex& rank) {
  Threads& threads = ranks_[number];
  for (const auto& [track, name] : rank.track_names) threads[track];
  for (const ring::StepBody& step : rank.steps) {
    std::vector<std::int64_t>& bounds =
        threads[TrackOf(step, rank.track_names)].step_bounds_;
    bounds.insert(bounds.end(), {step.start_ns, step.end_ns});
  }

  std::vector<std::tuple<bool, std::string, std::uint64_t>> order;
  for (auto& [track, thread] : threads) {
    std::sort(thread.step_bounds_.begin(), thread.step_bounds_.end());
    order.emplace_back(thread.step_bounds_.empty(), ThreadName(rank, track),
                       track);
  }
  std::sort(order.begin(), order.end());
  std::map<std::string, int> uses;
  for (const auto& [has_no_steps, name, track] : order) {
    threads[track].line_ = static_cast<std::uint32_t>(names_.size());
    names_.push_back(absl::StrCat("rank ", number, " ", name));
    if (const int use = ++uses[name]; use > 1) {
      absl::StrAppend(&names_.back(), " #", use);
    }
    if (!has_no_steps) names_.push_back(names_.back() + " (across steps)");
  }
}

}  // namespace tfprof::aggregator
