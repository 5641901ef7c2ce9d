// "No findings" is worth something only with what could not be looked for.

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "analysis/findings/findings.h"
#include "analysis/job/unseen_gpu.h"
#include "analysis/wording/wording.h"
#include "base/text/text.h"
#include "trace/model/event.h"

namespace tfprof::analysis {
namespace {

class UncheckedList {
 public:
  // Each kind keeps its first reason.
  void Add(std::initializer_list<const char*> kinds,
           const std::string& reason) {
    for (const char* kind : kinds) {
      if (!kinds_.insert(kind).second) continue;
      entries_.emplace_back().set_kind(kind);
      entries_.back().set_reason(reason);
    }
  }
  const std::vector<summary::Unchecked>& entries() const { return entries_; }

 private:
  std::set<std::string> kinds_;
  std::vector<summary::Unchecked> entries_;
};

std::string WhyNoSplit(const Profile& profile) {
  const auto unseen = std::ranges::find_if(profile.ranks, HasUnseenGpu);
  std::string reason = unseen != profile.ranks.end() ? unseen->unrecorded : "";
  std::set<std::uint32_t> ranks;
  for (const Rank& rank : profile.ranks) {
    if (reason.empty()) reason = rank.unrecorded;
    if (!rank.has_split() && rank.unrecorded == reason)
      ranks.insert(rank.number);
  }
  return ranks.size() == profile.ranks.size()
             ? reason
             : absl::StrCat(reason, " on ", RanksText(ranks));
}

// Input that is not recorded is in the time outside any op.
bool MayHideInput(const Profile& profile, const Rank& rank) {
  return !rank.has_input && rank.MeanOf([](const Step& step) {
    return step.outside_ops_seconds();
  }) >= kInputBound * profile.step_seconds;
}

bool ShowsGrowth(const Rank& rank) {
  return std::ranges::any_of(rank.memory, [&](const auto& entry) {
    return CanShowGrowth(rank, entry.first);
  });
}

void AddCollectives(const Profile& profile, UncheckedList& list) {
  if (std::ranges::all_of(profile.ranks, [](const Rank& rank) {
        return rank.dependencies.exchanges.empty();
      })) {
    list.Add({"straggler", "exposed_communication"},
             "no collectives were recorded");
  }
  const Communication& all = profile.communication;
  if (!all.is_matched()) {
    list.Add(
        {"straggler", "slow_link"},
        absl::StrCat(
            ShareText(all.unmatched_share, 1),
            " of the time in collectives could not be matched between ranks",
            all.has_identities ? " (their numbers and their times disagree, or "
                                 "events are missing)"
                               : " (the profile does not say which is which, "
                                 "and their times do not agree)"));
  }
  if (WaitForUnrecordedRanks(profile) >=
      kWorthFixing / 2 * profile.step_seconds)
    list.Add(
        {"straggler", "slow_link"},
        "the recorded ranks may be waiting for ones that were not recorded");
  const auto compared =
      std::ranges::count_if(profile.steps, [](const auto& entry) {
        return std::ranges::any_of(entry.second.members,
                                   [](const JobStep::Member& member) {
                                     return member.step->has_met_others;
                                   });
      });
  if (compared < std::ptrdiff_t{kFewestStepsToCompare})
    list.Add(
        {"straggler"},
        "the ranks' collectives could not be compared in at least two steps");
}

void AddProductChecks(const Profile& profile, UncheckedList& list) {
  for (const Rank& rank : profile.ranks) {
    if (!rank.uses_gpu) continue;
    const HardwareUse& use = rank.hardware;
    if (use.lacks_shapes() || (use.gpu_flops > 0 && use.peaks == nullptr)) {
      list.Add({"idle_tensor_cores", "unaligned_sizes"},
               use.lacks_shapes()
                   ? "the shapes of the matrix products were not recorded"
                   : "the GPU's peak speed is unknown");
    }
  }
}

}  // namespace

std::vector<summary::Unchecked> FindUnchecked(const Profile& profile,
                                              const Findings& findings) {
  UncheckedList list;
  const bool has_peers = profile.ranks.size() > 1;
  const bool has_steps = profile.has_steps && profile.median_step_seconds > 0;
  const bool has_unseen_gpu = std::ranges::any_of(profile.ranks, HasUnseenGpu);
  if (has_unseen_gpu)
    list.Add({"gpu_idle", "garbage_collection"}, WhyNoSplit(profile));
  if (!has_steps || !profile.has_split) {
    const std::string reason = has_steps ? WhyNoSplit(profile)
                               : profile.has_steps
                                   ? "the work of most steps was not recorded"
                                   : "no steps were marked";
    if (has_peers) list.Add({"straggler", "exposed_communication"}, reason);
    const bool uses_gpu =
        has_unseen_gpu || std::ranges::any_of(profile.ranks, &Rank::uses_gpu);
    list.Add(
        {"input_bound", uses_gpu ? "gpu_idle" : "outside_ops", "compilation"},
        reason);
    if (!has_steps) {
      if (has_peers) list.Add({"slow_rank"}, reason);
      list.Add({"garbage_collection", "evaluation", "checkpoint",
                "outlier_steps", "memory_growth"},
               reason);
      return list.entries();
    }
  }
  if (has_peers) AddCollectives(profile, list);
  if (std::ranges::any_of(profile.ranks, [&](const Rank& rank) {
        return MayHideInput(profile, rank);
      })) {
    list.Add({"input_bound"}, "no data loader was seen");
  }
  if (!has_unseen_gpu && profile.tables.ops.empty() &&
      profile.tables.kernels.empty())
    list.Add({"outside_ops"}, "no ops were recorded");
  AddProductChecks(profile, list);
  if (profile.steps.size() < kFewestStepsForOutliers) {
    list.Add({"outlier_steps"},
             absl::StrCat("that needs at least ", kFewestStepsForOutliers,
                          " steps"));
  }
  if (std::ranges::none_of(profile.ranks, ShowsGrowth)) {
    list.Add({"memory_growth"},
             absl::StrCat("that needs memory samples from at least ",
                          kFewestStepsForResidentGrowth, " steps"));
  }
  if (std::ranges::any_of(profile.ranks, MayLeak) &&
      std::ranges::count(findings, "memory_growth", &summary::Finding::kind) ==
          0) {
    list.Add({"memory_growth"},
             "resident memory rose, and it takes a longer window to "
             "tell a leak from a heap that settles");
  }
  return list.entries();
}

}  // namespace tfprof::analysis
