// Says what held the memory of a rank that has run out of it.

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/findings/causes.h"
#include "analysis/wording/places.h"
#include "analysis/wording/wording.h"
#include "base/text/text.h"
#include "proto/layouts/notes.h"

namespace tfprof::analysis {
namespace {

using Holders = google::protobuf::RepeatedPtrField<digest::Holder>;

std::string ListOf(absl::string_view heading, const Holders& holders) {
  constexpr int kMostNamed = 3;
  std::vector<std::string> parts;
  for (const digest::Holder& holder : holders) {
    if (std::ssize(parts) == kMostNamed) break;
    parts.push_back(
        absl::StrCat(BytesText(holder.bytes()), " for ", HolderText(holder)));
  }
  return parts.empty() ? ""
                       : absl::StrCat(" ", heading, ", the largest parts are ",
                                      absl::StrJoin(parts, "; "), ".");
}

bool WasKilledForMemory(const Rank& rank) {
  return rank.causes.failure().allocator() == notes::kOomKiller;
}

bool IsOfAGpu(absl::string_view allocator) {
  return absl::StartsWith(allocator, "torch cuda") ||
         absl::StartsWith(allocator, "GPU_");
}

// The allocator that has failed comes first, and then the largest.
std::vector<const digest::MemoryHolders*> Ranked(const Rank& rank) {
  std::vector<const digest::MemoryHolders*> all;
  for (const digest::MemoryHolders& each : rank.causes.memory()) {
    // Linux kills only for the host's memory.
    if (WasKilledForMemory(rank) && IsOfAGpu(each.allocator())) continue;
    if (each.peak_bytes() > 0) all.push_back(&each);
  }
  const std::string& failed = rank.causes.failure().allocator();
  // The CPU's allocators share their memory, so any of them can have filled it.
  const bool is_gpu = absl::StartsWith(failed, "torch cuda");
  std::ranges::stable_sort(all, std::greater(), [&](const auto* each) {
    return std::pair(is_gpu && each->allocator() == failed, each->peak_bytes());
  });
  return all;
}

double LargestPeak(const Rank& rank) {
  const auto all = Ranked(rank);
  return all.empty() ? 0 : all.front()->peak_bytes();
}

void SayWhatHeldIt(const Rank& rank, summary::Finding& finding) {
  const auto all = Ranked(rank);
  std::string& evidence = *finding.mutable_evidence();
  if (all.empty()) {
    evidence =
        "What held the memory is unknown, because it was allocated before the "
        "profiled steps.";
    return;
  }
  const digest::MemoryHolders& memory = *all.front();
  evidence = absl::StrCat(
      BytesText(memory.peak_bytes()), " were held in ",
      NameText(memory.allocator()),
      memory.older_bytes() > memory.peak_bytes() / 10
          ? absl::StrCat(", of which ", BytesText(memory.older_bytes()),
                         " were allocated before the profiled steps")
          : "",
      ".", ListOf("By line", memory.lines()),
      ListOf("By layer", memory.layers()), ListOf("By op", memory.ops()));
  // TensorFlow's allocators know ops, and its tensors know lines.
  if (memory.lines().empty() && all.size() > 1)
    evidence += ListOf(absl::StrCat("In ", NameText(all[1]->allocator())),
                       all[1]->lines());
}

// The line to change is the one that holds most, unless more was asked for.
void SetLine(const Rank& rank, summary::Finding& finding) {
  const digest::MemoryFailure& failure = rank.causes.failure();
  const digest::Place* place = &failure.place();
  double most_bytes = std::max(failure.wanted_bytes(), LargestPeak(rank) / 4);
  for (const digest::MemoryHolders* memory : Ranked(rank)) {
    for (const digest::Holder& holder : memory->lines()) {
      if (!holder.has_place() || holder.bytes() <= most_bytes) continue;
      most_bytes = holder.bytes();
      place = &holder.place();
    }
    if (!memory->lines().empty()) break;
  }
  SetSource(*place,
            place == &failure.place() ? "The allocation that failed is in"
                                      : "The largest part was allocated in",
            finding);
}

}  // namespace

void FindOutOfMemory(const Profile& profile, Findings& findings) {
  // A rank was hardly killed for a line that holds less than this.
  constexpr double kLeastSuspectBytes = 100e6;
  if (profile.ranks.empty()) return;
  const Rank& rank =
      *std::ranges::max_element(profile.ranks, {}, [](const Rank& each) {
        return std::pair(each.causes.has_failure(), LargestPeak(each));
      });
  const digest::MemoryFailure& failure = rank.causes.failure();
  if (!rank.causes.has_failure()) return;
  summary::Finding finding = NewFinding("out_of_memory", 0, &rank);
  std::set<std::uint32_t> others;
  for (const Rank& each : profile.ranks) {
    if (&each == &rank || !each.causes.has_failure()) continue;
    others.insert(each.number);
    finding.add_ranks(each.number);
  }
  std::string& text = *finding.mutable_text();
  if (!WasKilledForMemory(rank)) {
    text = absl::StrCat(
        "Out of memory: ", RankText(profile, rank), " could not get ",
        failure.wanted_bytes() > 0 ? BytesText(failure.wanted_bytes())
                                   : "any more memory");
    if (failure.step() > 0) absl::StrAppend(&text, " in step ", failure.step());
    if (!failure.place().file().empty())
      absl::StrAppend(&text, ", at ", PlaceText(failure.place()));
    absl::StrAppend(&text, ".");
    if (!others.empty())
      absl::StrAppend(&text, " Memory also ran out on ", RanksText(others),
                      ".");
  } else {
    text =
        absl::StrCat("Out of memory: Linux killed ", RankText(profile, rank));
    if (failure.step() > 0) absl::StrAppend(&text, " in step ", failure.step());
    absl::StrAppend(&text, ", because the host or the job had no memory left.");
  }
  if (!WasKilledForMemory(rank) || LargestPeak(rank) >= kLeastSuspectBytes) {
    SayWhatHeldIt(rank, finding);
    SetLine(rank, finding);
  } else {
    finding.set_evidence(
        "tfprof saw it allocate little. The memory may have been taken before "
        "the profiled steps, by a library, or by other processes.");
  }
  finding.set_advice(
      failure.wanted_bytes() > 10 * LargestPeak(rank)
          ? "That one request is far larger than all the memory that was in "
            "use. Check the shapes that its size comes from."
          : "Keep less data from one step to the next, use smaller batches, or "
            "recompute the activations of the largest layers. `tfprof report` "
            "has a longer list of what held the memory.");
  findings.insert(findings.begin(), std::move(finding));
}

}  // namespace tfprof::analysis
