#include "collector/tensorflow/recorder.h"

#include <dlfcn.h>

#include <algorithm>
#include <memory>

namespace tfprof::collector::tensorflow {
namespace {

template <typename Function>
bool FindMethod(void* library, const char* mangled_method, Function*& found) {
  const std::string symbol =
      std::string("_ZN3tsl8profiler15TraceMeRecorder") + mangled_method;
  found = reinterpret_cast<Function*>(dlsym(library, symbol.c_str()));
  return found != nullptr;
}

// Whether the vector's extent is a whole number of our elements. It reads no
// element, so it is safe with any layout.
bool HasOurElementSize(const Events& events) {
  const auto begin = reinterpret_cast<std::uintptr_t>(events.data());
  const auto end =
      reinterpret_cast<std::uintptr_t>(std::to_address(events.end()));
  // The volatile keeps the compiler from assuming the answer.
  const volatile std::uintptr_t bytes = end - begin;
  return bytes % sizeof(ThreadEvents) == 0;
}

}  // namespace

std::optional<Recorder> FindRecorder(const char* library_path) {
  // Never closed: the functions are used until the process ends.
  void* library = dlopen(library_path, RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return std::nullopt;
  // A build with libstdc++'s old strings, or with libc++, lacks this symbol.
  if (dlsym(library, "_ZN3tsl8profiler15AnnotationStack3GetB5cxx11Ev") ==
      nullptr) {
    return std::nullopt;
  }
  Recorder recorder{};
  recorder.take_keeps_unfinished =
      FindMethod(library, "5FlushEv", recorder.take);
  if (FindMethod(library, "5StartEi", recorder.start) &&
      FindMethod(library, "4StopEv", recorder.stop) &&
      FindMethod(library, "6RecordEONS1_5EventE", recorder.record) &&
      (recorder.take_keeps_unfinished ||
       FindMethod(library, "7ConsumeEv", recorder.take))) {
    return recorder;
  }
  return std::nullopt;
}

bool PassesSelfTest(const Recorder& recorder) {
  const Event probe{"tfprof self-test, too long to be stored inline", 12, 34};
  if (!recorder.start(0)) return false;
  recorder.record(Event(probe));
  auto taken = std::make_unique<Events>(recorder.take());
  auto rest = std::make_unique<Events>(recorder.stop());
  const auto is_probe = [&](const Event& event) {
    return event.start_ns == probe.start_ns && event.end_ns == probe.end_ns &&
           event.name == probe.name;
  };
  if (HasOurElementSize(*taken) &&
      std::any_of(taken->begin(), taken->end(), [&](const ThreadEvents& each) {
        return each.events.size() == 1 && is_probe(each.events.front());
      })) {
    return true;
  }
  // Leaked on purpose: our destructors do not fit what is in them.
  static_cast<void>(taken.release());
  static_cast<void>(rest.release());
  return false;
}

}  // namespace tfprof::collector::tensorflow
