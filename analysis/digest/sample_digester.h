#ifndef TFPROF_ANALYSIS_DIGEST_SAMPLE_DIGESTER_H_
#define TFPROF_ANALYSIS_DIGEST_SAMPLE_DIGESTER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "analysis/digest/activity.h"
#include "analysis/digest/detail.h"
#include "analysis/digest/line_counter.h"
#include "analysis/digest/phases.h"
#include "proto/sample_digest.pb.h"
#include "trace/model/host_trace.h"
#include "trace/samples/python_samples.h"

namespace tfprof::analysis {

// Learns from a rank's events what went on at the instant of each sample.
class SampleDigester {
 public:
  explicit SampleDigester(const trace::RankOutline& rank);

  // Events come in order of their starts, and pieces in order too.
  void Add(std::size_t track, const trace::Event& event,
           std::optional<Activity> activity);
  void Paint(trace::Span piece, Phase phase);
  void Finish(const Detail& detail, digest::Samples& digest);

 private:
  void AdvanceTo(std::int64_t time_ns);
  // Returns how many steps are slow.
  std::uint64_t MarkSlowSteps();

  const trace::RankOutline& rank_;
  const trace::PythonSamples samples_;
  std::vector<Instant> instants_;  // By round.
  std::size_t marked_ = 0;
  std::size_t painted_ = 0;
  std::int64_t own_op_until_ns_ = 0;
  std::int64_t other_op_until_ns_ = 0;
  std::int64_t gpu_until_ns_ = 0;
  std::int64_t range_until_ns_ = 0;
  std::int64_t jitted_until_ns_ = 0;
  std::int64_t gpu_wait_until_ns_ = 0;
};

}  // namespace tfprof::analysis

#endif  // TFPROF_ANALYSIS_DIGEST_SAMPLE_DIGESTER_H_
