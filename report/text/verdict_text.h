// The sentences of a verdict that the log, the report and the page share. Each
// starts in lower case, unless it only ever follows another.

#ifndef TFPROF_REPORT_TEXT_VERDICT_TEXT_H_
#define TFPROF_REPORT_TEXT_VERDICT_TEXT_H_

#include <string>
#include <vector>

#include "proto/summary.pb.h"

namespace tfprof::report {

// The sum of a step's parts.
double TotalOf(const summary::Breakdown& step);

// Where a step's time goes, or why that is unknown.
std::string SplitText(const summary::Summary& summary);

// The share of the job's time that a finding costs. That time is the same for
// all findings: a step, and what they have found beside it.
double ShareLostTo(const summary::Finding& finding,
                   const summary::Summary& summary);
// Empty for a finding that costs no time.
std::string CostText(const summary::Finding& finding,
                     const summary::Summary& summary);

// One sentence for each reason why some findings could not be looked for.
std::vector<std::string> UncheckedSentences(const summary::Summary& summary);

// False if there is only rank 0, which then needs no name.
bool NamesRanks(const summary::Summary& summary);

}  // namespace tfprof::report

#endif  // TFPROF_REPORT_TEXT_VERDICT_TEXT_H_
