#include "analysis/digest/sample_digester.h"

#include <algorithm>

#include "analysis/digest/sample_traits.h"
#include "trace/read/names/vocabulary.h"

namespace tfprof::analysis {
namespace {

constexpr double kSlowStep = 1.5;

// A copy that is called asynchronous still waits, unless its memory is pinned.
bool CanAwaitGpu(const trace::Event& event) {
  return event.kind == trace::Kind::kGpuCall &&
         trace::RoleOfGpuCall(event.name) >= trace::GpuCallRole::kTransfer;
}

}  // namespace

SampleDigester::SampleDigester(const trace::RankOutline& rank)
    : rank_(rank),
      samples_(trace::PythonSamples::Unpack(rank.python_samples)),
      instants_(samples_.rounds.size()) {}

void SampleDigester::Add(std::size_t track, const trace::Event& event,
                         std::optional<Activity> activity) {
  if (marked_ == instants_.size()) return;
  AdvanceTo(event.time.start_ns);
  const auto extend = [&](std::int64_t& until_ns) {
    until_ns = std::max(until_ns, event.time.end_ns);
  };
  const bool is_own = rank_.tracks[track].has_steps;
  if (is_own && CanAwaitGpu(event)) extend(gpu_wait_until_ns_);
  if (is_own && trace::JittedFunctionOf(event.name)) extend(jitted_until_ns_);
  if (activity == Activity::kRange) extend(range_until_ns_);
  if (trace::IsGpuWork(event.kind)) extend(gpu_until_ns_);
  if (activity == Activity::kOp || activity == Activity::kQueuedOp)
    extend(is_own ? own_op_until_ns_ : other_op_until_ns_);
}

void SampleDigester::AdvanceTo(std::int64_t time_ns) {
  for (;
       marked_ < instants_.size() && samples_.rounds[marked_].time_ns < time_ns;
       ++marked_) {
    const std::int64_t now_ns = samples_.rounds[marked_].time_ns;
    Instant& instant = instants_[marked_];
    if (now_ns < gpu_wait_until_ns_) instant.traits |= kAwaitsGpu;
    // A jitted function has no frame, so the stack ends at the script's line.
    if (now_ns < jitted_until_ns_) instant.traits |= kInFramework;
    // An op on the host may only be waiting for the GPU.
    if (now_ns < own_op_until_ns_ && now_ns >= gpu_until_ns_) {
      instant.traits |= kInOwnOp;
    } else if (now_ns < std::max(other_op_until_ns_, gpu_until_ns_)) {
      instant.traits |= kBesideOp;
    }
    instant.is_in_range = now_ns < range_until_ns_;
  }
}

void SampleDigester::Paint(trace::Span piece, Phase phase) {
  for (; painted_ < instants_.size() &&
         samples_.rounds[painted_].time_ns < piece.end_ns;
       ++painted_) {
    if (samples_.rounds[painted_].time_ns >= piece.start_ns)
      instants_[painted_].phase = phase;
  }
}

std::uint64_t SampleDigester::MarkSlowSteps() {
  const auto length_of = [&](const trace::Step& step) {
    return static_cast<double>(
               step.time.end_ns - step.time.start_ns -
               trace::OverlapNs(step.time, rank_.asides, &trace::Aside::time)) /
           std::max(step.count, 1U);
  };
  std::vector<double> lengths(rank_.steps.size());
  std::ranges::transform(rank_.steps, lengths.begin(), length_of);
  const auto median = lengths.begin() + (std::ssize(lengths) - 1) / 2;
  std::ranges::nth_element(lengths, median);
  std::uint64_t slow_steps = 0;
  std::size_t round = 0;
  for (const trace::Step& step : rank_.steps) {
    if (length_of(step) <= kSlowStep * *median) continue;
    slow_steps += step.count;
    for (; round < instants_.size() &&
           samples_.rounds[round].time_ns < step.time.end_ns;
         ++round) {
      if (samples_.rounds[round].time_ns >= step.time.start_ns)
        instants_[round].traits |= kInSlowStep;
    }
  }
  return slow_steps;
}

void SampleDigester::Finish(const Detail& detail, digest::Samples& digest) {
  if (instants_.empty()) return;
  AdvanceTo(INT64_MAX);
  digest.set_slow_steps(MarkSlowSteps());
  for (Instant& instant : instants_) {
    // One of XLA's ops can go on after its event.
    if (instant.phase == kCompute && !instant.is_in_range &&
        (instant.traits & kInOwnOp) == 0)
      instant.traits |= kBesideOp;
  }
  CountLines(samples_, instants_, rank_.steps.size(), detail.stacks, digest);
}

}  // namespace tfprof::analysis
