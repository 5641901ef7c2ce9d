#include "collector/sources/torch/torch_source.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <initializer_list>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <string_view>

#include "base/os/clocks.h"
#include "collector/c_api.h"
#include "collector/core/output/any_thread_writer.h"
#include "collector/core/output/name_table.h"
#include "collector/core/process/no_throw.h"
#include "collector/core/process/per_thread.h"
#include "collector/core/session/active_session.h"
#include "collector/sources/ranges/open_ranges.h"
#include "collector/sources/torch/memory.h"
#include "collector/sources/torch/observer.h"
#include "collector/sources/torch/op_spans.h"
#include "collector/sources/torch/op_stack.h"
#include "proto/layouts/layer_place.h"
#include "proto/layouts/ring_torch_records.h"

namespace tfprof::collector {
namespace torch {
namespace {

using collector_protocol::kNoWindow;
using Kind = ring::TorchOpBody::Kind;

// Set before any callback is added, and always to the same values.
Observer observer;

// A backward op has the sequence number of the forward op that made its node,
// and each thread counts by itself. This table remembers the module of the
// latest numbers.
class NodeModules {
 public:
  // Gives `module` all nodes that this thread has made since the last call.
  static void Claim(const std::string* module) {
    // Eager TensorFlow and the public path have no observer.
    if (observer.next_sequence == nullptr || op_spans::IsOn()) return;
    thread_local std::uint64_t next = 0;
    const std::uint64_t end = observer.next_sequence();
    if (module == nullptr) next = end;
    const std::uint64_t thread =
        observer.forward_thread_word != 0 ? observer.thread_number() : 0;
    for (next = std::max(next, end - std::min(end, kSlots)); next < end;
         ++next) {
      const std::uint64_t node = KeyOf(thread, next);
      Slot& slot = slots[node % kSlots];
      slot.module.store(module, std::memory_order_relaxed);
      slot.node.store(node, std::memory_order_relaxed);
    }
  }

  static const std::string* Find(const RecordFunction& backward_op) {
    const std::size_t thread_word = observer.forward_thread_word;
    const std::uint64_t node =
        KeyOf(thread_word != 0 ? observer.WordOf(backward_op, thread_word) : 0,
              observer.WordOf(backward_op, observer.sequence_word));
    const Slot& slot = slots[node % kSlots];
    return slot.node.load(std::memory_order_relaxed) == node
               ? slot.module.load(std::memory_order_relaxed)
               : nullptr;
  }

 private:
  static constexpr std::uint64_t kSlots = 1 << 17;
  struct Slot {
    std::atomic<std::uint64_t> node;
    std::atomic<const std::string*> module;
  };

  // The golden ratio puts the slots of threads that count alike far apart.
  static std::uint64_t KeyOf(std::uint64_t thread, std::uint64_t sequence) {
    constexpr std::uint64_t kStride = (std::uint64_t{1} << 40) + 81'007;
    return thread * kStride + sequence;
  }

  static inline std::array<Slot, kSlots> slots;
};

// An op or a module's call that is under way.
struct Entry {
  Entry(std::uint32_t open_window, const OpStack& open_stack)
      : window(open_window), stack(&open_stack), depth(open_stack.depth()) {}

  // Returns the time at which the op or call ended.
  std::int64_t Write(std::string_view name) const {
    const std::int64_t end_ns = WallNs();
    if (kind != Kind::kOp) op_spans::Cut(end_ns);
    // Another window may have followed `window`, and must keep its stack.
    OpStack& own_stack =
        OpStack::OfThisThread(AnyThreadWriter::RecordingWindow());
    const bool is_async = &own_stack != stack;
    const bool is_on_top = !is_async && own_stack.depth() == depth + 1;
    const std::string* path = is_on_top ? own_stack.top().module : module;
    if (!is_async) own_stack.PopTo(depth);
    name = name.substr(0, kMaxNameBytes);
    AnyThreadWriter::Write(window, [&](RingWriter& writer,
                                       std::uint64_t thread) {
      const auto track =
          is_async ? static_cast<std::uint64_t>(ring::OwnTrack::kAsyncOps)
                   : thread;
      writer.Write(window,
                   ring::TorchOpBody{track, start_ns, end_ns,
                                     static_cast<std::uint32_t>(name.size()),
                                     kind, is_backward},
                   name, path != nullptr ? std::string_view(*path) : "");
    });
    return end_ns;
  }

  const std::uint32_t window;
  const OpStack* const stack;
  const std::size_t depth;
  Kind kind = Kind::kOp;
  bool is_backward = false;
  const std::string* module = nullptr;
  std::int64_t start_ns = 0;
};

// PyTorch has a context made and deleted for each op, so each thread keeps some
// spares.
struct OpContext final : ObserverContext, Entry {
  using Entry::Entry;

  static void* operator new(std::size_t bytes) noexcept {
    auto& [spares, count] = PerThread<Spares>();
    return count > 0 ? spares[--count] : std::malloc(bytes);
  }
  static void operator delete(void* memory) noexcept {
    auto& [spares, count] = PerThread<Spares>();
    if (count == spares.size()) return std::free(memory);
    spares[count++] = memory;
  }

  std::size_t name_bytes = 0;

  // Leaked when the thread ends: ops can run after its destructors.
  struct Spares {
    std::array<void*, 8> memory;
    std::size_t count;
  };
};

template <Scope OfScope>
std::unique_ptr<ObserverContext> OnStart(const RecordFunction& op) {
  const std::uint32_t window = AnyThreadWriter::RecordingWindow();
  if (window == kNoWindow) return nullptr;
  OpStack& stack = OpStack::OfThisThread(window);
  auto context = std::make_unique<OpContext>(window, stack);
  if (context == nullptr) return nullptr;
  const std::string_view name = observer.NameOf(op);
  // The engine's enclosing op, which sums the gradients, has no number.
  if (OfScope == kBackward && stack.top().is_backward) {
    stack.top().module = NodeModules::Find(op);
    stack.top().wrapped = nullptr;
    stack.top().is_in_call = false;
  }
  OpStack::Frame& frame = stack.Push();
  // Nearly all memory comes from these ops, so their caller is named instead.
  if (frame.name_bytes == 0 ||
      !(name.starts_with("aten::empty") || name == "aten::resize_")) {
    frame.name_bytes = name.copy(frame.name.data(), frame.name.size());
  }
  frame.is_backward |= name.starts_with("autograd::engine::evaluate_function");
  context->name_bytes = name.size();
  context->module = frame.module;
  context->is_backward = frame.is_backward;
  if constexpr (OfScope == kUser) {
    context->kind = Kind::kAnnotation;
    OpenRanges::Begin(window);
  }
  context->start_ns = WallNs();
  if constexpr (OfScope == kUser) op_spans::Cut(context->start_ns);
  return context;
}

template <Scope OfScope>
void OnEnd(const RecordFunction& op, ObserverContext* context) {
  if (context == nullptr) return;
  const OpContext& entry = *static_cast<OpContext*>(context);
  const std::int64_t end_ns =
      entry.Write({observer.NameOf(op), entry.name_bytes});
  if (OfScope == kUser) OpenRanges::End(entry.window, entry.start_ns, end_ns);
}

// These outlive a session, as some releases' callbacks are never removed.
std::array<std::atomic<std::uint64_t>, 3> handles{};

// Ops of `scopes` are treated as those of `OfScope`.
template <Scope OfScope>
std::uint64_t Observe(std::initializer_list<std::size_t> scopes) {
  Callback callback{OnStart<OfScope>, OnEnd<OfScope>};
  for (const std::size_t scope : scopes) callback.scopes[scope] = true;
  return observer.add_global_callback(callback);
}

// A list of callbacks without a lock must not change while other threads run
// ops. So those callbacks are added once, ahead of training, and then switched.
void StartObserving(bool with_ops) {
  if (observer.add_global_callback == nullptr) return;
  if (handles[0] != 0 && observer.is_before_1_12()) {
    for (std::size_t i = with_ops ? 0 : 2; i < handles.size(); ++i)
      observer.enable_callback(handles[i]);
    return;
  }
  if (with_ops) {
    handles[0] = Observe<kFunction>({kFunction, kTorchScript});
    handles[1] = Observe<kBackward>({kBackward});
  }
  handles[2] = Observe<kUser>({observer.user_scope});
}

void StopObserving() {
  for (std::atomic<std::uint64_t>& handle : handles) {
    if (observer.is_before_1_12()) {
      if (handle != 0) observer.disable_callback(handle);
    } else if (const std::uint64_t added = handle.exchange(0)) {
      observer.remove_callback(added);
    }
  }
}

class TorchSource : public WindowSource {
 public:
  explicit TorchSource(const collector_protocol::Welcome& welcome)
      : welcome_(welcome) {}

  bool Start(std::uint32_t window) override {
    // On the public path, PyTorch's own profiler has every op.
    const bool is_light =
        welcome_.LevelIn(window) == collector_protocol::kLightLevel &&
        observer.add_global_callback != nullptr && op_spans::Follow();
    op_spans::SetOn(is_light);
    RestartMemoryCounts(is_light);
    StartObserving(/*with_ops=*/!is_light);
    window_ = window;
    return true;
  }

  void Stop() override {
    StopObserving();
    const std::uint32_t window = window_.exchange(kNoWindow);
    if (window != kNoWindow) WriteMemoryTotals(window);
  }

  void OnStepMarked(std::uint32_t window, const ring::StepBody& step) override {
    op_spans::Cut(step.end_ns);
    if (window == window_) WriteMemoryTotals(window);
  }

 private:
  const collector_protocol::Welcome& welcome_;
  std::atomic<std::uint32_t> window_ = kNoWindow;
};

}  // namespace

std::unique_ptr<Source> MakeSource(const AgentLink& link,
                                   const char* /*argument*/) {
  return std::make_unique<TorchSource>(link.welcome());
}

struct ModuleCall : Entry {
  using Entry::Entry;
  // Null if the call of a wrapper stands for this one.
  const std::string* label = nullptr;
};

namespace {

thread_local std::uint32_t forward_passes = 0;

const std::string* PlaceFor(const std::string* path,
                            const OpStack::Frame& caller) {
  if (!caller.is_in_call) return path;
  if (caller.wrapped == path) return caller.module;
  const std::optional<std::string> place = PlaceOfCall(*path, *caller.module);
  return place ? KeepName(*place) : path;
}

}  // namespace

bool WantsModules() noexcept {
  // The light level has a model, and the modules that it calls itself.
  constexpr std::uint8_t kMostLightCalls = 2;
  const std::uint32_t window = AnyThreadWriter::RecordingWindow();
  return window != kNoWindow &&
         (!op_spans::IsOn() ||
          OpStack::OfThisThread(window).top().calls < kMostLightCalls);
}

ModuleCall* EnterModule(const std::string* label, const std::string* path,
                        bool is_wrapper) noexcept {
  const std::uint32_t window = AnyThreadWriter::RecordingWindow();
  if (window == kNoWindow || path == nullptr) return nullptr;
  OpStack& stack = OpStack::OfThisThread(window);
  const std::string* place = NoThrow(PlaceFor, path, stack.top());
  auto* call =
      place != nullptr ? new (std::nothrow) ModuleCall(window, stack) : nullptr;
  if (call == nullptr) return nullptr;
  NodeModules::Claim(stack.top().module);
  if (stack.top().wrapped != path) call->label = label;
  if (!stack.top().is_in_call) ++forward_passes;
  call->start_ns = WallNs();
  op_spans::Cut(call->start_ns);
  OpStack::Frame& frame = stack.Push();
  if (!is_wrapper) ++frame.calls;
  frame.module = call->module = place;
  frame.wrapped = is_wrapper ? path : nullptr;
  frame.is_in_call = true;
  call->kind = Kind::kModule;
  return call;
}

ModuleCall* EnterBackward(const std::string* place) noexcept {
  const std::uint32_t window = AnyThreadWriter::RecordingWindow();
  if (window == kNoWindow || place == nullptr) return nullptr;
  OpStack& stack = OpStack::OfThisThread(window);
  auto* call = new (std::nothrow) ModuleCall(window, stack);
  if (call == nullptr) return nullptr;
  OpStack::Frame& frame = stack.Push();
  frame.module = call->module = call->label = place;
  frame.is_in_call = false;
  call->kind = Kind::kModule;
  call->is_backward = true;
  call->start_ns = WallNs();
  return call;
}

void LeaveModule(ModuleCall* call) noexcept {
  if (call == nullptr) return;
  NodeModules::Claim(call->module);
  if (call->label != nullptr) {
    call->Write(*call->label);
  } else {
    if (op_spans::IsOn()) op_spans::Cut(WallNs());
    OpStack::OfThisThread(AnyThreadWriter::RecordingWindow())
        .PopTo(call->depth);
  }
  delete call;
}

const std::string* CurrentPlace() noexcept {
  return OpStack::OfThisThread(AnyThreadWriter::RecordingWindow()).top().module;
}

}  // namespace torch

extern "C" std::uint32_t tfprof_count_forward_passes() noexcept {
  return torch::forward_passes;
}

extern "C" int tfprof_begin_torch_self_test() noexcept {
  return NoThrow(torch::BeginSelfTest);
}

extern "C" int tfprof_use_torch_observer() noexcept {
  const auto found = NoThrow(torch::EndSelfTest);
  if (!found) return 0;
  return WithSession([&](Session& session) {
    torch::observer = *found;
    if (found->is_before_1_12()) {
      torch::StartObserving(/*with_ops=*/true);
      torch::StopObserving();
    }
    session.sources().Add("torch");
    return torch::FollowMemory() ? 2 : 1;
  });
}

extern "C" int tfprof_follow_torch_memory() noexcept {
  return WithSession([](Session& session) {
    session.sources().Add("torch");
    return torch::FollowMemory() ? 1 : 0;
  });
}

}  // namespace tfprof::collector
