#include "analysis/wording/wording.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace tfprof::analysis {

const PhaseWords& WordsFor(Phase phase) {
  static constexpr std::array<PhaseWords, kPhaseCount> kWords = {{
      {"input", "input",
       "Check that rank's data loader. It may have a larger share of the data, "
       "a slower path to the storage, or fewer cores for its workers."},
      {"compute", "compute",
       "Compare that rank's layers and kernels with the others', using the "
       "option `--rank` of `tfprof report`. It may run code that they do not, "
       "get larger batches, or have slower hardware."},
      {"communication", "communication",
       "Check the network, and see what else is using it."},
      {"idle", "time outside any op",
       "Look for code that only that rank runs, such as logging or saving, and "
       "for other processes that use its cores."},
      {"garbage_collection", "garbage collection",
       "Call `gc.freeze()` just before the training loop, so that Python stops "
       "scanning the objects made so far. Or call `gc.disable()`, and run "
       "`gc.collect()` yourself at fixed steps."},
      {"compilation", "retracing or compilation",
       "Keep the shapes of tensors and the Python arguments the same in every "
       "step. If this is only the warm-up, profile later steps."},
      {"python", "Python outside any op",
       "Look for Python code that only that rank runs, such as logging or "
       "metrics."},
      {"evaluation", "evaluation",
       "Evaluate less often, on fewer samples, or in larger batches."},
      {"checkpoint", "saving checkpoints",
       "Save less often, save in the background (with `async_save` or "
       "`enable_async=True`), or save to the node's own disk."},
  }};
  return kWords[phase];
}

std::string DurationText(double seconds) {
  const double size = std::abs(seconds * 1e3);
  if (size < 0.00005) return "0 ms";
  const int decimals = size >= 99.95     ? 0
                       : size >= 9.995   ? 1
                       : size >= 0.0995  ? 2
                       : size >= 0.00095 ? 3
                                         : 4;
  std::string digits = absl::StrFormat("%.*f", decimals, size);
  for (std::size_t end = digits.size(); decimals == 0 && end > 3; end -= 3)
    digits.insert(end - 3, 1, ',');
  return absl::StrCat(seconds < 0 ? "-" : "", digits, " ms");
}

std::string ShareText(double part, double whole) {
  const double percent = whole > 0 ? 100 * part / whole : 0;
  return absl::StrFormat(
      "%.*f%%", percent != 0 && std::abs(percent) < 9.95 ? 1 : 0, percent);
}

std::string ListText(std::vector<std::string> items) {
  std::string last = std::move(items.back());
  items.pop_back();
  if (items.empty()) return last;
  return absl::StrCat(absl::StrJoin(items, ", "),
                      items.size() > 1 ? ", and " : " and ", last);
}

std::string Capitalised(std::string text) {
  if (!text.empty()) text[0] = absl::ascii_toupper(text[0]);
  return text;
}

std::string RankText(const Profile& profile, const Rank& rank) {
  if (!NamesRanks(profile)) return "the job";
  const bool has_one_host = std::ranges::all_of(
      profile.ranks, [&](const Rank& each) { return each.host == rank.host; });
  return absl::StrCat("rank ", rank.number,
                      has_one_host ? "" : " on " + rank.host);
}

std::string OnRankText(const Profile& profile, const Rank& rank) {
  return NamesRanks(profile) ? absl::StrCat(" on rank ", rank.number) : "";
}

bool NamesRanks(const Profile& profile) {
  const Rank* only = OnlyRank(profile);
  return only == nullptr || only->number != 0;
}

double Rounded(double seconds) { return std::round(seconds * 1e9) / 1e9 + 0.0; }

summary::Finding NewFinding(const char* kind, double seconds_lost_per_step,
                            const Rank* rank) {
  summary::Finding finding;
  finding.set_kind(kind);
  finding.set_seconds_lost_per_step(Rounded(seconds_lost_per_step));
  if (rank != nullptr) {
    finding.set_rank(rank->number);
    finding.add_ranks(rank->number);
    finding.set_host(rank->host);
  }
  return finding;
}

}  // namespace tfprof::analysis
