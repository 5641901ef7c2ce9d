#include "analysis/digest/host_digest.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "analysis/causes/cause_digester.h"
#include "analysis/causes/clock_digester.h"
#include "analysis/causes/main_thread_digester.h"
#include "analysis/digest/activity.h"
#include "analysis/digest/dependency_finder.h"
#include "analysis/digest/open_xla_ops.h"
#include "analysis/digest/phase_sweep.h"
#include "analysis/digest/product_counter.h"
#include "analysis/digest/sample_digester.h"
#include "analysis/digest/time_counter.h"
#include "base/status_macros.h"

namespace tfprof::analysis {
namespace {

using trace::Event;
using trace::Kind;

// Leaves out a GPU that a rank only touches, as many do GPU 0.
std::vector<std::uint32_t> BusyGpus(const trace::RankOutline& rank) {
  std::map<std::uint32_t, std::uint64_t> kernels;
  std::uint64_t most = 0;
  for (const trace::Track& track : rank.tracks) {
    if (track.gpu && track.kernels > 0)
      most = std::max(most, kernels[*track.gpu] += track.kernels);
  }
  std::vector<std::uint32_t> gpus;
  for (const auto& [gpu, count] : kernels) {
    if (count * 10 >= most) gpus.push_back(gpu);
  }
  return gpus;
}

void AddMemory(absl::string_view allocator, std::int64_t time_ns, double bytes,
               const Detail& detail, digest::RankDigest& rank) {
  constexpr int kMaxAllocators = 32;
  const trace::Span all = {rank.steps().begin()->start_ns(),
                           rank.steps().rbegin()->end_ns()};
  if (time_ns < all.start_ns || time_ns > all.end_ns) return;
  allocator = allocator.substr(0, 64);
  auto known = std::ranges::find(*rank.mutable_memory(), allocator,
                                 &digest::Memory::allocator);
  if (known == rank.mutable_memory()->end()) {
    if (rank.memory_size() >= kMaxAllocators) return;
    rank.add_memory()->set_allocator(std::string(allocator));
    known = rank.mutable_memory()->end() - 1;
  }
  const auto step = std::partition_point(
      rank.steps().begin(), rank.steps().end() - 1,
      [&](const digest::Step& each) { return each.end_ns() <= time_ns; });
  double& floor = known->mutable_floor_bytes()
                      ->insert({step->number(), bytes})
                      .first->second;
  floor = std::min(floor, bytes);
  const std::int64_t spacing_ns =
      (all.end_ns - all.start_ns) /
      static_cast<std::int64_t>(detail.memory_points);
  if (known->peak_bytes().empty() ||
      time_ns - *known->peak_times_ns().rbegin() > spacing_ns) {
    known->add_peak_times_ns(time_ns);
    known->add_peak_bytes(0);
  }
  double& peak = *known->mutable_peak_bytes()->rbegin();
  peak = std::max(peak, bytes);
}

class RankDigester {
 public:
  RankDigester(const trace::RankOutline& rank, const Detail& detail,
               digest::RankDigest& digest)
      : rank_(rank),
        detail_(detail),
        digest_(digest),
        gpus_(BusyGpus(rank)),
        activities_(rank),
        xla_ops_(rank.tracks.size(),
                 std::bind_front(&RankDigester::FinishXlaOp, this)),
        counter_(rank),
        products_(rank),
        dependencies_(rank, gpus_,
                      std::bind_front(&RankDigester::AddWait, this)),
        samples_(rank),
        has_work_(rank.steps.size()) {
    digest.set_rank(rank.number);
    digest.set_events(rank.events);
    digest.set_has_marks(rank.has_marks());
    if (!gpus_.empty()) digest.mutable_gpu();
    for (const trace::Step& step : rank.steps) {
      digest::Step& added = *digest.add_steps();
      added.set_number(rank.has_marks() ? step.number : 0);
      added.set_count(std::max(step.count, 1U));
      added.set_start_ns(step.time.start_ns);
      added.set_end_ns(step.time.end_ns);
      step.spacing.StoreIn(added);
      added.mutable_phase_seconds()->Resize(kPhaseCount, 0);
    }
    sweeps_.emplace_back(rank, digest, gpus_.size(), detail.segments);
    sweeps_.front().on_piece =
        std::bind_front(&SampleDigester::Paint, &samples_);
    while (sweeps_.size() < gpus_.size())
      sweeps_.emplace_back(rank, digest, gpus_.size(), 1);
  }

  void Add(std::size_t index, const Event& event) {
    if (event.kind == Kind::kStep) return;
    if (event.kind == Kind::kNote) return AddNote(index, event);
    const trace::Track& track = rank_.tracks[index];
    if (!event.allocator.empty())
      AddMemory(event.allocator, event.time.start_ns, event.value, detail_,
                digest_);
    if (event.is_gpu_memory) digest_.set_has_gpu_memory(true);
    if (event.kind == Kind::kAllocation) return;
    dependencies_.AdvanceTo(event.time.start_ns);
    if (event.kind == Kind::kOpEnd) {
      dependencies_.Add(index, event, std::nullopt);
      return xla_ops_.Close(index, event);
    }
    while (step_ + 1 < rank_.steps.size() &&
           rank_.steps[step_].time.end_ns <= event.time.start_ns)
      xla_ops_.CloseOlderThan(rank_.steps[step_++].time);
    trace::Span step = rank_.steps[step_].time;
    // The host starts its first step while the GPU still works on earlier ones.
    if (step_ == 0 && !track.gpu) step.start_ns = rank_.steps[0].host.start_ns;
    const bool is_in_step = step.Holds(event.time.start_ns);
    const std::optional<Activity> activity = activities_.Of(
        index, event, is_in_step && event.time.end_ns <= step.end_ns);
    samples_.Add(index, event, activity);
    dependencies_.Add(index, event, activity);
    // Without a GPU, a collective matters only while something waits for it.
    const bool is_swept =
        activity && (activity != Activity::kCollective || !gpus_.empty());
    for (std::size_t i = 0; is_swept && i < sweeps_.size(); ++i) {
      if (Concerns(track, i)) sweeps_[i].Add(*activity, event.time);
    }
    if (trace::IsKernel(event.kind) && !gpus_.empty()) CountKernel(event);
    if (event.kind == Kind::kGpuCall) products_.AddGpuCall(index, event);
    if (!is_in_step || IsInAside(track, event)) return;
    // With a GPU, the host's ops do not show that a step's work was recorded.
    if (activity && IsWork(*activity) && (track.gpu || gpus_.empty()))
      has_work_[step_] = true;
    if (!track.gpu && !event.instruction.empty() && event.kind != Kind::kCall &&
        xla_ops_.Open(index, event)) {
      Hold(event, event.time.start_ns, 1);
    } else {
      CountTime(index, event);
    }
  }

  void Finish() {
    dependencies_.Finish(digest_);
    xla_ops_.CloseOlderThan({INT64_MAX, rank_.steps.back().time.end_ns});
    for (PhaseSweep& sweep : sweeps_) sweep.Finish();
    sweeps_.front().WriteTimeline();
    digest_.set_steps_without_work(std::ranges::count(has_work_, false));
    digest_.set_has_input_waits(activities_.has_seen_input());
    products_.Finish(*digest_.mutable_hardware_use());
    DescribeGpus(*digest_.mutable_hardware_use());
    counter_.Finish(digest_);
    samples_.Finish(detail_, *digest_.mutable_samples());
  }

 private:
  // What the host does concerns each GPU.
  bool Concerns(const trace::Track& track, std::size_t gpu) const {
    return !track.gpu || (gpu < gpus_.size() && track.gpu == gpus_[gpu]);
  }

  // A profile that has only steps still has the other activities.
  static bool IsWork(Activity activity) {
    return activity != Activity::kCollection &&
           activity != Activity::kCompilation &&
           activity != Activity::kInputWait;
  }

  bool IsInAside(const trace::Track& track, const Event& event) const {
    return !rank_.asides.empty() &&
           trace::AsideAt(event.time.start_ns, rank_.asides,
                          track.gpu ? &trace::Aside::time
                                    : &trace::Aside::host) != nullptr;
  }

  void Hold(const Event& op, std::int64_t time_ns, int change) {
    for (PhaseSweep& sweep : sweeps_) {
      sweep.Hold(op.kind == Kind::kOp ? Activity::kOpenOp
                                      : Activity::kQueuedCollective,
                 time_ns, change);
    }
  }

  void FinishXlaOp(std::size_t index, const Event& op, std::int64_t now_ns) {
    Hold(op, now_ns, -1);
    CountTime(index, op);
  }

  void CountTime(std::size_t index, const Event& event) {
    products_.AddCounted(index, event, counter_.Add(index, event, step_));
  }

  void AddNote(std::size_t index, const Event& note) {
    if (note.name != product_note::kName) return;
    const std::int64_t time_ns = note.time.start_ns;
    const auto step = std::ranges::partition_point(
        rank_.steps,
        [&](const trace::Step& each) { return each.time.end_ns <= time_ns; });
    const bool is_in_step =
        step != rank_.steps.end() && !IsInAside(rank_.tracks[index], note) &&
        time_ns >=
            (step == rank_.steps.begin() ? step->host : step->time).start_ns;
    products_.AddNote(index, note,
                      is_in_step
                          ? std::optional(counter_.RowsAt(index, time_ns))
                          : std::nullopt);
  }

  void DescribeGpus(digest::HardwareUse& use) const {
    for (const std::uint32_t index : gpus_) {
      const trace::Track& stream = *std::ranges::find(
          rank_.tracks, std::optional(index), &trace::Track::gpu);
      digest::HardwareUse::Gpu& gpu = *use.add_gpus();
      gpu.set_index(index);
      gpu.set_name(stream.gpu_name);
      gpu.set_multiprocessors(stream.gpu_multiprocessors);
    }
  }

  void AddWait(trace::Span time) {
    for (PhaseSweep& sweep : sweeps_) sweep.Add(Activity::kExchangeWait, time);
  }

  void CountKernel(const Event& kernel) {
    digest::Gpu& gpu = *digest_.mutable_gpu();
    gpu.set_kernels(gpu.kernels() + 1);
    gpu.set_kernel_seconds(gpu.kernel_seconds() + kernel.time.seconds());
    if (kernel.kind == Kind::kCollectiveKernel)
      gpu.set_collective_seconds(gpu.collective_seconds() +
                                 kernel.time.seconds());
  }

  const trace::RankOutline& rank_;
  const Detail& detail_;
  digest::RankDigest& digest_;
  const std::vector<std::uint32_t> gpus_;
  std::deque<PhaseSweep> sweeps_;  // One for each GPU, or for the host.
  Activities activities_;
  OpenXlaOps xla_ops_;
  TimeCounter counter_;
  ProductCounter products_;
  DependencyFinder dependencies_;
  SampleDigester samples_;
  std::vector<bool> has_work_;  // By step.
  std::size_t step_ = 0;
};

}  // namespace

absl::StatusOr<digest::HostDigest> DigestHost(trace::HostTrace& host,
                                              const Detail& detail) {
  const trace::HostTrace::Description& description = host.description();
  digest::HostDigest digest;
  digest.set_host(description.host);
  if (description.start_unix_ns)
    digest.set_start_unix_ns(*description.start_unix_ns);
  digest.mutable_warnings()->Add(description.warnings.begin(),
                                 description.warnings.end());
  digest.set_has_graph(description.has_graph);
  ClockDigester clocks;
  TFPROF_RETURN_IF_ERROR(clocks.ReadSamples(host));
  for (const trace::RankOutline& rank : description.ranks) {
    RankDigester digester(rank, detail, *digest.add_ranks());
    CauseDigester causes(rank);
    TFPROF_RETURN_IF_ERROR(host.ReadInOrderOfTime(
        rank, [&](std::size_t track, const Event& event) {
          causes.Add(track, event);
          clocks.Add(rank, track, event);
          digester.Add(track, event);
        }));
    digester.Finish();
    clocks.Finish(*digest.mutable_ranks()->rbegin());
    *digest.mutable_ranks()->rbegin()->mutable_causes() =
        std::move(causes).Finish();
  }
  MainThreadDigester main_threads;
  TFPROF_RETURN_IF_ERROR(host.ReadCounters(
      [&](std::optional<std::uint32_t> number, const Event& event) {
        if (number) main_threads.Add(*number, event);
        if (event.name != trace::kResidentMemory) return;
        for (digest::RankDigest& rank : *digest.mutable_ranks()) {
          if (rank.rank() == number)
            AddMemory(event.name, event.time.start_ns, event.value * 1e6,
                      detail, rank);
        }
      }));
  for (digest::RankDigest& rank : *digest.mutable_ranks())
    main_threads.Finish(rank);
  return digest;
}

}  // namespace tfprof::analysis
