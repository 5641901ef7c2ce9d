#include "collector/sources/traceme/older_recorder.h"

#include <cstdint>
#include <deque>
#include <initializer_list>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "collector/core/process/loaded_libraries.h"
#include "collector/core/process/old_string.h"

namespace tfprof::collector::traceme {
namespace {

// The classes moved from one namespace to the other, and not all at once.
template <typename Function>
bool Find(void* library, std::string_view name, Function*& function) {
  for (const std::string space : {"_ZN3tsl", "_ZN10tensorflow"}) {
    if (FindFunction(library, (space + std::string(name)).c_str(), function))
      return true;
  }
  return false;
}

template <typename String, typename List>
struct OlderThread {
  std::uint32_t id;
  String name;
  List events;
};

// From TensorFlow 2.5, events are as ours, and come in pairs already joined.
template <typename String>
struct JoinedEvents {
  struct Theirs {
    String name;
    std::int64_t start_ns;
    std::int64_t end_ns;
  };
  using Threads = std::vector<OlderThread<String, std::deque<Theirs>>>;
  static constexpr std::string_view kRecord = "6RecordEONS1_5EventE";
  static constexpr std::string_view kTake = "7ConsumeEv";
  static constexpr bool kKeepsUnfinished = false;

  static Theirs From(const Event& event) {
    return {String(event.name), event.start_ns, event.end_ns};
  }
  void NoteStart(const Theirs& /*event*/) {}
  std::optional<Event> Translate(const Theirs& event) {
    return Event{std::string(std::string_view(event.name)), event.start_ns,
                 event.end_ns};
  }
};

// TensorFlow 2.4 leaves it to the caller to join an event's halves, each of
// which has 0 for the other's time.
template <typename String>
struct SplitEvents {
  struct Theirs {
    std::int64_t id;
    String name;
    std::int64_t start_ns;
    std::int64_t end_ns;
  };
  using Threads = std::vector<OlderThread<String, std::vector<Theirs>>>;
  // An argument with a destructor is passed by its address, as a reference is.
  static constexpr std::string_view kRecord = "6RecordENS1_5EventE";
  static constexpr std::string_view kTake = "5ClearEv";
  static constexpr bool kKeepsUnfinished = true;

  static Theirs From(const Event& event) {
    const bool is_end = event.start_ns < 0;
    return {is_end ? -event.start_ns : 1, String(event.name),
            is_end ? 0 : event.start_ns, event.end_ns};
  }
  void NoteStart(const Theirs& event) {
    if (event.end_ns != 0) return;
    starts[event.id] = {std::string(std::string_view(event.name)),
                        event.start_ns, 0};
  }
  std::optional<Event> Translate(const Theirs& event) {
    if (event.end_ns == 0) return std::nullopt;
    if (event.start_ns != 0) {
      return Event{std::string(std::string_view(event.name)), event.start_ns,
                   event.end_ns};
    }
    auto start = starts.extract(event.id);
    if (!start) return Event{"", -event.id, event.end_ns};
    start.mapped().end_ns = event.end_ns;
    return std::move(start.mapped());
  }

  std::unordered_map<std::int64_t, Event> starts;
};

// The state is static, as a process has one TensorFlow.
template <typename Layout>
class Adapter {
 public:
  static std::optional<Recorder> For(void* library) {
    const auto method = [&](std::string_view name, auto*& function) {
      return Find(library, "8profiler15TraceMeRecorder" + std::string(name),
                  function);
    };
    if (method(Layout::kRecord, their_record) &&
        method(Layout::kTake, their_take) && method("3GetEv", their_get) &&
        method("14StartRecordingEi", their_start) &&
        method("13StopRecordingEv", their_stop) &&
        Find(library, "5mutex4lockEv", their_lock) &&
        Find(library, "5mutex6unlockEv", their_unlock)) {
      return Recorder{Start, Stop, Record, Take, Layout::kKeepsUnfinished};
    }
    return std::nullopt;
  }

 private:
  using Threads = Layout::Threads;

  // It is never destroyed, as a window may still be open at exit.
  static Layout& layout() {
    static Layout& layout = *new Layout;
    return layout;
  }

  static bool Start(int level) {
    layout() = Layout();
    return their_start(their_get(), level);
  }
  static Events Stop() { return Translate(their_stop(their_get())); }
  static void Record(Event&& event) { their_record(Layout::From(event)); }
  static Events Take() {
    // The lock is the recorder's first member.
    their_lock(their_get());
    const Threads threads = their_take(their_get());
    their_unlock(their_get());
    return Translate(threads);
  }

  static Events Translate(const Threads& threads) {
    for (const auto& thread : threads) {
      for (const auto& event : thread.events) layout().NoteStart(event);
    }
    Events result;
    result.reserve(threads.size());
    for (const auto& thread : threads) {
      result.push_back(
          {{thread.id, std::string(std::string_view(thread.name))}});
      for (const auto& theirs : thread.events) {
        if (std::optional<Event> event = layout().Translate(theirs))
          result.back().events.push_back(*std::move(event));
      }
    }
    return result;
  }

  static inline void* (*their_get)();
  static inline bool (*their_start)(void* recorder, int level);
  static inline Threads (*their_stop)(void* recorder);
  static inline Threads (*their_take)(void* recorder);
  static inline void (*their_record)(typename Layout::Theirs&&);
  static inline void (*their_lock)(void* mutex);
  static inline void (*their_unlock)(void* mutex);
};

template <typename String>
std::optional<Recorder> WithStrings(void* library) {
  const auto joined = Adapter<JoinedEvents<String>>::For(library);
  return joined ? joined : Adapter<SplitEvents<String>>::For(library);
}

}  // namespace

std::optional<Recorder> FindOlderRecorder(void* library) {
  // The name of a function that takes a string tells which kind the build has.
  // One with libc++ has neither.
  void (*any)() = nullptr;
  if (Find(library,
           "3Env10FileExistsERKNSt7__cxx1112basic_stringIcSt11char_"
           "traitsIcESaIcEEE",
           any))
    return WithStrings<std::string>(library);
  if (Find(library, "3Env10FileExistsERKSs", any))
    return WithStrings<OldString>(library);
  return std::nullopt;
}

}  // namespace tfprof::collector::traceme
