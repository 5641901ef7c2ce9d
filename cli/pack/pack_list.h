#ifndef TFPROF_CLI_PACK_PACK_LIST_H_
#define TFPROF_CLI_PACK_PACK_LIST_H_

#include <cstddef>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "base/files/files.h"
#include "cli/logs/contents.h"
#include "cli/pack/tarball.h"
#include "launch/job_folder/job_directory.h"

namespace tfprof::cli {

// The files that go into the tarball of `tfprof pack`. Whatever has to be left
// out is reported on standard error.
class PackList {
 public:
  // `logdir` is a real path.
  PackList(Path logdir, const Contents& contents);

  // TensorBoard's overview has the verdict from one host's file. If that host
  // of the run is not packed, this gives the verdict to another.
  void KeepVerdictOf(const Path& run);

  // The journals go inside the tarball's logs directory, where every release
  // finds them.
  void AddJournals(const JobDirectory& job);

  // Leaves out what can no longer be read. If a part of such a file or run is
  // written already, the tarball is started anew, unless `output` is a pipe.
  absl::Status Write(File& output, const std::string& readme);

  std::size_t CountRuns() const;
  bool has_removed_run() const { return has_removed_run_; }
  std::size_t job_count() const { return job_count_; }

 private:
  struct Item {
    Path source;
    Path name;
    Path confined_to;  // A journal is confined to itself, so it is no link.
    bool is_folder = false;
    std::string ending;
  };

  absl::Status WriteOnce(File& output, const std::string& readme);
  absl::Status WriteItem(const Item& item, Tarball& tarball,
                         ProgressLine& progress);
  void LeaveOut(const Path& file, const absl::Status& cause);
  bool IsLeftOut(const Item& item) const;

  const Path logdir_;
  std::vector<Item> items_;
  std::size_t job_count_ = 0;
  bool has_removed_run_ = false;
  std::set<Path> left_out_;  // Files and runs.
  std::set<Path> started_;   // Files and their folders, in the latest pass.
};

}  // namespace tfprof::cli

#endif  // TFPROF_CLI_PACK_PACK_LIST_H_
