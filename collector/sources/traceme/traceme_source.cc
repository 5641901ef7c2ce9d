#include "collector/sources/traceme/traceme_source.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "collector/c_api.h"
#include "collector/core/session/active_session.h"
#include "collector/sources/traceme/direct_events.h"

namespace tfprof::collector {
namespace traceme {
namespace {

using std::chrono::milliseconds;

// A take that forgets unfinished events is made between steps, when few events
// are unfinished. Only a long step is interrupted, to keep memory bounded.
constexpr milliseconds kTakeInterval(25);
constexpr milliseconds kMidStepTakeInterval(1000);

// After a stall, one haul can be larger than the ring. The Drainer's thread
// then gives the agent a moment, while training goes on.
constexpr int kWaitsPerDrain = 100;
constexpr milliseconds kWait(1);

void WriteThread(std::uint32_t window, const ThreadEvents& events,
                 RingWriter& writer, int& waits_left) {
  const std::uint64_t track = events.thread.id;
  writer.TryWrite(window, ring::TrackNameBody{track}, events.thread.name);
  for (const Event& event : events.events) {
    if (event.start_ns <= 0) {
      writer.losses(window).unpaired.fetch_add(1, std::memory_order_relaxed);
      continue;
    }
    const ring::EventBody body{track, event.start_ns, event.end_ns};
    bool written = false;
    while (waits_left > 0 &&
           !(written = writer.TryWrite(window, body, event.name))) {
      --waits_left;
      std::this_thread::sleep_for(kWait);
    }
    if (!written) writer.Write(window, body, event.name);
  }
}

// `library_path` is null unless the recorder is TensorFlow's.
std::unique_ptr<Source> MakeSource(const AgentLink& link,
                                   const std::optional<Recorder>& recorder,
                                   int least_level,
                                   const char* library_path = nullptr) {
  if (!recorder || !PassesSelfTest(*recorder)) return nullptr;
  return std::make_unique<TraceMeSource>(
      *recorder, std::max(link.welcome().host_tracer_level, least_level),
      std::max(link.welcome().look_back_level, least_level),
      library_path != nullptr &&
          direct_events::Follow(library_path, *recorder));
}

}  // namespace

bool TraceMeSource::Start(std::uint32_t window) {
  const std::lock_guard lock(mutex_);
  if (!recorder_.start(
          collector_protocol::IsBackground(window) ? look_back_level_ : level_))
    return false;
  window_ = window;
  if (is_direct_) direct_events::SetOn(true);
  last_take_ = std::chrono::steady_clock::now();
  return true;
}

void TraceMeSource::Stop() {
  const std::lock_guard lock(mutex_);
  if (!window_) return;
  if (is_direct_) direct_events::SetOn(false);
  Events events = recorder_.stop();
  ReturnRetriedEnds(events);
  Keep(std::move(events));
  window_.reset();
}

bool TraceMeSource::OnStepEnd() {
  if (recorder_.take_keeps_unfinished) return false;
  const std::lock_guard lock(mutex_);
  TakeIfOlderThan(kTakeInterval);
  return false;
}

void TraceMeSource::Drain(RingWriter& writer) {
  std::vector<Haul> hauls;
  {
    const std::lock_guard lock(mutex_);
    TakeIfOlderThan(recorder_.take_keeps_unfinished ? milliseconds(0)
                                                    : kMidStepTakeInterval);
    hauls.swap(hauls_);
  }
  int waits_left = kWaitsPerDrain;
  for (Haul& haul : hauls) {
    if (haul.lazy_events) haul.events = haul.lazy_events();
    for (const ThreadEvents& events : haul.events) {
      WriteThread(haul.window, events, writer, waits_left);
    }
  }
}

void TraceMeSource::TakeIfOlderThan(milliseconds age) {
  const auto now = std::chrono::steady_clock::now();
  if (!window_ || now - last_take_ < age) return;
  last_take_ = now;
  if (is_direct_) direct_events::AskForNames();
  // Such a take is mostly made on the training thread.
  if (!recorder_.take_keeps_unfinished && recorder_.take_lazily != nullptr) {
    hauls_.push_back({*window_, {}, recorder_.take_lazily()});
    return;
  }
  Events events = recorder_.take();
  if (recorder_.take_keeps_unfinished) RetryUnpairedEnds(events);
  Keep(std::move(events));
}

void TraceMeSource::Keep(Events events) {
  hauls_.push_back({*window_, std::move(events)});
}

// A take visits threads in turn, so it can see an event's end on one and be too
// early for its start on another. Recorded again, the end meets its start in
// the next take.
void TraceMeSource::RetryUnpairedEnds(Events& events) {
  ReturnRetriedEnds(events);
  for (ThreadEvents& each : events) {
    std::erase_if(each.events, [&](const Event& event) {
      if (event.start_ns >= 0) return false;
      retried_.emplace(event.end_ns, each.thread);
      recorder_.record(Event(event));
      return true;
    });
  }
}

// Retried ends come back on the thread that recorded them again. This moves
// each back to its original thread, whether it was paired or not.
void TraceMeSource::ReturnRetriedEnds(Events& events) {
  if (retried_.empty()) return;
  Events returned;
  for (ThreadEvents& each : events) {
    std::erase_if(each.events, [&](const Event& event) {
      auto retried = retried_.extract(event.end_ns);
      if (retried) returned.push_back({std::move(retried.mapped()), {event}});
      return !retried.empty();
    });
  }
  retried_.clear();
  Keep(std::move(returned));
}

std::unique_ptr<Source> MakeTensorFlowSource(const AgentLink& link,
                                             const char* library_path) {
  // Below this level, TensorFlow records neither input nor collectives.
  constexpr int kLeastLevel = 2;
  return MakeSource(link, FindRecorder(library_path), kLeastLevel,
                    library_path);
}

std::unique_ptr<Source> MakeJaxSource(const AgentLink& link,
                                      const char* /*argument*/) {
  return MakeSource(link, FindJaxRecorder(), collector_protocol::kLightLevel);
}

}  // namespace traceme

extern "C" {

int tfprof_repair_tensorflow_recorder(const char* path) noexcept {
  return WithSession([&](Session&) { return traceme::RepairRecorder(path); });
}

int tfprof_use_tensorflow_recorder(const char* path) noexcept {
  return WithSession([&](Session& session) {
    return session.sources().Add("tensorflow", path);
  });
}

int tfprof_use_jax_recorder() noexcept {
  return WithSession(
      [](Session& session) { return session.sources().Add("jax"); });
}

void tfprof_lend_jax_recorder(int is_lent) noexcept {
  WithSession([&](Session& session) {
    session.sources().SetLent("jax", is_lent != 0);
  });
}

}  // extern "C"
}  // namespace tfprof::collector
