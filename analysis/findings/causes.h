#ifndef TFPROF_ANALYSIS_FINDINGS_CAUSES_H_
#define TFPROF_ANALYSIS_FINDINGS_CAUSES_H_

#include "analysis/findings/findings.h"
#include "analysis/job/profile.h"
#include "proto/summary.pb.h"

namespace tfprof::analysis {

// Gives findings of input and compilation their causes, lines and advice, and
// puts one in front if memory has run out.
void AddCauses(const Profile& profile, Findings& findings);

// Gives the finding that source, and a sentence in which it follows `opening`.
// Returns false, and changes nothing, if the place is empty.
bool SetSource(const digest::Place& place, absl::string_view opening,
               summary::Finding& finding);

// AddCauses calls these. `rank` is the one that the finding is most about.
void ExplainInput(const Profile& profile, const Rank& rank,
                  summary::Finding& finding);
void ExplainCompilation(const Rank& rank, summary::Finding& finding);
void FindOutOfMemory(const Profile& profile, Findings& findings);

}  // namespace tfprof::analysis

#endif  // TFPROF_ANALYSIS_FINDINGS_CAUSES_H_
