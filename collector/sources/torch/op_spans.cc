#include "collector/sources/torch/op_spans.h"

#include <atomic>
#include <string_view>
#include <utility>

#include "base/os/clocks.h"
#include "collector/core/output/any_thread_writer.h"
#include "collector/core/process/import_table.h"
#include "collector/core/process/loaded_libraries.h"
#include "collector/core/process/per_thread.h"
#include "collector/sources/torch/op_stack.h"
#include "proto/layouts/ring_torch_records.h"

namespace tfprof::collector::torch::op_spans {
namespace {

using collector_protocol::kNoWindow;

// The analysis takes a name without a namespace for a call that may only wait.
constexpr std::string_view kName = "torch::ops";
constexpr std::string_view kBackwardName = "torch::backward";
constexpr const char* kWaitSymbol =
    "_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE";
constexpr std::int64_t kLongestGroupNs = 2'000'000;
constexpr std::int64_t kLongestGapNs = 200'000;
// Less than this is what a range's own start or end takes.
constexpr std::int64_t kShortestGroupNs = 3'000;
// An op can call Python, which gives up the GIL again with no matching call to
// take it back. Only the depth of the stack tells those from the op's own two
// calls, whose frames are at most this far apart.
constexpr std::uintptr_t kSameCallerBytes = 256;

std::atomic<bool> is_light = false;
void* (*save_thread)();
void (*restore_thread)(void*);
void (*acquire_thread)(void*);
void (*wait_for_condition)(void*, void*);

// One thread's ops that are yet to be written.
class Group {
 public:
  // Null unless the light level is recording.
  static Group* OfThisThread() {
    if (!IsOn()) return nullptr;
    const std::uint32_t window = AnyThreadWriter::RecordingWindow();
    if (window == kNoWindow) return nullptr;
    Group& group = PerThread<Group>();
    if (group.window_ != window) (group = {}).window_ = window;
    return &group;
  }

  // Returns false within another op. A stack grows downward.
  bool Open(std::uintptr_t frame) {
    if (IsWithinOp(frame)) return false;
    if (callback_frame_ != 0 && frame + kSameCallerBytes >= callback_frame_) {
      callback_frame_ = 0;
      return false;
    }
    frame_ = frame;
    op_start_ns_ = WallNs();
    if (op_start_ns_ - end_ns_ > kLongestGapNs) Write();
    return true;
  }

  void Close(std::uintptr_t frame) {
    if (frame_ == 0 || IsWithinOp(frame)) return;
    frame_ = 0;
    AddUntil(WallNs());
    if (end_ns_ - start_ns_ > kLongestGroupNs) Write();
  }

  void Cut(std::int64_t now_ns) {
    if (frame_ != 0) AddUntil(now_ns);
    Write();
  }

  // One of PyTorch's own threads takes the GIL. Giving it back starts no op.
  void BeginCallback(std::uintptr_t frame) {
    if (!is_in_op()) callback_frame_ = frame;
  }

  bool is_in_op() const { return frame_ != 0; }
  // The time since the last Cut was no op's.
  void Resume() { op_start_ns_ = WallNs(); }

 private:
  bool IsWithinOp(std::uintptr_t frame) const {
    return frame + kSameCallerBytes < frame_;
  }

  void AddUntil(std::int64_t now_ns) {
    if (busy_ns_ == 0) start_ns_ = op_start_ns_;
    busy_ns_ += now_ns - op_start_ns_;
    op_start_ns_ = end_ns_ = now_ns;
  }

  // Only the last op can be long, so that one keeps its true place.
  void Write() {
    const std::int64_t busy_ns = std::exchange(busy_ns_, 0);
    if (busy_ns < kShortestGroupNs) return;
    const OpStack::Frame& frame = OpStack::OfThisThread(window_).top();
    const std::string_view name = frame.is_backward ? kBackwardName : kName;
    AnyThreadWriter::Write(window_, [&](RingWriter& writer,
                                        std::uint64_t thread) {
      writer.Write(
          window_,
          ring::TorchOpBody{thread, end_ns_ - busy_ns, end_ns_,
                            static_cast<std::uint32_t>(name.size()),
                            ring::TorchOpBody::Kind::kOp, frame.is_backward},
          name, frame.module != nullptr ? std::string_view(*frame.module) : "");
    });
  }

  std::uint32_t window_ = kNoWindow;
  std::uintptr_t frame_ = 0;  // Of the op that is under way, or 0.
  std::uintptr_t callback_frame_ = 0;
  std::int64_t op_start_ns_ = 0;
  std::int64_t start_ns_ = 0;
  std::int64_t end_ns_ = 0;
  std::int64_t busy_ns_ = 0;
};

[[gnu::always_inline]] inline std::uintptr_t ThisFrame() {
  return reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
}

void* SaveThread() {
  void* const thread = save_thread();
  if (Group* group = Group::OfThisThread()) group->Open(ThisFrame());
  return thread;
}

// CPython may end a daemon thread in here, by unwinding its stack.
void RestoreThread(void* thread) {
  if (Group* group = Group::OfThisThread()) group->Close(ThisFrame());
  restore_thread(thread);
}

void AcquireThread(void* thread) {
  if (Group* group = Group::OfThisThread()) group->BeginCallback(ThisFrame());
  acquire_thread(thread);
}

// A backward pass also waits, for DDP's reductions or for a GPU's thread. The
// analysis knows such a wait by the silence.
void WaitForCondition(void* condition, void* lock) {
  Group* group = Group::OfThisThread();
  if (group == nullptr || !group->is_in_op())
    return wait_for_condition(condition, lock);
  group->Cut(WallNs());
  wait_for_condition(condition, lock);
  group->Resume();
}

bool FollowWaits(void* library) {
  void* const core = OpenLoadedLibrary("libtorch_cpu.so");
  if (core == nullptr || !FindFunction(core, kWaitSymbol, wait_for_condition))
    return false;
  auto* const replacement = reinterpret_cast<void*>(WaitForCondition);
  RedirectCalls(library, kWaitSymbol, replacement);
  return RedirectCalls(core, kWaitSymbol, replacement);
}

}  // namespace

bool Follow() {
  static const bool kIsFollowed = [] {
    void* const library = OpenLoadedLibrary("libtorch_python.so");
    return library != nullptr && FollowWaits(library) &&
           FindFunction(RTLD_DEFAULT, "PyEval_SaveThread", save_thread) &&
           FindFunction(RTLD_DEFAULT, "PyEval_RestoreThread", restore_thread) &&
           FindFunction(RTLD_DEFAULT, "PyEval_AcquireThread", acquire_thread) &&
           RedirectCalls(library, "PyEval_AcquireThread",
                         reinterpret_cast<void*>(AcquireThread)) &&
           RedirectCalls(library, "PyEval_RestoreThread",
                         reinterpret_cast<void*>(RestoreThread)) &&
           RedirectCalls(library, "PyEval_SaveThread",
                         reinterpret_cast<void*>(SaveThread));
  }();
  return kIsFollowed;
}

void SetOn(bool is_on) { is_light.store(is_on); }
bool IsOn() { return is_light.load(std::memory_order_relaxed); }

void* Begin() {
  Group* const group = Group::OfThisThread();
  return group != nullptr && group->Open(ThisFrame()) ? group : nullptr;
}

void End(void* /*span*/) {
  if (Group* group = Group::OfThisThread()) group->Close(ThisFrame());
}

void* BeginBackward() {
  Group* const group = Group::OfThisThread();
  if (group == nullptr) return nullptr;
  OpStack::Frame& frame =
      OpStack::OfThisThread(AnyThreadWriter::RecordingWindow()).top();
  if (frame.is_backward) return nullptr;
  group->Cut(WallNs());
  frame.is_backward = true;
  return &frame;
}

void EndBackward(void* frame) {
  Cut(WallNs());
  static_cast<OpStack::Frame*>(frame)->is_backward = false;
}

void Cut(std::int64_t now_ns) {
  if (Group* group = Group::OfThisThread()) group->Cut(now_ns);
}

}  // namespace tfprof::collector::torch::op_spans
