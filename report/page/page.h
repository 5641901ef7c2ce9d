#ifndef TFPROF_REPORT_PAGE_PAGE_H_
#define TFPROF_REPORT_PAGE_PAGE_H_

#include <string>

#include "analysis/summary/run.h"

namespace tfprof::report {

// report.html, which needs no other file and no network. Its details give
// `run_name`, the name of the run's folder.
std::string ReportPage(const analysis::Run& run, const std::string& run_name);

}  // namespace tfprof::report

#endif  // TFPROF_REPORT_PAGE_PAGE_H_
