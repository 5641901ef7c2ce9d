#ifndef TFPROF_CLI_DOCTOR_LOGS_CHECKS_H_
#define TFPROF_CLI_DOCTOR_LOGS_CHECKS_H_

#include <string>

#include "cli/doctor/checklist.h"

namespace tfprof::cli {

// Looks for all that empties the Profile tab in a logs directory or its
// tarball, whichever profiler wrote it.
void CheckLogs(const std::string& given, Checklist& list);

}  // namespace tfprof::cli

#endif  // TFPROF_CLI_DOCTOR_LOGS_CHECKS_H_
