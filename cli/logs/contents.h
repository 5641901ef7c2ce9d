// What a logs directory holds, while jobs add runs to it and remove others.

#ifndef TFPROF_CLI_LOGS_CONTENTS_H_
#define TFPROF_CLI_LOGS_CONTENTS_H_

#include <set>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "base/files/files.h"

namespace tfprof::cli {

// The files that make up the profiles: no keys, journals or caches.
struct Contents {
  std::vector<Path> files;
  // A run that stands in several places is here once.
  std::set<Path> runs;
  // Files of a profiler that are in a place or a format that the viewer does
  // not read.
  std::vector<Path> stray_files;
  // Each of the runs, and perhaps others, the oldest first.
  std::vector<Path> order;

  // The oldest first.
  std::vector<Path> RunsByAge() const;
  // Forgets the other runs, with their files.
  void KeepRuns(std::set<Path> kept);
};

// The viewers follow all links.
enum class Links { kFollowAll, kStayInside };

// Lists the folders below too. What has to be left out is reported on standard
// error, and the call fails only if `logdir` itself cannot be listed.
absl::StatusOr<Contents> ListContents(const Path& logdir,
                                      Links links = Links::kFollowAll);

bool IsRun(const Path& folder);
bool IsHostFile(const Path& file);

// Whether links take `path` out of `real_folder`, or into a job's folder there.
bool LeadsOut(const Path& path, const Path& real_folder);

// Whether a run that was listed has gone since.
bool WasRemoved(const Path& run);
inline constexpr absl::string_view kRemovedMeanwhile =
    "it was removed meanwhile. A running job removes its older runs, as set by "
    "`keep` in its config";

void SayLeftOut(const Path& path, absl::string_view cause);

}  // namespace tfprof::cli

#endif  // TFPROF_CLI_LOGS_CONTENTS_H_
