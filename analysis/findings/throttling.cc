#include "analysis/findings/throttling.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "analysis/job/statistics.h"
#include "analysis/wording/wording.h"
#include "base/text/text.h"

namespace tfprof::analysis {
namespace {

using digest::GpuClock;

// A clock or a power limit is lower than its peers' from this share of theirs.
constexpr double kLowerThanPeers = 0.95;
// The share of the excess that the lower clock must account for.
constexpr double kExplainedByClock = 0.5;
// A reason counts if it holds in this share of the samples.
constexpr double kOftenThrottled = 0.2;
// A single sample can fall into a change of clocks.
constexpr std::uint32_t kFewestClockSamples = 2;

// What the median GPU among the peers has.
struct PeerClocks {
  double mhz;
  double limit_watts;
  bool reach_power_cap;
};

struct Throttle {
  const char* cause;
  const char* advice;
};

bool IsOften(std::uint32_t count, const GpuClock& clock) {
  return count >= kOftenThrottled * clock.samples();
}

const GpuClock* ClockOf(const SlowCompute& slow) {
  const GpuClock* found = nullptr;
  for (const GpuClock& clock : slow.rank.gpu.clocks()) {
    if (clock.samples() >= kFewestClockSamples &&
        slow.gpu.value_or(clock.gpu()) == clock.gpu() &&
        (found == nullptr || clock.mhz() < found->mhz()))
      found = &clock;
  }
  return found;
}

std::optional<PeerClocks> PeersOf(const Profile& profile, const Rank& slow,
                                  const GpuClock& own) {
  std::vector<const GpuClock*> peers;
  for (const Rank& rank : profile.ranks) {
    if (rank.stage != slow.stage) continue;
    for (const GpuClock& clock : rank.gpu.clocks()) {
      // Ranks can share a GPU.
      if (clock.gpu() != own.gpu() || rank.host != slow.host)
        peers.push_back(&clock);
    }
  }
  if (peers.empty()) return std::nullopt;
  const auto capped = std::ranges::count_if(peers, [](const GpuClock* clock) {
    return IsOften(clock->power_cap(), *clock);
  });
  // Of two middle values, the higher one is the norm.
  const auto median = [&](double (GpuClock::*get)() const) {
    return -MedianOf(peers,
                     [&](const GpuClock* clock) { return -(clock->*get)(); });
  };
  return PeerClocks{median(&GpuClock::mhz), median(&GpuClock::limit_watts),
                    2 * capped >= std::ssize(peers)};
}

bool HasLowerLimit(const GpuClock& clock, const PeerClocks& peers) {
  return clock.limit_watts() > 0 &&
         clock.limit_watts() <= kLowerThanPeers * peers.limit_watts;
}

// Busy GPUs often run at their power cap, where heavier work lowers the clock.
// So the cap is the GPU's fault only if it sets the GPU apart.
std::optional<Throttle> ThrottleOf(const GpuClock& clock,
                                   const PeerClocks& peers) {
  if (IsOften(clock.heat(), clock)) {
    return Throttle{"heat",
                    "Exclude that node from your jobs, and ask its "
                    "administrators to check that GPU's cooling."};
  }
  if (IsOften(clock.hardware(), clock)) {
    return Throttle{
        "its hardware",
        "Exclude that node from your jobs, and ask its administrators to check "
        "that GPU's power supply and cooling."};
  }
  if (IsOften(clock.power_cap(), clock) &&
      (HasLowerLimit(clock, peers) || !peers.reach_power_cap)) {
    return Throttle{
        "its power cap",
        HasLowerLimit(clock, peers)
            ? "Exclude that node from your jobs, or ask its administrators to "
              "give that GPU the same power limit as the others."
            : "The other GPUs stay below their power caps. If this one has the "
              "same work as they do, exclude its node from your jobs and tell "
              "the administrators."};
  }
  if (IsOften(clock.setting(), clock) && !IsOften(clock.power_cap(), clock)) {
    return Throttle{
        "a clock setting",
        "Check Slurm's option `--gpu-freq`, and run `nvidia-smi -q -d CLOCK` "
        "on that node. Or exclude the node from your jobs."};
  }
  return std::nullopt;
}

std::string FactsText(const GpuClock& clock, const PeerClocks& peers) {
  std::string text = absl::StrFormat(
      " The GPU runs at %.0f MHz (measured in %s), while the others typically "
      "run at %.0f MHz.",
      clock.mhz(), Count(clock.samples(), "sample"), peers.mhz);
  if (IsOften(clock.heat(), clock) && clock.celsius() > 0)
    absl::StrAppendFormat(&text, " It heats up to %.0f C.", clock.celsius());
  if (HasLowerLimit(clock, peers)) {
    absl::StrAppendFormat(&text,
                          " Its power limit is %.0f W, while theirs is %.0f W.",
                          clock.limit_watts(), peers.limit_watts);
  }
  return text;
}

}  // namespace

MachineVerdict JudgeClock(const Profile& profile, const SlowCompute& slow) {
  MachineVerdict verdict;
  if (!slow.rank.uses_gpu) return verdict;
  verdict.clock = ClockOf(slow);
  const std::optional<PeerClocks> peers =
      verdict.clock != nullptr ? PeersOf(profile, slow.rank, *verdict.clock)
                               : std::nullopt;
  if (!peers) {
    verdict.evidence =
        " There are too few samples of the GPUs' clocks to tell whether the "
        "GPU is throttled.";
    return verdict;
  }
  const GpuClock& clock = *verdict.clock;
  verdict.evidence = FactsText(clock, *peers);
  const double ratio = clock.mhz() / peers->mhz;
  if (ratio > kLowerThanPeers ||
      slow.seconds * (1 - ratio) < kExplainedByClock * slow.excess_seconds) {
    verdict.evidence +=
        IsOften(clock.heat(), clock) || IsOften(clock.hardware(), clock)
            ? " The clock does not explain the delay, although the driver "
              "reports throttling."
            : " The clock does not explain the delay.";
  } else if (const std::optional<Throttle> throttle =
                 ThrottleOf(clock, *peers)) {
    verdict.cause = absl::StrCat(
        NamesRanks(profile) ? "its GPU " : "GPU ", clock.gpu(),
        clock.uuid().empty() ? "" : absl::StrCat(" (", clock.uuid(), ")"),
        " is throttled by ", throttle->cause);
    verdict.advice = throttle->advice;
  } else if (IsOften(clock.power_cap(), clock)) {
    verdict.evidence +=
        " All of them run at their power cap, where heavier work lowers the "
        "clock.";
  } else {
    verdict.evidence +=
        " The driver gives no reason for that. The GPU may be a different "
        "model, or its clock may be locked.";
  }
  return verdict;
}

void NameClockedGpus(const summary::Summary& summary, Profile& profile) {
  std::map<std::pair<absl::string_view, std::uint32_t>, absl::string_view>
      uuids;
  for (const summary::Host& host : summary.hosts()) {
    for (const summary::Gpu& gpu : host.gpus())
      uuids[{host.name(), gpu.index()}] = gpu.uuid();
  }
  for (Rank& rank : profile.ranks) {
    for (GpuClock& clock : *rank.gpu.mutable_clocks())
      clock.set_uuid(std::string(uuids[{rank.host, clock.gpu()}]));
  }
}

}  // namespace tfprof::analysis
