// Tells a user who has run the agent where the profile went.

#ifndef TFPROF_CLI_DOCTOR_LATEST_PROFILE_H_
#define TFPROF_CLI_DOCTOR_LATEST_PROFILE_H_

#include <string>

#include "base/files/files.h"
#include "cli/doctor/checklist.h"

namespace tfprof::cli {

// Says what became of the user's latest job. If none is known, it looks in
// `logdir`, and says nothing if that has no run.
void CheckLatestProfile(const Path& logdir, Checklist& list);

// For a message about a folder without profiles: a sentence, after a space,
// that names where the latest job's are. Empty if they are nowhere else.
std::string HintAtLatestProfile(const Path& given);

}  // namespace tfprof::cli

#endif  // TFPROF_CLI_DOCTOR_LATEST_PROFILE_H_
