#include "analysis/findings/long_steps.h"

#include <algorithm>
#include <map>

namespace tfprof::analysis {
namespace {

// The scheduler alone can delay a step by less than this.
constexpr double kLeastExcessSeconds = 0.02;

double WorkingSeconds(const JobStep::Member& member) {
  return member.step->seconds() - member.step->phases[kCommunication];
}

const JobStep::Member& BusiestIn(const JobStep& step) {
  return *std::ranges::max_element(step.members, {}, WorkingSeconds);
}

using UsualPhases = std::map<const Rank*, PhaseSeconds>;

UsualPhases UsualPhasesOf(const Profile& profile) {
  UsualPhases usual;
  for (const Rank& rank : profile.ranks) {
    for (const Phase phase : kOwnPhases) {
      usual[&rank][phase] = MedianOf(
          rank.steps, [&](const Step& step) { return step.phases[phase]; });
    }
  }
  return usual;
}

void FindCause(const JobStep& step, const UsualPhases& usual,
               LongStep& long_step) {
  double most = long_step.excess_seconds / 3;
  for (const JobStep::Member& member : step.members) {
    for (const Phase phase : kOwnPhases) {
      const double excess =
          member.step->phases[phase] - usual.at(member.rank)[phase];
      if (excess <= most) continue;
      most = excess;
      long_step.phase = phase;
      const bool is_alone =
          step.members.size() == 1 ||
          member.step->phases[phase] - step.typical[phase] >= excess / 2;
      long_step.rank = is_alone ? member.rank : nullptr;
    }
  }
}

}  // namespace

LongSteps::LongSteps(const Profile& profile) {
  if (profile.steps.size() < kFewestStepsForOutliers) return;
  std::vector<double> seconds;
  seconds.reserve(profile.steps.size());
  for (const auto& [number, step] : profile.steps)
    seconds.push_back(step.seconds);
  const double least = LeastExcessOfLongStep(seconds);
  const double usual_work = MedianOf(profile.steps, [](const auto& entry) {
    return WorkingSeconds(BusiestIn(entry.second));
  });
  UsualPhases usual_phases;
  for (const auto& [number, step] : profile.steps) {
    const double excess = step.seconds - profile.median_step_seconds;
    if (excess <
        std::max(least, kLeastExcessSeconds / step.members.front().step->count))
      continue;
    const JobStep::Member& busiest = BusiestIn(step);
    const double more_work = WorkingSeconds(busiest) - usual_work;
    steps_.push_back({.number = number,
                      .excess_seconds = excess,
                      .pause_seconds = more_work >= excess / 2 ? more_work : 0,
                      .busiest_rank = busiest.rank->number});
    if (usual_phases.empty()) usual_phases = UsualPhasesOf(profile);
    FindCause(step, usual_phases, steps_.back());
  }
}

const LongStep* LongSteps::Find(std::uint64_t number) const {
  const auto found =
      std::ranges::lower_bound(steps_, number, {}, &LongStep::number);
  return found != steps_.end() && found->number == number ? &*found : nullptr;
}

void LongSteps::Claim(const LongStep& step) {
  claimed_.emplace(step.busiest_rank, step.phase);
}

void LongSteps::ClaimPausesOf(const std::set<std::uint32_t>& ranks) {
  for (const LongStep& step : steps_) {
    if (step.pause_seconds > 0 && ranks.contains(step.busiest_rank))
      Claim(step);
  }
}

bool LongSteps::IsClaimed(const LongStep& step) const {
  return claimed_.contains({step.busiest_rank, step.phase});
}

}  // namespace tfprof::analysis
