#include "analysis/job/profile.h"

#include <algorithm>
#include <map>
#include <string>

#include "analysis/job/statistics.h"
#include "analysis/job/unseen_gpu.h"

namespace tfprof::analysis {
namespace {

std::string WhatIsUnrecorded(const digest::RankDigest& digest) {
  if (digest.has_gpu_memory() && !digest.has_gpu()) return kGpuWasNotSeen;
  const auto steps = static_cast<std::uint64_t>(digest.steps_size());
  // A step that only waits, for data or for another rank, is rare.
  if (digest.steps_without_work() * 4 <= steps) return "";
  if (digest.has_gpu()) return std::string(kGpuWasNotSeen) + " in some steps";
  return digest.steps_without_work() == steps
             ? "no ops were recorded"
             : "the ops of some steps were not recorded";
}

// While one rank evaluates or saves, the others wait at their next collective.
// That wait is no part of their steps either.
void ShareAsides(Profile& profile) {
  std::map<const Rank*, double> usual_communication;
  for (const auto& [number, step] : profile.steps) {
    for (const Phase phase : kAsidePhases) {
      const double longest = step.LongestIn(phase).step->phases[phase];
      for (const auto [rank, own] : step.members) {
        if (own->phases[phase] >= longest) continue;
        const auto [usual, is_new] = usual_communication.try_emplace(rank);
        if (is_new) {
          usual->second = MedianOf(rank->steps, [](const Step& each) {
            return each.phases[kCommunication];
          });
        }
        const double wait =
            std::clamp(own->phases[kCommunication] - usual->second, 0.0,
                       longest - own->phases[phase]);
        own->phases[kCommunication] -= wait;
        own->phases[phase] += wait;
        own->aside_seconds += wait;
      }
    }
  }
}

}  // namespace

Rank& AddRank(const digest::RankDigest& digest, std::int64_t shift_ns,
              Profile& profile) {
  profile.tables.layers.Add(digest, digest.layers());
  profile.tables.ops.Add(digest, digest.ops());
  profile.tables.kernels.Add(digest, digest.kernels());
  Rank& rank =
      profile.ranks.emplace_back(Rank{.number = digest.rank(),
                                      .events = digest.events(),
                                      .uses_gpu = digest.has_gpu(),
                                      .has_marks = digest.has_marks(),
                                      .unrecorded = WhatIsUnrecorded(digest),
                                      .has_input = digest.has_input_waits(),
                                      .gpu = digest.gpu()});
  rank.hardware = profile.products.Add(digest);
  rank.samples = SamplesOf(digest.samples(), profile.stacks);
  rank.causes = digest.causes();
  if (digest.has_main_thread()) rank.main_thread = digest.main_thread();
  rank.steps.reserve(digest.steps_size());
  for (const digest::Step& each : digest.steps()) {
    Step& step = rank.steps.emplace_back(
        Step{each.number(),
             each.count(),
             PauseSpacing::From(each),
             {each.start_ns() + shift_ns, each.end_ns() + shift_ns}});
    std::copy_n(each.phase_seconds().begin(), kPhaseCount, step.phases.begin());
    step.launch_gap_seconds = each.launch_gap_seconds();
    step.aside_seconds = each.aside_seconds();
  }
  rank.dependencies = TakeDependencies(digest, shift_ns, profile.communication);
  rank.timeline.reserve(digest.segment_ends_ns_size());
  for (int i = 0; i < digest.segment_ends_ns_size(); ++i)
    rank.timeline.push_back({digest.segment_ends_ns(i) + shift_ns,
                             static_cast<Phase>(digest.segment_phases(i))});
  for (const digest::Memory& memory : digest.memory()) {
    MemoryUse& use = rank.memory[memory.allocator()];
    use.floor_bytes.reserve(memory.floor_bytes_size());
    for (const auto& [step, bytes] : memory.floor_bytes())
      use.floor_bytes.emplace_back(step, bytes);
    std::ranges::sort(use.floor_bytes);
    use.peaks.reserve(memory.peak_times_ns_size());
    for (int i = 0; i < memory.peak_times_ns_size(); ++i)
      use.peaks.push_back(
          {memory.peak_times_ns(i) + shift_ns, memory.peak_bytes(i)});
  }
  return rank;
}

void JoinSteps(Profile& profile) {
  std::stable_sort(
      profile.ranks.begin(), profile.ranks.end(),
      [](const Rank& a, const Rank& b) { return a.number < b.number; });
  profile.has_steps =
      std::any_of(profile.ranks.begin(), profile.ranks.end(),
                  [](const Rank& rank) { return rank.has_marks; });
  for (Rank& rank : profile.ranks) {
    if (rank.has_marks != profile.has_steps) continue;
    for (Step& step : rank.steps)
      profile.steps[step.number].members.push_back({&rank, &step});
  }
  ShareAsides(profile);
  profile.has_split = !profile.ranks.empty();
  for (const Rank& rank : profile.ranks) {
    if (rank.has_marks != profile.has_steps) continue;
    profile.step_seconds = std::max(profile.step_seconds, rank.step_seconds());
    profile.has_split = profile.has_split && rank.has_split();
  }
  for (auto& [number, step] : profile.steps) {
    for (const JobStep::Member& member : step.members) {
      step.seconds = std::max(step.seconds, member.step->seconds());
    }
    for (std::size_t phase = 0; phase < kPhaseCount; ++phase) {
      step.typical[phase] =
          MedianOf(step.members, [&](const JobStep::Member& member) {
            return member.step->phases[phase];
          });
    }
  }
  profile.median_step_seconds = MedianOf(
      profile.steps, [](const auto& entry) { return entry.second.seconds; });
}

}  // namespace tfprof::analysis
