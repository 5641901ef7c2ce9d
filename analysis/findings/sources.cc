#include "analysis/findings/sources.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "analysis/digest/sample_traits.h"
#include "analysis/findings/line_blame.h"
#include "analysis/findings/machine_verdict.h"
#include "analysis/job/statistics.h"
#include "analysis/wording/wording.h"

namespace tfprof::analysis {
namespace {

using Ranks = std::vector<const Rank*>;

// Of a finding's time.
constexpr double kLeastShare = 0.15;
// Any line that allocates can set off the garbage collector.
constexpr double kLeastShareOfCollection = 0.5;
// Shares of a step.
constexpr double kSlowInModules = 0.1;
constexpr double kSlowAnywhere = 0.2;
// Less than this goes to calling the ops, and to recording them.
constexpr double kLeastSlowSeconds = 0.001;

bool IsOneOf(std::string_view kind,
             std::initializer_list<std::string_view> kinds) {
  return std::ranges::find(kinds, kind) != kinds.end();
}

bool Has(const LineUse& use, std::uint32_t traits) {
  return (use.traits & traits) != 0;
}

bool IsOutsideOps(Phase phase) { return phase == kIdle || phase == kPython; }

// Where the training thread stands while others compute says nothing of why
// that takes long.
bool CanBeNamed(const LineUse& use) {
  return use.phase != kCompute || !Has(use, kBesideOp);
}

UseFilter InPhaseOf(const summary::Finding& finding) {
  std::optional<Phase> phase;
  if (finding.kind() == "between_steps") phase = kOutsideSteps;
  for (std::uint8_t each = 0; each < kPhaseCount; ++each) {
    if (finding.phase() == WordsFor(static_cast<Phase>(each)).key)
      phase = static_cast<Phase>(each);
  }
  return [phase](const LineUse& use) {
    if (!phase) return use.phase != kCommunication && use.phase < kEvaluation;
    return IsOutsideOps(*phase) ? IsOutsideOps(use.phase) : use.phase == *phase;
  };
}

template <typename Keep>
Ranks SampledRanks(const Profile& profile, const Keep& keep) {
  Ranks ranks;
  for (const Rank& rank : profile.ranks) {
    if (rank.samples.taken > 0 && rank.has_marks && keep(rank))
      ranks.push_back(&rank);
  }
  return ranks;
}

bool IsOfOddRanks(const summary::Finding& finding) {
  return IsOneOf(finding.kind(), {"straggler", "slow_rank", "slow_stage"});
}

bool Names(const summary::Finding& finding, std::uint32_t rank) {
  return std::ranges::count(finding.ranks(), rank) > 0;
}

// What such a rank alone does must not pass for what most ranks do.
bool IsOdd(std::uint32_t rank, const Findings& findings) {
  return std::ranges::any_of(findings, [&](const summary::Finding& finding) {
    return IsOfOddRanks(finding) && Names(finding, rank);
  });
}

// The samples that a finding is about.
struct Selection {
  UseFilter counts;
  bool has_slow_steps = true;
};

// Adds the mean step of the ranks, or with a `sign` of -1 takes it away.
void AddMean(const Ranks& ranks, double sign, const Selection& selection,
             LineBlame& blame) {
  const UseFilter counts = [&](const LineUse& use) {
    return selection.counts(use) &&
           (selection.has_slow_steps || !Has(use, kInSlowStep));
  };
  for (const Rank* rank : ranks) {
    const double steps = rank->StepCount() -
                         (selection.has_slow_steps
                              ? 0
                              : static_cast<double>(rank->samples.slow_steps));
    blame.Add(*rank,
              sign / std::max(steps, 1.0) / static_cast<double>(ranks.size()),
              counts, CanBeNamed);
  }
}

void SetSource(const std::optional<summary::Source>& source,
               absl::string_view what, summary::Finding& finding) {
  if (!source) return;
  *finding.mutable_source() = *source;
  finding.set_where(absl::StrCat(ShareText(source->share(), 1), " of ", what,
                                 " is in ", SourceText(*source), "."));
}

// The rank's slow steps, less as many of its other steps.
void AddSlowSteps(const Rank& rank, const UseFilter& counts, LineBlame& blame) {
  const auto slow = static_cast<double>(rank.samples.slow_steps);
  if (slow == 0 || slow >= rank.StepCount()) return;
  for (const bool is_slow : {true, false}) {
    blame.Add(
        rank, is_slow ? 1 / slow : -1 / (rank.StepCount() - slow),
        [&](const LineUse& use) {
          return counts(use) && Has(use, kInSlowStep) == is_slow;
        },
        CanBeNamed);
  }
}

// The host would do its work while the GPU does its own, if it did not wait for
// that first. So a wait is the cause of as much idle time as it takes itself.
bool BlameGpuWait(const Profile& profile, const Ranks& ranks,
                  summary::Finding& finding) {
  LineBlame waits;
  for (const Rank* rank : ranks) {
    waits.Add(
        *rank, 1 / rank->StepCount() / static_cast<double>(ranks.size()),
        [](const LineUse& use) {
          return Has(use, kAwaitsGpu) && use.role == trace::Role::kTraining &&
                 use.phase < kEvaluation && !IsOutsideOps(use.phase);
        },
        [](const LineUse&) { return true; });
  }
  const std::optional<summary::Source> source =
      waits.FindSource(profile, kLeastShare);
  if (!source || waits.total_seconds() < finding.seconds_lost_per_step() / 2)
    return false;
  *finding.mutable_source() = *source;
  finding.set_where(absl::StrCat(
      "The CPU waits for the GPU for ", DurationText(waits.total_seconds()),
      " per step, so it cannot work ahead. ", ShareText(source->share(), 1),
      " of that wait is in ", SourceText(*source), "."));
  return true;
}

// A pause is no part of a finding about the median step, or of one about a
// lasting cause that has left it out.
bool IsOfUsualSteps(const summary::Finding& finding, const Findings& all,
                    const LongSteps& long_steps) {
  if (IsOneOf(finding.kind(),
              {"outside_ops", "between_steps", "gpu_idle", "launch_bound"}))
    return true;
  if (!IsOfOddRanks(finding) &&
      !IsOneOf(finding.kind(),
               {"moving_straggler", "imbalance", "input_bound"}))
    return false;
  const UseFilter in_phase = InPhaseOf(finding);
  bool has_pause = false;
  for (const LongStep& step : long_steps.all()) {
    if (!in_phase({.phase = step.phase})) continue;
    if (long_steps.IsClaimed(step) &&
        (IsOfOddRanks(finding) ? finding.rank() == step.busiest_rank
                               : !IsOdd(step.busiest_rank, all)))
      return false;
    has_pause = true;
  }
  return has_pause;
}

void AddSource(const Profile& profile, const LongSteps& long_steps,
               const Findings& all, summary::Finding& finding) {
  const std::string& kind = finding.kind();
  const bool is_aside = IsOneOf(kind, {"evaluation", "checkpoint"});
  const Ranks named = SampledRanks(profile, [&](const Rank& rank) {
    return finding.has_rank() ? rank.number == finding.rank()
                              : is_aside || !IsOdd(rank.number, all);
  });
  if (named.empty()) return;
  const Selection in_phase = {InPhaseOf(finding),
                              !IsOfUsualSteps(finding, all, long_steps)};
  LineBlame blame;
  std::string what = "that time";
  if (IsOfOddRanks(finding)) {
    AddMean(named, 1, in_phase, blame);
    AddMean(SampledRanks(profile,
                         [&](const Rank& rank) {
                           return !Names(finding, rank.number) &&
                                  (kind == "slow_stage" ||
                                   rank.stage == named.front()->stage);
                         }),
            -1, in_phase, blame);
    what = finding.ranks_size() > 1
               ? absl::StrCat("rank ", finding.rank(), "'s extra time")
               : "the extra time";
  } else if (kind == "imbalance") {
    // The quickest rank can be one that stalls now and then.
    const Ranks sampled =
        SampledRanks(profile, [](const Rank&) { return true; });
    const auto quickest = std::ranges::min(sampled, {}, [&](const Rank* rank) {
      LineBlame own;
      AddMean({rank}, 1, in_phase, own);
      return own.total_seconds();
    });
    AddMean(named, 1, in_phase, blame);
    AddMean({quickest}, -1, in_phase, blame);
    what = "the extra time";
  } else if (kind == "outlier_steps") {
    for (const Rank* rank : named) AddSlowSteps(*rank, in_phase.counts, blame);
    what = "the extra time";
  } else if (kind == "moving_straggler") {
    // Samples cannot tell which of the ops vary.
    if (finding.phase() == WordsFor(kCompute).key) return;
    AddMean(named, 1, in_phase, blame);
    what = "the time for that work";
  } else if (IsOneOf(kind, {"gpu_idle", "launch_bound"})) {
    if (BlameGpuWait(profile, named, finding)) return;
    AddMean(named, 1, in_phase, blame);
    what = "the idle time";
  } else if (IsOneOf(kind,
                     {"input_bound", "outside_ops", "between_steps",
                      "evaluation", "checkpoint", "garbage_collection"})) {
    AddMean(named, 1, in_phase, blame);
  }
  SetSource(
      blame.FindSource(profile, finding.phase() == WordsFor(kCollection).key
                                    ? kLeastShareOfCollection
                                    : kLeastShare),
      what, finding);
}

// A stall in a few steps is a finding of its own.
bool IsOwnPython(const LineUse& use) {
  return (use.phase == kCompute || IsOutsideOps(use.phase)) &&
         use.own_line != trace::kEmptyStack &&
         !Has(use, kInOwnOp | kBesideOp | kInFramework | kInSlowStep);
}

// The median rank's share of its usual steps, or 0 if chance could give that.
double SlowShare(const Ranks& ranks, const UseFilter& counts, double least) {
  double samples = 0;
  const double share = MedianOf(ranks, [&](const Rank* rank) {
    double part = 0;
    double whole = 0;
    for (const LineUse& use : rank->samples.uses) {
      if (use.phase >= kEvaluation || Has(use, kInSlowStep)) continue;
      whole += use.blamed_seconds;
      if (counts(use)) part += use.blamed_seconds;
    }
    if (whole <= 0) return 0.0;
    samples += whole / rank->samples.seconds_per_sample;
    return part / whole;
  });
  const double hits = share * samples;
  // It must be three standard deviations above what a third of the limit gives.
  const double usual = least / 3 * samples;
  return share >= least && hits >= 5 && hits - usual >= 3 * std::sqrt(usual)
             ? share
             : 0;
}

}  // namespace

void FindSlowPython(const Profile& profile, Findings& findings) {
  // With a GPU, Python costs only what it leaves the GPU idle for.
  Ranks ranks =
      SampledRanks(profile, [](const Rank& rank) { return !rank.uses_gpu; });
  if (2 * ranks.size() <= profile.ranks.size() || profile.tables.ops.empty())
    return;
  std::erase_if(
      ranks, [&](const Rank* rank) { return IsOdd(rank->number, findings); });
  const UseFilter in_modules = [](const LineUse& use) {
    return IsOwnPython(use) && use.phase == kCompute;
  };
  const bool is_rest_told =
      std::ranges::any_of(findings, [](const summary::Finding& finding) {
        return finding.kind() == "outside_ops";
      });
  const double anywhere =
      is_rest_told ? 0 : SlowShare(ranks, IsOwnPython, kSlowAnywhere);
  const double inside = SlowShare(ranks, in_modules, kSlowInModules);
  // Ranks that do not wait for a slow one have shorter steps than the job.
  const double step_seconds = MedianOf(ranks, [](const Rank* rank) {
    return std::min(
        rank->step_seconds(),
        MedianOf(rank->steps, [](const Step& step) { return step.seconds(); }));
  });
  const double seconds = std::max(anywhere, inside) * step_seconds;
  if (seconds < kLeastSlowSeconds) return;
  const bool is_inside = inside >= anywhere / 2;
  summary::Finding& finding = findings.emplace_back(
      NewFinding("slow_python", seconds, OnlyRank(profile)));
  finding.set_phase(WordsFor(is_inside ? kCompute : kPython).key);
  finding.set_text(
      is_inside ? "Slow Python: the script's own code runs inside a module or "
                  "an annotation, while no op does."
                : "Slow Python: the script's own code runs while no op does.");
  finding.set_evidence(
      absl::StrCat("Samples of the Python stack show that this takes ",
                   DurationText(seconds), " in a step of ",
                   DurationText(step_seconds), "."));
  finding.set_advice(
      "Do that work with the framework's ops on whole batches, do it once "
      "ahead of time, or move it into the loader's workers.");
  LineBlame blame;
  AddMean(ranks, 1, {anywhere > 0 ? IsOwnPython : in_modules}, blame);
  SetSource(blame.FindSource(profile, kLeastShare), "that time", finding);
  if (finding.source().state() != kHoldsGilState) return;
  finding.set_text(
      "Slow Python: training waits while another thread holds Python's GIL.");
  finding.set_advice(
      "Move that thread's work into another process, or do less of it.");
}

void AddSources(const Profile& profile, const LongSteps& long_steps,
                Findings& findings) {
  for (summary::Finding& finding : findings) {
    if (!finding.has_source() && !BlamesMachine(finding))
      AddSource(profile, long_steps, findings, finding);
  }
  // Slow Python is measured by itself, so it would count that line's time
  // again.
  const auto python =
      std::ranges::find(findings, "slow_python", &summary::Finding::kind);
  if (python != findings.end() && python->has_source() &&
      std::ranges::any_of(findings, [&](const summary::Finding& other) {
        return IsOneOf(other.kind(), {"moving_straggler", "imbalance"}) &&
               other.source().file() == python->source().file() &&
               other.source().line() == python->source().line();
      }))
    findings.erase(python);
}

}  // namespace tfprof::analysis
