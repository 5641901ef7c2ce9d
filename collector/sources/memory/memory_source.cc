#include "collector/sources/memory/memory_source.h"

#include <atomic>
#include <numeric>
#include <span>
#include <string>
#include <utility>

#include "base/os/clocks.h"
#include "collector/c_api.h"
#include "collector/core/cpython/api.h"
#include "collector/core/output/any_thread_writer.h"
#include "collector/core/process/no_throw.h"
#include "collector/sources/memory/ledger.h"
#include "collector/sources/memory/python_heap.h"
#include "collector/sources/memory/tensorflow_heap.h"

namespace tfprof::collector {
namespace memory {
namespace {

using cpython::api;
using cpython::Object;

std::atomic<bool> lacks_older_blocks = false;

class MemorySource : public WindowSource {
 public:
  bool Start(std::uint32_t window) override {
    window_ = window;
    FollowPythonHeap();
    RestartTensorFlowHeap();
    Ledger::ForEach(&Ledger::Restart);
    lacks_older_blocks = is_running_ = true;
    has_steps_ = false;
    return true;
  }

  void Stop() override {
    if (is_running_.exchange(false) && !has_steps_)
      NoThrow([&] {
        Ledger::ForEach([&](Ledger& each) { each.NotePeak(window_); });
      });
  }

  bool OnStepEnd() override {
    // The first step is slow anyway, and a window's start must not be.
    if (!std::exchange(has_looked_ahead_, true)) NoThrow(FindPythonHeap);
    if (is_running_) {
      has_steps_ = true;
      NoThrow([] { Ledger::ForEach(&Ledger::EndStep); });
    }
    return false;
  }

 private:
  std::atomic<std::uint32_t> window_ = 0;
  std::atomic<bool> is_running_ = false;
  std::atomic<bool> has_steps_ = false;
  bool has_looked_ahead_ = false;
};

// This callback is C++, as TensorFlow would drop a signal handler's exception.
Object* OnNewTensor(Object* tools, Object* const* arguments, ssize_t count) {
  const std::string* line = NoThrow([] {
    // The GIL guards these, which are never destroyed.
    static auto& lines = *new OwnLines;
    return lines.Find();
  });
  if (count != 1 || line == nullptr) return cpython::None();
  Object* const made[] = {
      api.call(api.tuple_item(tools, 0), arguments, 1, nullptr),
      api.from_pointer(line)};
  for (Object* const& each : made) {
    if (made[0] != nullptr && made[1] != nullptr)
      api.drop_reference(api.call(api.tuple_item(tools, 1), &each, 1, nullptr));
  }
  for (Object* each : made) api.drop_reference(each);
  api.clear_error();
  return cpython::None();
}

// The analysis looks for growth in the totals of such events.
void WriteTotal(std::uint32_t window, const char* allocator,
                std::int64_t bytes) {
  const std::string text = std::string("MemoryAllocation#allocator_name=") +
                           allocator +
                           ",bytes_allocated=" + std::to_string(bytes) + "#";
  const std::int64_t now_ns = WallNs();
  AnyThreadWriter::Write(window, [&](RingWriter& writer, std::uint64_t thread) {
    writer.Write(
        window,
        ring::TypedEventBody{thread, now_ns, now_ns, EventKind::kAllocation},
        text);
  });
}

}  // namespace

std::unique_ptr<Source> MakeSource(const AgentLink& /*link*/,
                                   const char* /*argument*/) {
  return std::make_unique<MemorySource>();
}

void ForgetInForkedChild() {
  NoThrow([] { Ledger::ForEach(&Ledger::RecoverFromFork); });
}

}  // namespace memory

extern "C" {

PythonObject* tfprof_new_tensor_callback(PythonObject* tools) noexcept {
  static constexpr cpython::Builtin kBuiltin{"note_tensor",
                                             memory::OnNewTensor};
  return cpython::api.new_builtin(&kBuiltin, tools, nullptr);
}

void tfprof_count_memory(const char* allocator, const void* const* lines,
                         const std::int64_t* bytes, int count,
                         int is_all) noexcept {
  constexpr std::int64_t kLeastChange = 16 << 10;
  const std::uint32_t window = AnyThreadWriter::RecordingWindow();
  if (window == collector_protocol::kNoWindow) return;
  const auto size = static_cast<std::size_t>(count);
  NoThrow([&] {
    if (memory::Ledger* ledger = memory::Ledger::Named(allocator, kLeastChange))
      ledger->Replace({lines, size}, {bytes, size});
    if (is_all != 0)
      memory::WriteTotal(window, allocator, std::reduce(bytes, bytes + count));
  });
}

void tfprof_report_memory() noexcept {
  if (AnyThreadWriter::RecordingWindow() != collector_protocol::kNoWindow)
    NoThrow([] { memory::Ledger::ForEach(&memory::Ledger::NoteFailure); });
}

int tfprof_lacks_older_blocks() noexcept {
  return memory::lacks_older_blocks.exchange(false) ? 1 : 0;
}

}  // extern "C"
}  // namespace tfprof::collector
