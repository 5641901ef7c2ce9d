#include "trace/read/torch_json/window_traces.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <string_view>
#include <utility>
#include <variant>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "base/text/text.h"
#include "trace/read/torch_json/event_recorder.h"
#include "trace/read/torch_json/torch_trace.h"

namespace tfprof::trace::torch_json {
namespace {

// Older releases round an event's start and its length to microseconds.
constexpr std::int64_t kRoundingNs = 2000;

// Records pile up while no trace comes, as under the script's own profiler.
template <typename Record>
void Keep(const Record& record, std::vector<Record>& records) {
  constexpr std::ptrdiff_t kMostRecords = std::ptrdiff_t{1} << 21;
  if (std::ssize(records) >= kMostRecords)
    records.erase(records.begin(), records.begin() + kMostRecords / 4);
  records.push_back(record);
}

class Marks {
 public:
  // Returns whether the event is a mark.
  bool Take(const Event& event) {
    absl::string_view name = event.name;
    const bool is_clock = absl::ConsumePrefix(&name, "tfprof clock ");
    std::int64_t wall_ns = 0;
    if (!(is_clock || absl::ConsumePrefix(&name, "tfprof until ")) ||
        !absl::SimpleAtoi(name, &wall_ns) || wall_ns < 0 ||
        wall_ns > INT64_MAX / 2)
      return false;
    if (is_clock) {
      clocks_.push_back({event.start_ns, event.end_ns, wall_ns});
    } else {
      until_ns_ = wall_ns;
    }
    return true;
  }

  bool are_whole() const { return clocks_.size() > 1 && until_ns_ != 0; }
  std::int64_t until_ns() const { return until_ns_; }
  // In the trace's time.
  std::int64_t from_ns() const {
    return std::ranges::max(clocks_, {}, &Clock::start_ns).end_ns;
  }

  // What turns the trace's times into wall time. The marks only bound that to
  // some microseconds, so the trace's own date is kept if it agrees with them.
  std::int64_t Offset(std::int64_t stated_ns) {
    std::ranges::sort(clocks_, {}, &Clock::start_ns);
    std::int64_t least = INT64_MIN;
    std::int64_t most = INT64_MAX;
    for (std::size_t at = 1; at < clocks_.size(); ++at) {
      least = std::max(least, clocks_[at].wall_ns - clocks_[at].start_ns);
      most = std::min(most, clocks_[at].wall_ns - clocks_[at - 1].end_ns);
    }
    const bool agrees =
        stated_ns >= least - kRoundingNs && stated_ns <= most + kRoundingNs;
    return agrees ? stated_ns : least / 2 + most / 2;
  }

 private:
  struct Clock {
    std::int64_t start_ns;
    std::int64_t end_ns;
    std::int64_t wall_ns;
  };

  std::vector<Clock> clocks_;
  std::int64_t until_ns_ = 0;
};

// An op, or with the kind Layer a module's call.
struct Span {
  Event event;
  absl::string_view module;
  bool is_async = false;
};

// Gives each op its module and its pass.
void Nest(std::vector<Span>& spans) {
  std::ranges::stable_sort(spans, {}, [](const Span& span) {
    return std::pair(span.event.start_ns, -span.event.end_ns);
  });
  absl::flat_hash_map<std::uint32_t, std::vector<Span*>> stacks;
  // Of the ops with a node's number, the last to start is the one that made it.
  absl::flat_hash_map<std::uint64_t, absl::string_view> makers;
  for (Span& span : spans) {
    Event& event = span.event;
    std::vector<Span*>& stack = stacks[event.thread];
    while (!stack.empty() && stack.back()->event.end_ns <= event.start_ns &&
           stack.back()->event.end_ns < event.end_ns)
      stack.pop_back();
    Op* const op = std::get_if<Op>(&event.kind);
    if (op == nullptr) {
      stack.push_back(&span);
      continue;
    }
    op->is_backward = absl::StartsWith(event.name, kEngineCall) ||
                      std::ranges::any_of(stack, [](const Span* outer) {
                        return absl::StartsWith(outer->event.name, kEngineCall);
                      });
    Span* const caller = stack.empty() ? nullptr : stack.back();
    if (caller != nullptr) {
      span.module = caller->module;
      span.is_async = event.end_ns > caller->event.end_ns + kRoundingNs;
      if (!span.is_async) {
        // XProf loses an op that ends at the same instant as its caller.
        event.end_ns = std::min(event.end_ns, caller->event.end_ns - 1);
        event.start_ns = std::min(event.start_ns, event.end_ns);
      }
    }
    if (op->node && op->runs_node) {
      span.module = makers[*op->node];
      // In older releases, the engine's op has no number.
      if (caller != nullptr &&
          absl::StartsWith(caller->event.name, kEngineCall))
        caller->module = span.module;
    } else if (op->node) {
      makers[*op->node] = span.module;
    }
    if (!span.is_async) stack.push_back(&span);
  }
}

// As on the fast path, a range around the call that ends a step extends it.
void ExtendStep(const Event& range, const std::vector<ring::StepBody>& steps,
                BatchBuilder& builder) {
  const auto next = std::ranges::upper_bound(steps, range.end_ns, {},
                                             &ring::StepBody::end_ns);
  if (next == steps.begin()) return;
  const ring::StepBody& step = *std::prev(next);
  if (step.thread_id == range.thread && range.start_ns >= step.start_ns &&
      range.start_ns < step.end_ns)
    builder.AddStepEnd({step.first, range.end_ns});
}

std::optional<GpuPlace> PlaceOf(const Event& event) {
  return std::visit(
      [](const auto& kind) -> std::optional<GpuPlace> {
        if constexpr (requires { kind.place; }) return kind.place;
        return std::nullopt;
      },
      event.kind);
}

// Adds GPU work and the calls behind it, which the window's linker joins.
void AddGpuEvents(const std::vector<Event>& events, const Process& process,
                  std::int64_t until_ns, BatchBuilder& builder) {
  EventRecorder recorder(builder);
  absl::flat_hash_set<std::uint32_t> gpus;
  absl::flat_hash_set<std::uint32_t> with_work;
  bool builds_graph = false;
  for (const Event& event : events) {
    builds_graph |= absl::StrContains(event.name, "StreamBeginCapture");
    if (const std::optional<GpuPlace> place = PlaceOf(event)) {
      gpus.insert(place->gpu);
      with_work.insert(place->correlation);
      recorder.Add(event);
    }
  }
  // A trace of the host alone lists the GPUs too.
  for (const Gpu& gpu : process.gpus) {
    if (gpus.contains(gpu.ordinal)) recorder.Add(gpu);
  }
  for (const Event& event : events) {
    const auto* call = std::get_if<GpuCall>(&event.kind);
    if (call == nullptr) continue;
    if (event.start_ns > until_ns) {
      builder.AddOutsideCall({call->correlation, 0});
      continue;
    }
    recorder.Add(event);
    // PyTorch drops work with unlikely times, and does not count it. A launch
    // into a graph that is being built runs nothing.
    if (!builds_graph && absl::StrContains(event.name, "LaunchKernel") &&
        !with_work.contains(call->correlation))
      builder.AddUnmeasured(call->correlation);
  }
}

}  // namespace

void WindowTraces::NoteStep(const ring::StepBody& step) { Keep(step, steps_); }

void WindowTraces::NoteModule(const ring::TorchOpBody& call,
                              absl::string_view text) {
  const absl::string_view rest = absl::ClippedSubstr(text, call.name_bytes);
  const std::string_view place(rest.data(), rest.size());
  auto known = places_.find(place);
  if (known == places_.end()) known = places_.emplace(place).first;
  Keep({static_cast<std::uint32_t>(call.track), call.start_ns, call.end_ns,
        *known},
       calls_);
}

absl::Status WindowTraces::Import(const Path& file, BatchBuilder& builder) {
  Marks marks;
  absl::node_hash_set<std::string> names;
  std::vector<Span> spans;
  std::vector<Event> gpu_events;
  TFPROF_ASSIGN_OR_RETURN(
      const Process process, ReadTorchTrace(file, [&](Event event) {
        if (marks.Take(event)) return;
        event.name = *names.emplace(event.name).first;
        if (std::holds_alternative<Op>(event.kind)) {
          spans.push_back({event});
        } else if (std::holds_alternative<GpuCall>(event.kind) ||
                   PlaceOf(event)) {
          gpu_events.push_back(event);
        }
      }));
  if (!marks.are_whole())
    return absl::DataLossError("it lacks its start or its end");
  if (process.damaged_events != 0) {
    builder.AddGap(absl::StrCat(
        "PyTorch's profiler wrote ", Count(process.damaged_events, "event"),
        " with broken JSON or without times, which the profile leaves out. "
        "Take any quotes out of the names of the script's ranges."));
  }

  const std::int64_t offset_ns = marks.Offset(process.base_unix_ns);
  const std::int64_t from_ns = marks.from_ns() + offset_ns;
  const auto shift = [&](Event& event) {
    event.start_ns += offset_ns;
    event.end_ns += offset_ns;
  };
  for (Span& span : spans) shift(span.event);
  std::ranges::for_each(gpu_events, shift);
  std::erase_if(spans, [&](const Span& span) {
    return span.event.start_ns < from_ns ||
           span.event.start_ns > marks.until_ns();
  });
  std::erase_if(calls_, [&](const ModuleCall& call) {
    if (call.start_ns > marks.until_ns()) return false;
    spans.push_back(
        {{Layer(), "", call.start_ns, call.end_ns, call.thread}, call.place});
    return true;
  });
  Nest(spans);

  EventRecorder recorder(builder);
  for (const Span& span : spans) {
    if (!std::holds_alternative<Op>(span.event.kind)) continue;
    recorder.Add(span.event, span.module, span.is_async);
    if (!span.is_async) ExtendStep(span.event, steps_, builder);
  }
  steps_.clear();
  AddGpuEvents(gpu_events, process, marks.until_ns(), builder);
  return absl::OkStatus();
}

}  // namespace tfprof::trace::torch_json
