#include "analysis/digest/exchange_list.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "proto/layouts/exchange_stats.h"
#include "trace/read/names/vocabulary.h"

namespace tfprof::analysis {
namespace {

using trace::Event;
using trace::ExchangeOp;

// A wait that returns this soon has found its exchange done.
constexpr std::int64_t kShortestBlockingNs = 50'000;
// A backend has only a few collectives queued at a time.
constexpr std::size_t kMaxQueued = 4096;

void SetXlaGroup(const trace::XlaCollective& xla, std::uint32_t device,
                 digest::ExchangeType& type) {
  type.set_bytes_are_share(xla.op == ExchangeOp::kReduceScatter);
  if (xla.groups == nullptr) return;
  if (xla.groups->empty()) {
    type.set_group("xla");
    return type.set_size(xla.devices->size());
  }
  // Groups list places in the program's assignment, not the devices' own ids.
  const std::int64_t place =
      std::ranges::find(*xla.devices, device) - xla.devices->begin();
  for (const std::vector<std::int64_t>& group : *xla.groups) {
    if (group.empty() ||
        (xla.groups->size() > 1 && std::ranges::count(group, place) == 0))
      continue;
    type.set_group(absl::StrCat("xla ", group.size(), " devices from ",
                                group.front(), " to ", group.back()));
    type.set_size(group.size());
  }
}

}  // namespace

std::uint32_t ExchangeList::Intern(const digest::ExchangeType& type) {
  const auto [entry, is_new] =
      type_ids_.try_emplace(type.SerializeAsString(), types_.size());
  if (is_new) types_.push_back(type);
  return entry->second;
}

ExchangeDraft& ExchangeList::Add(ExchangeDraft::Origin origin,
                                 const Event& event) {
  static constexpr trace::ExchangeFacts kNoFacts;
  const trace::ExchangeFacts& facts =
      event.exchange != nullptr ? *event.exchange : kNoFacts;
  digest::ExchangeType type;
  type.set_op(static_cast<std::uint32_t>(trace::ExchangeOpOf(event)));
  type.set_group(std::string(facts.group));
  type.set_members(std::string(facts.members));
  type.set_size(facts.size);
  if (facts.self) type.set_self(*facts.self);
  if (facts.peer) type.set_peer(*facts.peer);
  type.set_tag_class(exchange_stats::TagClass(facts.tag));
  type.set_bytes_are_share(facts.bytes_are_share);
  if (!event.instruction.empty())
    type.set_series(absl::StrCat(event.module, " ", event.instruction));
  if (facts.group_key) {
    type.set_group(absl::StrCat("tensorflow ", *facts.group_key));
    type.set_size(sizes_by_group_key_[*facts.group_key]);
  }
  // Outside a graph, each call has a new key, and ops have no names.
  if (facts.instance_key) type.set_series(std::string(event.name));
  return all_.emplace_back(ExchangeDraft{
      .origin = origin,
      .type = Intern(type),
      .number = facts.number,
      .bytes = facts.bytes,
      .time = event.time,
      .has_end = origin >= ExchangeDraft::kKernel,
      .is_negotiated = (facts.flags & exchange_stats::kNegotiated) != 0,
      .advances_in_wait =
          (facts.flags & exchange_stats::kAdvancesInWait) != 0});
}

std::uint32_t ExchangeList::AddCall(std::size_t track, const Event& event) {
  const auto index = static_cast<std::uint32_t>(all_.size());
  const bool is_on_gpu =
      event.exchange != nullptr &&
      (event.exchange->flags & exchange_stats::kRunsOnGpu) != 0;
  ExchangeDraft& call =
      Add(is_on_gpu ? ExchangeDraft::kGpuCall : ExchangeDraft::kCall, event);
  call.issue_ns = event.time.start_ns;
  if (event.exchange != nullptr && event.exchange->handle != 0) {
    // Only the two halves of one call share a handle. Any other has been
    // reused.
    Indices& same = by_handle_[event.exchange->handle];
    if (!same.empty() && all_[same.back()].time.start_ns != event.time.start_ns)
      same.clear();
    same.push_back(index);
  }
  if (is_on_gpu) {
    gpu_calls_[track].push_back(index);
  } else {
    has_host_calls_ = true;
    if (queued_.size() == kMaxQueued) queued_.pop_front();
    if (!trace::IsMessage(OpOf(call))) queued_.push_back(index);
  }
  return index;
}

ExchangeList::Indices ExchangeList::AddWait(const Event& event) {
  const bool is_same = event.time.start_ns == last_wait_.start_ns &&
                       event.time.end_ns == last_wait_.end_ns;
  if (!is_same) first_of_last_wait_.reset();
  last_wait_ = event.time;
  auto entry = by_handle_.extract(event.exchange ? event.exchange->handle : 0);
  if (entry.empty()) return {};
  for (const std::uint32_t index : entry.mapped()) {
    ExchangeDraft& call = all_[index];
    call.awaited_ns = event.time.start_ns;
    if (call.origin == ExchangeDraft::kGpuCall ||
        (call.has_end && call.time.end_ns <= event.time.start_ns))
      continue;
    call.end_is_bound =
        !call.has_end &&
        event.time.end_ns - event.time.start_ns < kShortestBlockingNs;
    call.has_end = true;
    call.time.end_ns = event.time.end_ns;
    call.same_end_as = first_of_last_wait_;
    first_of_last_wait_ = first_of_last_wait_.value_or(index);
  }
  return entry.mapped();
}

// A group's threads take its collectives in order. Where all candidates are of
// one group, that shows whose the thread is.
std::uint32_t ExchangeList::ChooseCall(std::size_t track,
                                       const Indices& candidates) {
  const auto group_of = [&](std::uint32_t index) -> const std::string& {
    return types_[all_[index].type].group();
  };
  const std::uint32_t first = candidates.front();
  if (std::ranges::all_of(candidates, [&](std::uint32_t index) {
        return group_of(index) == group_of(first);
      })) {
    if (!all_[first].was_passed_over)
      groups_of_threads_[track] = group_of(first);
    return first;
  }
  if (const auto known = groups_of_threads_.find(track);
      known != groups_of_threads_.end()) {
    const auto* const own =
        std::ranges::find(candidates, known->second, group_of);
    if (own != candidates.end()) return *own;
  }
  for (const std::uint32_t index : candidates)
    all_[index].was_passed_over = true;
  return first;
}

// Gloo has no reduce-scatter
// of its own, and runs an all-reduce.
std::optional<std::uint32_t> ExchangeList::CompleteCallWith(
    std::size_t track, const Event& event) {
  std::erase_if(queued_, [&](std::uint32_t index) {
    return all_[index].has_end && all_[index].time.end_ns < event.time.start_ns;
  });
  const ExchangeOp op = trace::ExchangeOpOf(event);
  Indices candidates;
  for (const std::uint32_t index : queued_) {
    const ExchangeOp called = OpOf(all_[index]);
    if (called == op ||
        (called == ExchangeOp::kReduceScatter && op == ExchangeOp::kAllReduce))
      candidates.push_back(index);
  }
  if (candidates.empty()) return std::nullopt;
  const std::uint32_t index = ChooseCall(track, candidates);
  std::erase(queued_, index);
  if (std::exchange(all_[index].has_end, true)) return std::nullopt;
  all_[index].time.end_ns = event.time.end_ns;
  return index;
}

std::optional<std::uint32_t> ExchangeList::AddHostEvent(std::size_t track,
                                                        const Event& event) {
  if (has_host_calls_ && !trace::TensorFlowType(event.name))
    return CompleteCallWith(track, event);
  Add(ExchangeDraft::kHostEvent, event).issue_ns = event.time.start_ns;
  return all_.size() - 1;
}

std::uint32_t ExchangeList::AddXlaOp(const Event& event) {
  ExchangeDraft& op = Add(ExchangeDraft::kXlaOp, event);
  if (const trace::XlaCollective* xla =
          event.exchange ? event.exchange->xla : nullptr) {
    const auto [known, is_new] = xla_types_.try_emplace({xla, event.device});
    if (is_new) {
      digest::ExchangeType type = types_[op.type];
      SetXlaGroup(*xla, event.device, type);
      known->second = Intern(type);
    }
    op.type = known->second;
    op.bytes = xla->result_bytes;
  }
  return all_.size() - 1;
}

// A call belongs to the first kernel that is launched after it, but kernels on
// different streams can start in any order.
std::uint32_t ExchangeList::AddKernel(const Event& event, std::size_t track,
                                      std::size_t calls,
                                      std::optional<std::int64_t> launch_ns) {
  const auto index = static_cast<std::uint32_t>(all_.size());
  ExchangeDraft& kernel = Add(ExchangeDraft::kKernel, event);
  kernel.issue_ns = launch_ns;
  for (const std::vector<std::uint32_t>& made = gpu_calls_[track];
       calls-- > 0;) {
    ExchangeDraft& call = all_[made[calls]];
    if (call.kernel && all_[*call.kernel].issue_ns <= launch_ns) break;
    call.kernel = index;
    kernel.is_negotiated = call.is_negotiated;
  }
  return index;
}

void ExchangeList::AddFacts(const Event& event) {
  const trace::ExchangeFacts& facts = *event.exchange;
  if (facts.group_key && facts.size > 0)
    sizes_by_group_key_[*facts.group_key] = facts.size;
}

void ExchangeList::NameKernels(bool has_several_gpus) {
  std::vector<bool> is_named(all_.size());
  for (std::size_t i = 0; i < is_named.size(); ++i) {
    const ExchangeDraft& call = all_[i];
    if (!call.kernel || (has_several_gpus && is_named[*call.kernel])) continue;
    ExchangeDraft* named = &all_[*call.kernel];
    if (is_named[*call.kernel]) {
      named = &all_.emplace_back(*named);
      named->same_end_as = call.kernel;
    }
    is_named[*call.kernel] = true;
    named->type = call.type;
    named->number = call.number;
    named->bytes = call.bytes;
    if (!has_several_gpus) continue;
    // The process has counted the calls for all its GPUs together.
    digest::ExchangeType type = types_[call.type];
    type.clear_self();
    type.clear_peer();
    named->type = Intern(type);
    named->number = 0;
  }
  // One thread can make the calls for all GPUs, and then launch all kernels.
  std::vector<std::uint32_t> kernels;
  for (std::uint32_t i = 0; has_several_gpus && i < is_named.size(); ++i) {
    if (all_[i].origin == ExchangeDraft::kKernel) kernels.push_back(i);
  }
  std::ranges::sort(kernels, {},
                    [&](std::uint32_t i) { return all_[i].issue_ns; });
  for (std::size_t i = 1; i < kernels.size(); ++i) {
    if (is_named[kernels[i]] || !is_named[kernels[i - 1]]) continue;
    is_named[kernels[i]] = true;
    all_[kernels[i]].type = all_[kernels[i - 1]].type;
    all_[kernels[i]].bytes = all_[kernels[i - 1]].bytes;
  }
}

std::vector<bool> ExchangeList::Complete(bool has_several_gpus) {
  NameKernels(has_several_gpus);
  const bool has_kernels = std::ranges::count(all_, ExchangeDraft::kKernel,
                                              &ExchangeDraft::origin) > 0;
  std::vector<bool> is_real;
  for (const ExchangeDraft& exchange : all_) {
    const bool is_second_account =
        exchange.origin == ExchangeDraft::kHostEvent &&
        (has_kernels ||
         (has_host_calls_ && types_[exchange.type].series().empty()));
    is_real.push_back(exchange.origin != ExchangeDraft::kGpuCall &&
                      !is_second_account);
  }
  return is_real;
}

}  // namespace tfprof::analysis
