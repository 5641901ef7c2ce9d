#include "collector/sources/traceme/direct_events.h"

#include <atomic>
#include <cstdint>
#include <optional>
#include <utility>

#include "collector/core/output/any_thread_writer.h"
#include "collector/core/process/import_table.h"
#include "collector/core/process/loaded_libraries.h"
#include "collector/core/process/per_thread.h"

namespace tfprof::collector::traceme::direct_events {
namespace {

constexpr const char* kRecord =
    "_ZN3tsl8profiler15TraceMeRecorder6RecordEONS1_5EventE";

using ThreadKey = std::uint64_t ring::ThreadBody::*;

// These two are set before any call is redirected.
void (*record)(Event&&) = nullptr;
// The recorder knows a thread by the low half of this.
ThreadKey thread_key = nullptr;

std::atomic<bool> writes_directly = false;
std::atomic<std::uint32_t> round_of_names = 1;

struct RecordingThread {
  std::uint32_t named_in_round;
  std::uint32_t track;
};

bool TryWrite(const Event& event) noexcept {
  const std::uint32_t window = AnyThreadWriter::RecordingWindow();
  if (window == collector_protocol::kNoWindow || event.start_ns <= 0 ||
      event.end_ns <= 0)
    return false;
  RecordingThread& thread = PerThread<RecordingThread>();
  if (const std::uint32_t round =
          round_of_names.load(std::memory_order_relaxed);
      thread.named_in_round != round) {
    thread = {round, static_cast<std::uint32_t>(ThisThread().*thread_key)};
    return false;
  }
  bool is_written = false;
  AnyThreadWriter::Write(window, [&](RingWriter& writer, std::uint64_t) {
    is_written = writer.TryWrite(
        window, ring::EventBody{thread.track, event.start_ns, event.end_ns},
        event.name);
  });
  return is_written;
}

void Record(Event&& event) {
  if (!writes_directly.load(std::memory_order_relaxed) || !TryWrite(event))
    record(std::move(event));
}

// Null if the recorder goes by none of the keys that we know.
ThreadKey FindThreadKey(const Recorder& recorder) {
  const Event probe{"tfprof", 12, 34};
  if (!recorder.start(0)) return nullptr;
  recorder.record(Event(probe));
  const ring::ThreadBody own = ThisThread();
  for (const ThreadEvents& each : recorder.stop()) {
    if (each.events.empty() || each.events.front().name != probe.name) continue;
    for (const ThreadKey key :
         {&ring::ThreadBody::id, &ring::ThreadBody::hash}) {
      if (each.thread.id == static_cast<std::uint32_t>(own.*key)) return key;
    }
  }
  return nullptr;
}

bool RedirectRecording(const char* library_path, const Recorder& recorder) {
  void* const library = dlopen(library_path, RTLD_LAZY | RTLD_NOLOAD);
  // An older release's events are translated, and have another layout.
  if (library == nullptr || !FindFunction(library, kRecord, record) ||
      record != recorder.record)
    return false;
  thread_key = FindThreadKey(recorder);
  if (thread_key == nullptr) return false;
  auto* const replacement = reinterpret_cast<void*>(Record);
  for (const char* name :
       {"libtensorflow_cc.so", "lib_pywrap_tensorflow_common",
        "_pywrap_tensorflow_internal"}) {
    if (void* const caller = OpenLoadedLibrary(name))
      RedirectCalls(caller, kRecord, replacement);
  }
  RedirectCalls(library, kRecord, replacement);
  return true;
}

}  // namespace

bool Follow(const char* library_path, const Recorder& recorder) {
  static const bool kIsFollowed = RedirectRecording(library_path, recorder);
  return kIsFollowed;
}

void SetOn(bool is_on) {
  AskForNames();
  writes_directly.store(is_on);
}

void AskForNames() { round_of_names.fetch_add(1, std::memory_order_relaxed); }

}  // namespace tfprof::collector::traceme::direct_events
