#ifndef TFPROF_ANALYSIS_FINDINGS_MACHINE_VERDICT_H_
#define TFPROF_ANALYSIS_FINDINGS_MACHINE_VERDICT_H_

#include <optional>
#include <string>

#include "proto/digest.pb.h"
#include "proto/summary.pb.h"

namespace tfprof::analysis {

// Whether a rank is slow because of its machine, and not because of its code.
struct MachineVerdict {
  // "its GPU 0 (GPU-...) is throttled by heat", if that explains the excess.
  std::string cause;
  std::string advice;
  std::string evidence;  // Whole sentences, each after a space.
  const digest::GpuClock* clock = nullptr;
  std::optional<double> core_wait_seconds;  // In a step.

  // Adds the evidence, and the advice and the facts if there is a cause.
  void AddTo(summary::Finding& finding) const {
    finding.mutable_evidence()->append(evidence);
    if (cause.empty()) return;
    finding.set_advice(advice);
    if (core_wait_seconds) finding.set_core_wait_seconds(*core_wait_seconds);
    if (clock == nullptr) return;
    finding.mutable_throttled_gpu()->set_index(clock->gpu());
    finding.mutable_throttled_gpu()->set_uuid(clock->uuid());
  }
};

// No line of the script is at fault for such a finding.
inline bool BlamesMachine(const summary::Finding& finding) {
  return finding.has_throttled_gpu() || finding.has_core_wait_seconds();
}

}  // namespace tfprof::analysis

#endif  // TFPROF_ANALYSIS_FINDINGS_MACHINE_VERDICT_H_
