// The steps that XProf's overview and input analyzer show.
//
// XProf takes their breakdown from one host, the first that the folder lists,
// and cannot tell that host's ranks apart. So no recorded event belongs to a
// step of XProf's. Once the run is analysed, every host's file gets the same
// invented steps, which have the figures of the whole job.

#ifndef TFPROF_TRACE_WRITE_XSPACE_OVERVIEW_STEPS_H_
#define TFPROF_TRACE_WRITE_XSPACE_OVERVIEW_STEPS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "base/files/files.h"
#include "trace/model/span.h"
#include "trace/write/xspace/plane_dictionary.h"

namespace tfprof::trace {

// The shares are of the step's time.
struct OverviewStep {
  std::uint64_t number = 0;
  Span time;
  // What may or may not be input, for all that was recorded.
  double unknown_share = 1;
  double input_share = 0;
  double compute_share = 0;
  double communication_share = 0;
};

struct Overview {
  // In order, and without overlap.
  std::vector<OverviewStep> steps;
  // False if the one step stands for a whole window.
  bool has_marks = true;
  double share_of_compute_in_16_bits = 0;
};

// No step adds more than this to a file.
inline std::uint64_t OverviewBytesPerStep(bool has_gpu) {
  return has_gpu ? 256 : 96;
}

// XProf allows a key only one id in a plane, and recorded events share these
// keys with the steps. Call it before a plane's dictionary has any other key.
void ReserveOverviewKeys(PlaneDictionary& dictionary);

class OverviewSteps {
 public:
  explicit OverviewSteps(const Overview& overview);

  // Call it once for each file that WriteHostFile has written.
  absl::Status AddTo(const Path& host_file) const;

 private:
  // Fields of a plane. XProf looks for steps on the GPUs of a host that has
  // any.
  std::string for_cpu_;
  std::string for_gpu_;
};

}  // namespace tfprof::trace

#endif  // TFPROF_TRACE_WRITE_XSPACE_OVERVIEW_STEPS_H_
