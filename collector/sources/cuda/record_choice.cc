#include "collector/sources/cuda/record_choice.h"

#include <cstdlib>

#include "collector/sources/gpu/launch_labels.h"

namespace tfprof::collector::cuda {

RecordChoice::RecordChoice() {
  if (const char* text = std::getenv(gpu_records::kVariable))
    configured_ = static_cast<std::uint32_t>(std::strtoul(text, nullptr, 10));
}

bool RecordChoice::Has(gpu_records::Kind kind) const {
  constexpr std::uint32_t kDefault =
      gpu_records::kKernels | gpu_records::kCopies | gpu_records::kCalls;
  return ((configured_ != 0 ? configured_ : kDefault) & kind) != 0;
}

bool RecordChoice::WantsLabels() const {
  return configured_ != 0 ? Has(gpu_records::kLabels) : gpu::MayHaveLabels();
}

bool RecordChoice::WantsCall(CallInfo::Role role) const {
  using enum CallInfo::Role;
  switch (role) {
    case kOther:
    case kNoise:
      return false;
    case kProbe:
      return true;
    case kWait:
      // Only its call tells the record of a wait from that of a poll.
      return Has(gpu_records::kCalls) || Has(gpu_records::kSynchronisation);
    case kStreamWait:
      return Has(gpu_records::kSynchronisation);
    default:
      return Has(gpu_records::kCalls);
  }
}

std::vector<CUpti_ActivityKind> RecordChoice::Kinds() const {
  // CUPTI writes one of these only when it has held the job up.
  std::vector kinds = {CUPTI_ACTIVITY_KIND_OVERHEAD};
  if (Has(gpu_records::kSynchronisation))
    kinds.push_back(CUPTI_ACTIVITY_KIND_SYNCHRONIZATION);
  if (Has(gpu_records::kAllocations))
    kinds.push_back(CUPTI_ACTIVITY_KIND_MEMORY2);
  if (Has(gpu_records::kCopies)) {
    kinds.insert(kinds.end(),
                 {CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2,
                  CUPTI_ACTIVITY_KIND_MEMSET});
  }
  // Never the kind KERNEL, which makes kernels run one at a time.
  if (Has(gpu_records::kKernels))
    kinds.push_back(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  return kinds;
}

}  // namespace tfprof::collector::cuda
