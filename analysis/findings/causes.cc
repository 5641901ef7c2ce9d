#include "analysis/findings/causes.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "analysis/findings/line_blame.h"
#include "analysis/findings/machine_verdict.h"
#include "analysis/wording/places.h"
#include "analysis/wording/wording.h"

namespace tfprof::analysis {
namespace {

// Of a finding about all ranks, the median one tells of input, and the worst
// one of pauses.
const Rank& RankOf(const Profile& profile, const summary::Finding& finding,
                   Phase phase) {
  std::vector<std::pair<double, const Rank*>> ranks;
  for (const Rank& rank : profile.ranks) {
    if (finding.has_rank() && rank.number == finding.rank()) return rank;
    ranks.emplace_back(
        rank.MeanOf([&](const Step& step) { return step.phases[phase]; }),
        &rank);
  }
  std::ranges::sort(ranks);
  return *(phase == kInput ? ranks[ranks.size() / 2] : ranks.back()).second;
}

}  // namespace

bool SetSource(const digest::Place& place, absl::string_view opening,
               summary::Finding& finding) {
  if (place.file().empty()) return false;
  summary::Source& source = *finding.mutable_source();
  source.Clear();
  source.set_file(NameText(place.file()));
  source.set_line(place.line());
  source.set_function(NameText(place.function()));
  finding.set_where(absl::StrCat(opening, " ", SourceText(source), "."));
  return true;
}

void AddCauses(const Profile& profile, Findings& findings) {
  for (summary::Finding& finding : findings) {
    if (BlamesMachine(finding)) continue;
    // No change to the loading would speed up a copy.
    if (finding.phase() == WordsFor(kInput).key &&
        finding.kind() != "pageable_copies")
      ExplainInput(profile, RankOf(profile, finding, kInput), finding);
    if (finding.phase() == WordsFor(kCompilation).key)
      ExplainCompilation(RankOf(profile, finding, kCompilation), finding);
  }
  FindOutOfMemory(profile, findings);
}

}  // namespace tfprof::analysis
