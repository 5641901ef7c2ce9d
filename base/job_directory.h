// LOGDIR/.tfprof/<job>/, where a running job keeps its keys and journals.

#ifndef TFPROF_BASE_JOB_DIRECTORY_H_
#define TFPROF_BASE_JOB_DIRECTORY_H_

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "base/files.h"

namespace tfprof {

inline constexpr absl::string_view kJobsFolder = ".tfprof";

class JobDirectory {
 public:
  JobDirectory(const Path& logdir, absl::string_view job);

  const Path& path() const { return path_; }

  // Makes it, empty and with mode 0700. What an earlier job of the same name
  // left there is moved aside, without its keys.
  absl::Status Create() const;

  absl::Status WriteContact(absl::string_view bytes) const;
  // Fails unless the directory is this user's alone: whoever can write the
  // contact file can have agents run commands.
  absl::StatusOr<std::string> ReadContact() const;

  // Removes the keys, and the directory too unless journals are left in it.
  void Retire() const;

 private:
  Path path_;
};

}  // namespace tfprof

#endif  // TFPROF_BASE_JOB_DIRECTORY_H_
