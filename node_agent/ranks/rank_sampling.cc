#include "node_agent/ranks/rank_sampling.h"

#include "absl/strings/str_cat.h"
#include "base/python/layout.h"

namespace tfprof::agent {
namespace {

using Status = PythonRuntime::Status;

constexpr Millis kLongestWaitForWorkers(1000);
constexpr const char* kNoLines =
    "the findings will name no lines of your code, because Python's stacks "
    "cannot be sampled: ";

}  // namespace

void RankSampling::Describe(const PythonRuntime& runtime, UniqueFd memory) {
  if (has_started_) return;
  runtime_ = runtime;
  memory_ = std::move(memory);
}

void RankSampling::Start() {
  if (runtime_.status == Status::kNone || std::exchange(has_started_, true))
    return;
  if (runtime_.status == Status::kUnknown) {
    return notice_(absl::StrCat(
        kNoLines,
        "tfprof does not know the internals of this build of Python 3.",
        runtime_.minor_version,
        ". Use a standard CPython, with the GIL, from 3.",
        python::kLayouts.front().minor_version, " to 3.",
        python::kLayouts.back().minor_version, ", or set `sample_rate: off`."));
  }
  if (runtime_.status != Status::kKnown || !memory_) {
    return notice_(absl::StrCat(
        kNoLines,
        "the training process cannot open its own /proc/self/mem. Check that "
        "/proc is mounted, or set `sample_rate: off`."));
  }
  sampler_ = Sampler::Start(pid_, runtime_, std::move(memory_), rate_, access_);
  if (sampler_ == nullptr)
    notice_(absl::StrCat(kNoLines,
                         "no thread could be started. Check the limit on "
                         "processes."));
}

void RankSampling::SetWanted(bool is_wanted, pid_t training_thread) {
  if (is_wanted && rate_ > 0) Start();
  if (sampler_) sampler_->SetWanted(is_wanted, training_thread);
}

std::optional<wire::PythonSamples> RankSampling::TakeSamples() {
  if (!sampler_) return std::nullopt;
  if (sampler_->was_refused() && !std::exchange(has_told_of_refusal_, true)) {
    notice_(
        "the stacks of the script's worker processes are not sampled, because "
        "this system lets no process read its children's memory. To find a "
        "slow line in a data loader, run the job once without workers, as with "
        "`num_workers=0` in PyTorch.");
  }
  return sampler_->TakeSamples();
}

void RankSampling::AskForWorkers(std::uint32_t round, Millis now) {
  if (std::exchange(round_, round) == round) return;
  asked_at_ = now;
  if (runtime_.status == Status::kKnown) Start();
  if (sampler_) sampler_->AskForWorkers();
}

bool RankSampling::AddWorkers(wire::Stacks& stacks, Millis now) {
  if (!sampler_) return true;
  std::optional<wire::PythonSamples> workers = sampler_->TakeWorkers();
  if (!workers) return now - asked_at_ > kLongestWaitForWorkers;
  *stacks.mutable_workers() = *std::move(workers);
  return true;
}

}  // namespace tfprof::agent
