#include "trace/link/host/host_tracks.h"

#include <algorithm>
#include <array>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "base/text/text.h"

namespace tfprof::trace {
namespace {

// A framework knows a thread by one of its keys, depending on version and
// build, and CUPTI by another. This gives each the one that has a name.
std::map<std::uint64_t, std::uint64_t> Aliases(const RankIndex& rank) {
  std::map<std::uint64_t, std::uint64_t> aliases;
  const auto add = [&](std::uint64_t id, std::uint64_t hash,
                       std::uint64_t pthread) {
    constexpr std::uint64_t kLowHalf = 0xFFFFFFFF;
    const std::array keys = {hash, hash & kLowHalf, id, pthread & kLowHalf};
    const auto* named = std::find_if(keys.begin(), keys.end(), [&](auto key) {
      const auto found = rank.track_names.find(key);
      return found != rank.track_names.end() && !found->second.empty();
    });
    for (const std::uint64_t key : keys) {
      aliases.try_emplace(key, named != keys.end() ? *named : id);
    }
  };
  for (const auto& [id, thread] : rank.threads)
    add(id, thread.hash(), thread.pthread());
  for (const ring::StepBody& step : rank.steps) {
    if (!aliases.contains(step.thread_id))
      add(step.thread_id, step.thread_hash, step.thread_id);
  }
  return aliases;
}

std::string ThreadName(const RankIndex& rank, std::uint64_t track,
                       bool has_steps) {
  switch (static_cast<ring::OwnTrack>(track)) {
    case ring::OwnTrack::kFreeRanges:
      return "NVTX start/end ranges";
    case ring::OwnTrack::kSynchronisation:
      return "CUDA synchronisation";
    case ring::OwnTrack::kAllocations:
      return "CUDA allocations";
    case ring::OwnTrack::kCuptiOverhead:
      return "CUPTI overhead";
    case ring::OwnTrack::kAsyncOps:
      return "asynchronous ops";
    case ring::OwnTrack::kTensorFlowMemory:
      return "TensorFlow's memory";
  }
  absl::string_view name;
  if (const auto found = rank.track_names.find(track);
      found != rank.track_names.end()) {
    // TensorFlow appends the key, which is up to 20 digits of a hash.
    name = found->second;
    const std::size_t slash = name.rfind('/');
    std::int64_t key = 0;
    if (slash != absl::string_view::npos &&
        absl::SimpleAtoi(name.substr(slash + 1), &key) &&
        static_cast<std::uint32_t>(key) == static_cast<std::uint32_t>(track))
      name = name.substr(0, slash);
  }
  if (const auto found = rank.threads.find(track);
      name.empty() && found != rank.threads.end()) {
    name = found->second.name();
  }
  if (name.empty()) return has_steps ? "steps" : "thread";
  return ValidUtf8(name);
}

}  // namespace

HostTracks::HostTracks(const HostIndex& host) {
  for (const auto& [number, rank] : host.ranks) {
    AddThreads(number, rank);
    AddStreams(number, rank);
  }
}

std::uint32_t HostTracks::Of(std::uint32_t rank,
                             const wire::Track& track) const {
  return track.has_stream() ? streams_.at({rank, track.stream().gpu_ordinal(),
                                           track.stream().id()})
                            : OfThread(rank, track.key());
}

bool HostTracks::Matches(const HostTracks& other) const {
  const auto traits = [](const Entry& entry) {
    return std::tie(entry.rank, entry.track.name, entry.track.gpu,
                    entry.track.has_steps);
  };
  return std::ranges::equal(entries_, other.entries_, {}, traits, traits) &&
         threads_ == other.threads_ && streams_ == other.streams_;
}

void HostTracks::AddThreads(std::uint32_t number, const RankIndex& rank) {
  std::map<std::uint64_t, std::uint64_t> aliases = Aliases(rank);
  std::map<std::uint64_t, bool> has_steps;
  for (const auto& [key, name] : rank.track_names)
    has_steps[aliases.try_emplace(key, key).first->second];
  for (const ring::StepBody& step : rank.steps)
    has_steps[aliases.at(step.thread_id)] = true;

  std::set<std::tuple<bool, std::string, std::uint64_t>> order;
  for (const auto& [key, is_training] : has_steps)
    order.emplace(!is_training, ThreadName(rank, key, is_training), key);
  std::map<std::string, int> uses;
  std::map<std::uint64_t, std::uint32_t> indexes;
  for (const auto& [is_other, name, key] : order) {
    const int use = ++uses[name];
    indexes[key] = entries_.size();
    entries_.push_back({number,
                        {.name = use > 1 ? absl::StrCat(name, " #", use) : name,
                         .has_steps = !is_other}});
  }
  for (const auto& [alias, key] : aliases) {
    if (indexes.contains(key)) threads_[{number, alias}] = indexes[key];
  }
}

void HostTracks::AddStreams(std::uint32_t number, const RankIndex& rank) {
  for (const auto& [ordinal, id] : rank.streams) {
    const auto found = rank.gpus.find(ordinal);
    wire::Gpu gpu = found != rank.gpus.end() ? found->second : wire::Gpu();
    // A framework's profiler gives no UUID.
    if (gpu.uuid().find_first_not_of('\0') == std::string::npos)
      gpu.clear_uuid();
    // Ordinals say nothing across ranks: each may see its GPU as number 0.
    const auto [known, is_new] = gpus_by_uuid_.try_emplace(
        gpu.uuid().empty() ? absl::StrCat(number, ":", ordinal) : gpu.uuid(),
        gpus_.size());
    if (is_new) gpus_.push_back(gpu);
    streams_[{number, ordinal, id}] = entries_.size();
    entries_.push_back({number, {absl::StrCat("Stream #", id), known->second}});
  }
}

}  // namespace tfprof::trace
