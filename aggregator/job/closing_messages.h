#ifndef TFPROF_AGGREGATOR_JOB_CLOSING_MESSAGES_H_
#define TFPROF_AGGREGATOR_JOB_CLOSING_MESSAGES_H_

#include <string>
#include <vector>

#include "aggregator/job/job_state.h"
#include "base/clocks.h"

namespace tfprof::aggregator {

// Says, at the job's end, why the `unpublished` windows have no profile.
std::vector<std::string> ClosingMessages(const JobState& job,
                                         const std::vector<Window>& unpublished,
                                         Millis now);

}  // namespace tfprof::aggregator

#endif  // TFPROF_AGGREGATOR_JOB_CLOSING_MESSAGES_H_
