// Ranks that differ greatly, where collectives do not show who waits for whom.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "analysis/findings/core_waits.h"
#include "analysis/findings/findings.h"
#include "analysis/findings/throttling.h"
#include "analysis/job/statistics.h"
#include "analysis/wording/wording.h"
#include "base/text/text.h"

namespace tfprof::analysis {
namespace {

// Two ranks differ greatly by this share of the job's step.
constexpr double kGreatDifference = 1.0 / 3;
// Cores differ by less than this in steps that do next to nothing.
constexpr double kLeastDifferenceSeconds = 0.001;

// Garbage collection and compilation have findings of their own.
double OwnSeconds(const Step& step) {
  return step.seconds() - step.phases[kCommunication] -
         step.phases[kCollection] - step.phases[kCompilation];
}

// A rank, without the long steps if `left_out` is set.
struct Timed {
  template <typename Get>
  double MeanOf(const Get& get) const {
    return MeanWithout(left_out, *rank, get);
  }

  const Rank* rank;
  const LongSteps* left_out;
  double seconds = 0;
};

bool IsSlowInSeveralSteps(const Timed& slow, double usual_seconds) {
  if (slow.rank->steps.size() == 1) return true;
  double all_seconds = 0;
  double longest = 0;
  for (const Step& step : slow.rank->steps) {
    if (slow.left_out != nullptr && slow.left_out->Find(step.number) != nullptr)
      continue;
    const double extra = (OwnSeconds(step) - usual_seconds) * step.count;
    all_seconds += extra;
    longest = std::max(longest, extra);
  }
  return Recurs(all_seconds, longest);
}

// Sets the finding's phase, if one explains half of the difference.
const PhaseWords* Explain(const Timed& slow, const Timed& quick, double seconds,
                          summary::Finding& finding) {
  if (!slow.rank->has_split() || !quick.rank->has_split()) return nullptr;
  for (const Phase phase : kOwnPhases) {
    if (phase == kCollection || phase == kCompilation) continue;
    const auto in_phase = [&](const Step& step) { return step.phases[phase]; };
    if (slow.MeanOf(in_phase) - quick.MeanOf(in_phase) < seconds / 2) continue;
    finding.set_phase(WordsFor(phase).key);
    return &WordsFor(phase);
  }
  return nullptr;
}

summary::Finding Describe(const Profile& profile, const Timed& slow,
                          const Timed& quick, bool is_one_slow,
                          const std::set<std::uint32_t>& ranks) {
  const double seconds = slow.seconds - quick.seconds;
  summary::Finding finding =
      NewFinding(is_one_slow ? "slow_rank" : "imbalance", seconds,
                 is_one_slow ? slow.rank : nullptr);
  const PhaseWords* words = Explain(slow, quick, seconds, finding);
  if (is_one_slow) {
    std::set<std::uint32_t> all = ranks;
    all.insert(slow.rank->number);
    NameRanks(*slow.rank, all, finding);
    finding.set_text(absl::StrCat(
        "Slow rank: ", RankText(profile, *slow.rank),
        words == &WordsFor(kInput) ? " is input-bound, unlike the others."
        : words != nullptr
            ? absl::StrCat(" is slower than the others, because of its ",
                           words->text, ".")
            : " is slower than the others.",
        ranks.empty()
            ? ""
            : absl::StrCat(" Steps are also slow on ", RanksText(ranks), ".")));
  } else {
    finding.set_text(absl::StrCat(
        "Imbalance: ", words != nullptr ? words->text : "a step",
        " takes longer on most ranks than on ", RanksText(ranks), "."));
  }
  finding.set_evidence(absl::StrCat(
      "Leaving out communication, garbage collection and compilation, a step "
      "takes ",
      DurationText(slow.seconds), " on rank ", slow.rank->number, ", and ",
      DurationText(quick.seconds), " on rank ", quick.rank->number, "."));
  finding.set_advice(words != nullptr && is_one_slow
                         ? words->advice
                         : "See what sets the ranks apart, such as their "
                           "hosts, devices or batches.");
  return finding;
}

void AddMachine(const Profile& profile, const Timed& slow, const Timed& usual,
                summary::Finding& finding) {
  const auto compute = [](const Step& step) { return step.phases[kCompute]; };
  const double seconds = slow.MeanOf(compute);
  const MachineVerdict verdict =
      slow.rank->uses_gpu && finding.phase() == WordsFor(kCompute).key
          ? JudgeClock(profile, {*slow.rank, std::nullopt, seconds,
                                 seconds - usual.MeanOf(compute)})
          : JudgeCoreWait(profile, *slow.rank, slow.seconds - usual.seconds);
  verdict.AddTo(finding);
  if (verdict.cause.empty()) return;
  absl::StrAppend(finding.mutable_text(), " Rank ", slow.rank->number,
                  " is slow because ", verdict.cause, ".");
}

// `step_seconds` is the job's step in the steps that are not left out. Returns
// the slow ranks, if it has added a finding.
std::optional<std::set<std::uint32_t>> Compare(const Profile& profile,
                                               const LongSteps* left_out,
                                               double step_seconds,
                                               Findings& findings) {
  std::vector<Timed> timed;
  for (const Rank& rank : profile.ranks) {
    Timed each = {&rank, left_out};
    each.seconds = each.MeanOf(OwnSeconds);
    if (rank.has_marks && each.seconds > 0) timed.push_back(each);
  }
  if (timed.empty()) return std::nullopt;
  std::ranges::stable_sort(timed, {}, &Timed::seconds);
  const Timed& median = timed[(timed.size() - 1) / 2];
  const double great =
      std::max(kGreatDifference * step_seconds, kLeastDifferenceSeconds);
  std::vector<Timed> slow;
  std::set<std::uint32_t> quick;
  for (const Timed& each : timed) {
    if (each.seconds - median.seconds >= great &&
        IsSlowInSeveralSteps(each, median.seconds))
      slow.push_back(each);
    if (median.seconds - each.seconds >= great &&
        IsSlowInSeveralSteps(median, each.seconds))
      quick.insert(each.rank->number);
  }
  std::set<std::uint32_t> ranks;
  if (!slow.empty()) {
    for (auto each = slow.begin(); each + 1 != slow.end(); ++each)
      ranks.insert(each->rank->number);
    findings.push_back(Describe(profile, slow.back(), median, true, ranks));
    AddMachine(profile, slow.back(), median, findings.back());
    ranks.insert(slow.back().rank->number);
    return ranks;
  }
  if (quick.empty()) return std::nullopt;
  findings.push_back(Describe(profile, median, timed.front(), false, quick));
  for (const Timed& each : timed) {
    if (!quick.contains(each.rank->number)) ranks.insert(each.rank->number);
  }
  return ranks;
}

}  // namespace

void FindUnevenRanks(const Profile& profile, bool has_judged_stalls,
                     LongSteps& long_steps, Findings& findings) {
  // Pauses would hide a steady difference, or be taken for a part of it.
  if (!long_steps.all().empty() &&
      (Compare(profile, &long_steps, profile.median_step_seconds, findings) ||
       has_judged_stalls))
    return;
  if (const auto slow =
          Compare(profile, nullptr, profile.step_seconds, findings))
    long_steps.ClaimPausesOf(*slow);
}

}  // namespace tfprof::analysis
