#include "collector/c_api.h"

#include <pthread.h>

#include <cstdlib>
#include <exception>
#include <memory>
#include <mutex>
#include <utility>

#include "collector/session.h"
#include "collector/tensorflow/recorder.h"
#include "collector/tensorflow/tensorflow_source.h"

namespace tfprof::collector {
namespace {

std::mutex session_mutex;
// A plain pointer, so that no destructor runs at exit, when the framework may
// be gone already.
Session* active_session = nullptr;

void BeforeFork() { session_mutex.lock(); }
void AfterForkInParent() { session_mutex.unlock(); }
void AfterForkInChild() {
  // Leaked on purpose: its destructor would join a thread that the child does
  // not have.
  if (Session* session = std::exchange(active_session, nullptr)) {
    session->link().CloseInForkedChild();
  }
  session_mutex.unlock();
}

// Returns `action`'s result, or a zero if there is no session or it throws.
template <typename Action>
auto WithSession(Action action) noexcept {
  using Result = decltype(action(*active_session));
  try {
    const std::lock_guard lock(session_mutex);
    if (active_session != nullptr) return action(*active_session);
  } catch (const std::exception&) {
    // Out of memory. The job may well survive that, so do not end it here.
  }
  return Result();
}

bool Attach() {
  [[maybe_unused]] static const int kRegistered =
      pthread_atfork(BeforeFork, AfterForkInParent, AfterForkInChild);
  const std::lock_guard lock(session_mutex);
  if (active_session != nullptr) return true;
  const char* socket_name = std::getenv(collector_protocol::kSocketVariable);
  if (socket_name == nullptr) return false;
  std::unique_ptr<AgentLink> link = AgentLink::Connect(socket_name);
  if (link == nullptr) return false;
  active_session = new Session(std::move(link));
  return true;
}

bool UseTensorFlowRecorder(Session& session, const char* path) {
  const std::optional<tensorflow::Recorder> recorder =
      tensorflow::FindRecorder(path);
  if (!recorder || !tensorflow::PassesSelfTest(*recorder)) return false;
  session.AddSource(std::make_unique<tensorflow::TensorFlowSource>(
      *recorder, session.link().welcome().host_tracer_level));
  return true;
}

}  // namespace
}  // namespace tfprof::collector

using tfprof::collector::Session;
using tfprof::collector::WithSession;
using tfprof::collector_protocol::kNoWindow;
using tfprof::collector_protocol::PacketKind;

extern "C" {

int tfprof_attach() noexcept {
  try {
    return static_cast<int>(tfprof::collector::Attach());
  } catch (const std::exception&) {
    return 0;  // No memory or no thread to be had.
  }
}

void tfprof_detach() noexcept {
  WithSession([](Session&) {
    delete std::exchange(tfprof::collector::active_session, nullptr);
  });
}

int tfprof_host_tracer_level() noexcept {
  return WithSession([](Session& session) {
    return session.link().welcome().host_tracer_level;
  });
}

int tfprof_public_capture_only() noexcept {
  return WithSession([](Session& session) {
    return static_cast<int>(session.link().welcome().public_capture_only);
  });
}

int tfprof_repair_tensorflow_recorder(const char* path) noexcept {
  return WithSession([&](Session&) {
    return static_cast<int>(
        tfprof::collector::tensorflow::RepairRecorder(path));
  });
}

int tfprof_use_tensorflow_recorder(const char* path) noexcept {
  return WithSession([&](Session& session) {
    return static_cast<int>(
        tfprof::collector::UseTensorFlowRecorder(session, path));
  });
}

void tfprof_describe(const char* framework, const char* capture_path) noexcept {
  WithSession([&](Session& session) {
    session.link().Send(PacketKind::kFramework, kNoWindow, framework);
    session.link().Send(PacketKind::kCapturePath, kNoWindow, capture_path);
  });
}

int tfprof_step_start(std::uint64_t count) noexcept {
  return WithSession([&](Session& session) {
    return static_cast<int>(session.StartStep(count));
  });
}

int tfprof_step_end(std::uint64_t count, std::uint64_t next_count) noexcept {
  return WithSession([&](Session& session) {
    return static_cast<int>(session.EndStep(count, next_count));
  });
}

void tfprof_set_paused(int paused) noexcept {
  WithSession([&](Session& session) { session.SetPaused(paused != 0); });
}

void tfprof_submit_capture_file(int fd, std::int64_t start_wall_ns) noexcept {
  WithSession(
      [&](Session& session) { session.SubmitCaptureFile(fd, start_wall_ns); });
}

void tfprof_notice(const char* text) noexcept {
  WithSession([&](Session& session) {
    session.link().Send(PacketKind::kNotice, kNoWindow, text);
  });
}

void tfprof_report_gap(const char* text) noexcept {
  WithSession([&](Session& session) { session.ReportGap(text); });
}

void tfprof_report_stop(const char* text) noexcept {
  WithSession([&](Session& session) {
    session.link().Send(PacketKind::kStopped, kNoWindow, text);
  });
}

}  // extern "C"
