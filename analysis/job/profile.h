#ifndef TFPROF_ANALYSIS_JOB_PROFILE_H_
#define TFPROF_ANALYSIS_JOB_PROFILE_H_

// What is left of a run's events once they have been read. It grows with ranks
// and steps, and up to a limit with exchanges, but not with ops or kernels.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "analysis/digest/phases.h"
#include "analysis/job/dependencies.h"
#include "analysis/job/hardware_use.h"
#include "analysis/job/job_table.h"
#include "analysis/job/rank_samples.h"
#include "proto/digest.pb.h"
#include "proto/layouts/pause_spacing.h"
#include "proto/summary.pb.h"
#include "trace/model/span.h"

namespace tfprof::analysis {

// One step cannot tell a slow rank from a hiccup.
inline constexpr std::size_t kFewestStepsToCompare = 2;

// One execution of `count` steps. Seconds are those of one step.
struct Step {
  std::uint64_t number = 0;
  std::uint32_t count = 1;
  PauseSpacing spacing;
  trace::Span time;
  PhaseSeconds phases = {};
  // The time in gaps on the GPU that are as short as a launch.
  double launch_gap_seconds = 0;
  // True if the rank's collectives were matched, which the next two need.
  bool has_met_others = false;
  // The part of communication before the last rank had arrived.
  double waiting_seconds = 0;
  // How long this rank's own work kept most other ranks waiting.
  double late_seconds = 0;

  // The part of `time` that went to evaluation or checkpoints.
  double aside_seconds = 0;

  double seconds() const { return time.seconds() / count - aside_seconds; }
  double outside_ops_seconds() const { return phases[kIdle] + phases[kPython]; }
};

struct MemoryUse {
  struct Point {
    std::int64_t time_ns;
    double bytes;
  };

  // The least in each step that has a sample, after the step's number, in
  // order.
  std::vector<std::pair<std::uint64_t, double>> floor_bytes;
  std::vector<Point> peaks;
};

struct Segment {
  std::int64_t end_ns;
  Phase phase;
};

struct GridPlace {
  std::uint32_t row;
  std::uint32_t column;
};

struct Rank {
  std::uint32_t number = 0;
  std::string host;
  std::uint64_t events = 0;
  bool uses_gpu = false;
  // True if the framework's profiler buffers events in this process, which
  // inflates resident memory.
  bool buffers_events = true;
  // A rank without marks has one step, which stands for all of its time.
  bool has_marks = false;
  // Why the rank's steps cannot be split into phases. Empty if they can.
  std::string unrecorded;
  // True if any of its loading of data was recorded.
  bool has_input = false;
  std::vector<Step> steps;  // Not empty.
  Dependencies dependencies;
  // What puts its times on a common clock, where the hosts' were not aligned.
  std::int64_t clock_shift_ns = 0;
  // Of a pipeline. Ranks of one stage do the same work, and are each other's
  // peers.
  std::uint32_t stage = 0;
  std::optional<GridPlace> grid_place;
  std::vector<Segment> timeline;  // From the first step's start.
  std::map<std::string, MemoryUse> memory;
  digest::Gpu gpu;
  std::optional<digest::MainThread> main_thread;
  HardwareUse hardware;
  RankSamples samples;
  digest::Causes causes;

  template <typename Get>
  double MeanOf(const Get& get) const {
    double total = 0;
    for (const Step& step : steps) total += get(step) * step.count;
    return total / StepCount();
  }

  bool has_split() const { return unrecorded.empty(); }
  double step_seconds() const {
    return MeanOf([](const Step& step) { return step.seconds(); });
  }

  double StepCount() const {
    double count = 0;
    for (const Step& step : steps) count += step.count;
    return count;
  }

  // The index of the first step that has this number or a later one.
  std::uint32_t FirstStepFrom(std::uint64_t step_number) const {
    return std::ranges::lower_bound(steps, step_number, {}, &Step::number) -
           steps.begin();
  }

  // The steps whose exchanges and lanes are known.
  std::span<const Step> replayed_steps() const {
    return std::span(steps).subspan(
        dependencies.first_step,
        dependencies.steps_end - dependencies.first_step);
  }
  double ReplayedStepCount() const {
    double count = 0;
    for (const Step& step : replayed_steps()) count += step.count;
    return count;
  }
};

// One step on all ranks that have it.
struct JobStep {
  struct Member {
    Rank* rank;
    Step* step;
  };

  const Member& LongestIn(Phase phase) const {
    return *std::ranges::max_element(members, {}, [=](const Member& member) {
      return member.step->phases[phase];
    });
  }

  std::vector<Member> members;
  double seconds = 0;         // The slowest rank's.
  PhaseSeconds typical = {};  // The median rank's, phase by phase.
};

struct Profile {
  Profile() = default;
  // A copy would point into the original.
  Profile(Profile&&) = default;
  Profile& operator=(Profile&&) = default;

  std::vector<Rank> ranks;
  std::map<std::uint64_t, JobStep> steps;
  JobTables tables;
  JobProducts products;
  Communication communication;
  // Set if only these steps have their exchanges and lanes. See StepBudget.
  std::optional<summary::Steps> replayed_steps;
  std::uint32_t stages = 1;
  trace::StackTable stacks;  // Of all ranks' samples.
  bool has_steps = false;
  // True if every rank that has steps can be split into phases.
  bool has_split = false;
  // The one step time: the slowest rank's mean.
  double step_seconds = 0;
  double median_step_seconds = 0;
  std::string graph;  // A GraphDef, or empty.
};

// Null if the job has several.
inline const Rank* OnlyRank(const Profile& profile) {
  return profile.ranks.size() == 1 ? &profile.ranks.front() : nullptr;
}

// Adds a rank's digest, with its times moved by `shift_ns`.
Rank& AddRank(const digest::RankDigest& digest, std::int64_t shift_ns,
              Profile& profile);

// Sorts the ranks, and sets all that follows from them.
void JoinSteps(Profile& profile);

}  // namespace tfprof::analysis

#endif  // TFPROF_ANALYSIS_JOB_PROFILE_H_
