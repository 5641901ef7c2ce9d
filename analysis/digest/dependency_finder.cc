#include "analysis/digest/dependency_finder.h"

#include <algorithm>
#include <utility>

#include "trace/read/names/vocabulary.h"

namespace tfprof::analysis {
namespace {

using trace::Event;
using trace::Kind;

// A driver's queue holds about a thousand launches, and then the next blocks.
constexpr std::size_t kFullQueue = 500;
constexpr std::int64_t kLongestLaunchNs = 50'000;
// A launch whose work was lost, or only went into a graph, is never taken off.
constexpr std::size_t kMaxLaunches = 1 << 16;
// A device that has its next work can still pause for this long.
constexpr std::int64_t kLongestPauseNs = 250'000;
constexpr std::size_t kMaxOpenXlaOps = 4096;
// XLA starts a program on the CPU within this time of its call.
constexpr std::int64_t kLongestXlaLaunchNs = 5'000'000;

std::optional<Work> WorkOf(Activity activity) {
  switch (activity) {
    case Activity::kInputWait:
      return kInputWork;
    case Activity::kCollection:
      return kCollectionWork;
    case Activity::kCompilation:
    case Activity::kTracingCall:
      return kCompilationWork;
    case Activity::kOp:
    case Activity::kRange:
      return kComputeWork;
    default:
      return std::nullopt;
  }
}

}  // namespace

DependencyFinder::DependencyFinder(const trace::RankOutline& rank,
                                   const std::vector<std::uint32_t>& gpus,
                                   OnWait on_wait)
    : rank_(rank),
      gpus_(gpus),
      on_wait_(std::move(on_wait)),
      draft_(rank),
      waits_(std::bind_front(&DependencyFinder::AddInferredWait, this)) {
  for (const trace::Track& track : rank.tracks) {
    threads_.push_back(
        {track.has_steps ||
         track.name.ends_with(std::string(trace::kAcrossSteps)) ||
         (!rank.has_marks() && !track.gpu && !track.feeds_input)});
  }
  for (const std::uint32_t gpu : gpus)
    draft_.lanes[QueueOf(gpu).index()].gpu = gpu;
}

DeviceQueue& DependencyFinder::QueueOf(std::uint32_t device) {
  if (const auto found = queues_.find(device); found != queues_.end())
    return found->second;
  const auto index = static_cast<std::uint32_t>(draft_.lanes.size());
  return queues_
      .try_emplace(device, index, draft_.lanes.emplace_back(rank_, false),
                   draft_.exchanges)
      .first->second;
}

void DependencyFinder::Add(std::size_t track, const Event& event,
                           std::optional<Activity> activity) {
  if (rank_.tracks[track].gpu) return AddGpuWork(track, event);
  if (event.kind == Kind::kOpEnd || !event.instruction.empty())
    return AddXlaEvent(track, event);
  if (event.kind == Kind::kExchangeWait) return AddStatedWait(track, event);
  if (event.kind == Kind::kExchangeCall || event.kind == Kind::kCollective) {
    AddExchangeEvent(track, event);
  } else if (event.exchange != nullptr) {
    draft_.exchanges.AddFacts(event);
  }
  if (event.kind == Kind::kGpuCall) AddGpuCall(track, event);
  AddToHost(track, event, activity);
}

void DependencyFinder::AddToHost(std::size_t track, const Event& event,
                                 std::optional<Activity> activity) {
  Thread& thread = threads_[track];
  const std::optional<Work> work = activity ? WorkOf(*activity) : std::nullopt;
  if (work) draft_.lanes[kHostLane].AddWork(*work, event.time);
  if (event.is_backward && event.kind != Kind::kCollective) {
    thread.runs_backward = true;
    if (gpus_.empty()) draft_.backward.Add(event.time);
  }
  if (activity == Activity::kInputWait) AddInputWait(event);
  if (rank_.tracks[track].runs_for_steps || rank_.tracks[track].feeds_input ||
      thread.is_training)
    prefetches_ = prefetches_ || trace::IsPrefetchStage(event.name);
  if (work && activity != Activity::kRange &&
      activity != Activity::kTracingCall) {
    waits_.AddWork(event.time);
  } else if (thread.is_training && !event.is_script_mark &&
             event.kind != Kind::kGpuCall) {
    using Range = HostWaits::Range;
    waits_.AddRange(event.time,
                    event.kind == Kind::kRange ? Range::kFrameworks
                    : event.kind == Kind::kLayer || event.kind == Kind::kCall
                        ? Range::kModels
                        : Range::kOther);
    if (event.kind == Kind::kRange) latest_call_ns_ = event.time.start_ns;
  }
}

// A loader that works ahead, and still keeps training waiting twice in a row,
// was at work for all the time in between.
void DependencyFinder::AddInputWait(const Event& event) {
  constexpr std::int64_t kShortestNs = 2'000'000;
  const std::int64_t waited_ns = event.time.end_ns - event.time.start_ns;
  if (waited_ns < kShortestNs || late_batch_ns_ > event.time.start_ns ||
      !(prefetches_ || trace::IsLoadedAhead(event.name)))
    return;
  const std::optional<std::int64_t> last_ns =
      std::exchange(late_batch_ns_, event.time.end_ns);
  if (!last_ns || waited_ns * 10 < event.time.end_ns - *last_ns ||
      trace::OverlapNs({*last_ns, event.time.end_ns}, rank_.asides,
                       &trace::Aside::host) > 0)
    return;
  draft_.lanes[kHostLane].links.push_back(
      {event.time.end_ns, {*last_ns}, event.time.end_ns - *last_ns, true});
}

void DependencyFinder::AddExchangeEvent(std::size_t track, const Event& event) {
  ExchangeList& exchanges = draft_.exchanges;
  if (event.kind == Kind::kExchangeCall) {
    threads_[track].negotiates =
        exchanges[exchanges.AddCall(track, event)].is_negotiated;
  } else if (const auto index = exchanges.AddHostEvent(track, event)) {
    waits_.Expect({event.time.end_ns, index}, false);
  }
}

void DependencyFinder::AddStatedWait(std::size_t track, const Event& event) {
  // A backend can wait for the parts of an exchange within the wait for it.
  if (threads_[track].is_training && event.time.end_ns < stated_wait_until_ns_)
    return;
  const Thread& thread = threads_[track];
  const bool holds_training = thread.is_training || thread.runs_backward;
  if (event.exchange == nullptr || event.exchange->handle == 0) {
    if (holds_training) waits_.AddWaitingCall(event.time);
    return;
  }
  LaneDraft& host = draft_.lanes[kHostLane];
  for (const std::uint32_t index : draft_.exchanges.AddWait(event)) {
    ExchangeDraft& exchange = draft_.exchanges[index];
    if (exchange.origin == ExchangeDraft::kGpuCall) {
      for (auto& [device, queue] : queues_) queue.AddStatedWait(index);
      // With a barrier, the host waits for the GPU in a call of its own.
      continue;
    }
    if (!holds_training) {
      waits_.Expect({exchange.time.end_ns, index}, false);
      exchange.awaited_ns.reset();
      continue;
    }
    host.links.push_back({event.time.end_ns, {exchange.time.end_ns, index}});
    if (exchange.time.end_ns > event.time.start_ns) host.AddWait(event.time);
    waits_.AddStatedWait(event.time);
    stated_wait_until_ns_ = event.time.end_ns;
    on_wait_(event.time);
  }
}

void DependencyFinder::AddInferredWait(trace::Span time, const Cause& cause) {
  LaneDraft& host = draft_.lanes[kHostLane];
  host.AddWait(time);
  host.links.push_back({time.end_ns, cause, time.end_ns - cause.time_ns});
  for (auto& [device, queue] : queues_) queue.KeepLinks();
  if (!cause.exchange || draft_.exchanges[*cause.exchange].lane != kHostLane)
    return;
  std::int64_t& end_ns = draft_.exchanges[*cause.exchange].time.end_ns;
  end_ns = std::min(end_ns, cause.time_ns);
  on_wait_({time.start_ns, cause.time_ns});
}

void DependencyFinder::AddGpuCall(std::size_t track, const Event& event) {
  using Role = trace::GpuCallRole;
  const Role role = trace::RoleOfGpuCall(event.name);
  const Thread& thread = threads_[track];
  if (role == Role::kLaunch || role == Role::kTransfer) {
    if (launches_.size() == kMaxLaunches) launches_.clear();
    launches_.try_emplace(
        event.correlation,
        Launch{event.time, track, draft_.exchanges.CallsOn(track)});
  }
  if (role == Role::kOther || thread.negotiates ||
      !(thread.is_training || thread.runs_backward ||
        rank_.tracks[track].runs_for_steps || role == Role::kLaunch))
    return;
  if (role != Role::kLaunch) return waits_.AddWaitingCall(event.time);
  waits_.AddWork(event.time);
  if (launches_.size() >= kFullQueue &&
      event.time.end_ns - event.time.start_ns > kLongestLaunchNs &&
      std::ranges::any_of(draft_.lanes, [&](const LaneDraft& lane) {
        return lane.gpu && lane.busy_until_ns() > event.time.start_ns;
      }))
    draft_.lanes[kHostLane].AddStall(event.time);
}

void DependencyFinder::AddGpuWork(std::size_t track, const Event& event) {
  const auto queue = queues_.find(*rank_.tracks[track].gpu);
  if (!trace::IsGpuWork(event.kind) || queue == queues_.end()) return;
  // The kernels of a graph share one launch, which only the first has awaited.
  const auto entry = launches_.extract(event.correlation);
  const Launch launch = entry ? entry.mapped() : Launch();
  DeviceQueue::Item item{event.time, track};
  if (entry) {
    item.longest_own_gap_ns = kLongestPauseNs;
    item.launch_ns = launch.time.end_ns <= event.time.start_ns
                         ? launch.time.end_ns
                         : launch.time.start_ns;
  }
  Cause end{event.time.end_ns, std::nullopt, queue->second.index()};
  if (event.kind == Kind::kCollectiveKernel) {
    end.exchange = draft_.exchanges.AddKernel(event, launch.track, launch.calls,
                                              item.launch_ns);
    queue->second.AddExchange(*end.exchange, item);
  } else if (!entry || !threads_[launch.track].negotiates) {
    queue->second.AddWork(
        event.kind == Kind::kUpload ? kInputWork : kComputeWork, item);
    if (event.is_backward) draft_.backward.Add(event.time);
  } else {
    // Horovod copies tensors into its buffer as a part of the exchange.
    return;
  }
  waits_.Expect(end, true);
}

void DependencyFinder::AddXlaEvent(std::size_t track, const Event& event) {
  if (!gpus_.empty() || event.kind == Kind::kCall) return;
  std::uint32_t device = event.device;
  if (event.kind == Kind::kOpEnd) {
    const auto entry = open_xla_ops_.find(event.link);
    if (entry == open_xla_ops_.end()) return;
    device = entry->second;
  }
  DeviceQueue& queue = QueueOf(device);
  DeviceQueue::Item item{event.time, track};
  const bool goes_on = std::ranges::any_of(
      open_xla_ops_, [&](const auto& entry) { return entry.second == device; });
  item.longest_own_gap_ns = goes_on ? INT64_MAX : kLongestXlaLaunchNs;
  if (!goes_on && event.time.start_ns - kLongestXlaLaunchNs <= latest_call_ns_)
    item.launch_ns = latest_call_ns_;
  Cause end{event.time.end_ns, std::nullopt, queue.index()};
  if (event.kind == Kind::kCollective) {
    // What has led up to it is the device's work, as its ops have no launches.
    queue.AddWork(kComputeWork, {{event.time.start_ns, event.time.start_ns},
                                 track,
                                 item.launch_ns,
                                 item.longest_own_gap_ns});
    end.exchange = draft_.exchanges.AddXlaOp(event);
    queue.AddExchange(*end.exchange, {event.time, track});
  } else {
    queue.AddWork(kComputeWork, item);
  }
  if (event.kind == Kind::kOpEnd) {
    open_xla_ops_.erase(event.link);
  } else if (event.link != 0) {
    if (open_xla_ops_.size() == kMaxOpenXlaOps) open_xla_ops_.clear();
    open_xla_ops_[event.link] = device;
  }
  threads_[track].is_training ? AddInlineOp(event.time, end)
                              : waits_.Expect(end, true);
}

// XLA runs some programs on the thread that calls them, which thus waits for
// its device from the first op to the last.
void DependencyFinder::AddInlineOp(trace::Span time, const Cause& end) {
  LaneDraft& host = draft_.lanes[kHostLane];
  const bool is_continued =
      time.start_ns - kLongestPauseNs < inline_until_ns_ &&
      !host.links.empty() && host.links.back().time_ns == inline_until_ns_;
  if (is_continued) {
    if (time.end_ns <= inline_until_ns_) return;
    if (!host.links.back().cause.exchange) host.links.pop_back();
  }
  inline_until_ns_ = time.end_ns;
  host.AddWait(time, is_continued);
  host.links.push_back({time.end_ns, end});
  waits_.AddStatedWait(time);
  for (auto& [device, queue] : queues_) queue.KeepLinks();
}

void DependencyFinder::Finish(digest::RankDigest& digest) {
  // The last step's end ends a wait as an op would.
  const std::int64_t end_ns = rank_.steps.back().time.end_ns;
  waits_.AdvanceTo(end_ns);
  waits_.AddWork({end_ns, end_ns});
  waits_.AdvanceTo(INT64_MAX);
  if (!draft_.exchanges.empty() || !gpus_.empty())
    WriteDependencies(rank_, gpus_.size() > 1, draft_,
                      *digest.mutable_dependencies());
}

}  // namespace tfprof::analysis
