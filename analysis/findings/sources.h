// Leads from findings to lines, by the ranks' Python samples.

#ifndef TFPROF_ANALYSIS_FINDINGS_SOURCES_H_
#define TFPROF_ANALYSIS_FINDINGS_SOURCES_H_

#include "analysis/findings/findings.h"

namespace tfprof::analysis {

// The user's own Python that the phases hide: inside a module or an annotation,
// or too little for `outside_ops`, which must have been looked for.
void FindSlowPython(const Profile& profile, Findings& findings);

// Gives a `source` and a `where` to each finding that has none, if one line
// stands out in the time that the finding is about.
void AddSources(const Profile& profile, const LongSteps& long_steps,
                Findings& findings);

}  // namespace tfprof::analysis

#endif  // TFPROF_ANALYSIS_FINDINGS_SOURCES_H_
