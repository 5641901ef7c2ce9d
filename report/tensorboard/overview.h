// Makes TensorBoard's overview and input analyzer tell what the analysis found.

#ifndef TFPROF_REPORT_TENSORBOARD_OVERVIEW_H_
#define TFPROF_REPORT_TENSORBOARD_OVERVIEW_H_

#include <functional>
#include <string>

#include "absl/status/status.h"
#include "analysis/summary/run.h"
#include "base/files/files.h"
#include "proto/summary.pb.h"

namespace tfprof::report {

// Adds the job's steps to each host's file in `folder`, and the verdict to one
// of them. Call it once, before the run is published.
absl::Status AddOverview(const analysis::Run& run, const Path& folder,
                         const std::function<void()>& on_file);

// The overview shows the warnings of all files, so only this one has the
// verdict. The name is empty if the run has no file.
std::string FileWithVerdict(const summary::Summary& summary);

// The bytes at the end of that file, or none if the overview needs no word.
std::string EncodedVerdict(const summary::Summary& summary);

}  // namespace tfprof::report

#endif  // TFPROF_REPORT_TENSORBOARD_OVERVIEW_H_
