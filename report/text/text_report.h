#ifndef TFPROF_REPORT_TEXT_TEXT_REPORT_H_
#define TFPROF_REPORT_TEXT_TEXT_REPORT_H_

#include <cstddef>
#include <string>

#include "analysis/wording/text_table.h"
#include "proto/summary.pb.h"

namespace tfprof::report {

// For the job's log: the step's split and the top findings.
analysis::Lines ShortAnswer(const summary::Summary& summary);

// For `tfprof report`: also the ranks, and the top layers, ops and kernels.
analysis::Lines LongAnswer(const summary::Summary& summary,
                           std::size_t max_rows);

// These add the parts that other reports have too.
void AddFindings(const summary::Summary& summary, int most,
                 analysis::Lines& lines);
void AddCollectives(const summary::Summary& summary, std::size_t max_rows,
                    analysis::Lines& lines);
// The lines of the `legend` follow the table, and explain its columns.
void AddSection(const std::string& heading, const analysis::Lines& table,
                const analysis::Lines& legend, analysis::Lines& lines);

// Lines are made for the log, where they follow "tfprof: " in lower case.
void CapitaliseAll(analysis::Lines& lines);

}  // namespace tfprof::report

#endif  // TFPROF_REPORT_TEXT_TEXT_REPORT_H_
