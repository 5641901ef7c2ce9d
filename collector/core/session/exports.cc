// The session's part of c_api.h.

#include <cstdint>
#include <cstdlib>
#include <optional>

#include "collector/c_api.h"
#include "collector/core/cpython/routine.h"
#include "collector/core/process/loaded_libraries.h"
#include "collector/core/session/active_session.h"

namespace tfprof::collector {
namespace {

using collector_protocol::AttachLevel;
using collector_protocol::PacketKind;

void TellAgent(PacketKind kind, const char* text) noexcept {
  WithSession([&](Session& session) { session.link().SendText(kind, text); });
}

template <typename Action>
void WithOpenWindow(Action action) noexcept {
  WithSession([&](Session& session) {
    if (session.open_window()) action(session.link(), *session.open_window());
  });
}

bool StartFirstNativeStep() noexcept {
  if (!AttachWithoutPython(AttachLevel::kTraining)) return false;
  const bool by_range =
      std::getenv(collector_protocol::kStepRangeVariable) != nullptr;
  tfprof_describe_steps(by_range ? "nvtx range" : "tfprof.h");
  tfprof_step_start(1);
  return true;
}

}  // namespace

extern "C" {

int tfprof_attach() noexcept {
  return Attach(AttachLevel::kTraining) != Attachment::kRefused;
}

int tfprof_claim(int level, std::uint32_t rank,
                 std::uint32_t world_size) noexcept {
  return static_cast<int>(
      Attach(static_cast<AttachLevel>(level), rank, world_size));
}

int tfprof_host_tracer_level() noexcept {
  return WithSession([](Session& session) {
    return session.link().welcome().LevelIn(
        session.open_window().value_or(collector_protocol::kNoWindow));
  });
}

int tfprof_public_capture_only() noexcept {
  return WithSession([](Session& session) {
    return session.link().welcome().public_capture_only != 0;
  });
}

void tfprof_describe(const char* framework, const char* capture_path) noexcept {
  TellAgent(PacketKind::kFramework, framework);
  TellAgent(PacketKind::kCapturePath, capture_path);
}

void tfprof_describe_steps(const char* source) noexcept {
  TellAgent(PacketKind::kStepSource, source);
}

int tfprof_step_start(std::uint64_t count) noexcept {
  return WithSession(&Session::StartStep, count);
}

int tfprof_lacks_gpu_driver() noexcept {
  return NoThrow([] { return FindLoadedLibrary("libcuda.so").empty(); });
}

int tfprof_step_end(std::uint64_t count, std::uint64_t next_count) noexcept {
  return WithSession(&Session::EndStep, count, next_count, std::nullopt);
}

void tfprof_begin_routine(PythonObject* plan) noexcept {
  cpython::routine::Begin(plan, tfprof_step_end);
}

int tfprof_step_ended_at(std::int64_t wall_ns) noexcept {
  return WithSession(&Session::EndStep, 1, 1, wall_ns);
}

int tfprof_restart_count() noexcept {
  return WithSession(&Session::RestartCount);
}

void tfprof_excuse_step() noexcept { WithSession(&Session::ExcuseStep); }

void tfprof_number_step(std::uint64_t trainer_step) noexcept {
  WithSession(&Session::NumberStep, trainer_step);
}

void tfprof_show_aside(std::uint32_t kind) noexcept {
  WithSession([&](Session& session) {
    ring::Header& header = session.link().ring().header();
    header.aside = static_cast<AsideKind>(kind);
    ++header.aside_progress;
  });
}

void tfprof_add_aside(std::uint32_t kind, std::int64_t start_wall_ns,
                      std::int64_t end_wall_ns, bool is_always_seen) noexcept {
  WithSession(
      &Session::AddAside,
      ring::AsideBody{start_wall_ns, end_wall_ns, static_cast<AsideKind>(kind)},
      is_always_seen);
}

void tfprof_note_awaited_work() noexcept {
  WithSession(&Session::NoteAwaitedWork);
}

void tfprof_native_step_begin() noexcept {
  [[maybe_unused]] static const bool kStarted = StartFirstNativeStep();
}

void tfprof_native_step_end() noexcept {
  tfprof_native_step_begin();
  WithSession([](Session& session) {
    if (session.EndStep(1, 1)) session.StartStep(1);
  });
}

void tfprof_set_script_request(int wanted) noexcept {
  WithSession(&Session::SetScriptRequest, wanted != 0);
}

void tfprof_write_script_run(const char* folder, int ends_step) noexcept {
  WithSession(&Session::WriteScriptRun, folder, ends_step != 0);
}

void tfprof_finish_time_edge() noexcept {
  WithSession(&Session::FinishTimeEdge);
}

int tfprof_recording_window() noexcept {
  return static_cast<int>(AnyThreadWriter::RecordingWindow() + 1);
}

void tfprof_set_paused(int paused) noexcept {
  WithSession(&Session::SetPaused, paused != 0);
}

void tfprof_release_recorders() noexcept {
  WithSession(&Session::ReleaseSources);
}

void tfprof_submit_capture_file(int fd, std::int64_t start_wall_ns) noexcept {
  WithOpenWindow([&](const AgentLink& link, std::uint32_t window) {
    // The number of events in a lost file is unknown, and the socket is too
    // full for a notice. Counting one event marks the run as incomplete.
    if (!link.Send({PacketKind::kCaptureFile, window, start_wall_ns}, fd))
      ++link.ring().losses(window).ring_full;
  });
}

void tfprof_submit_graph(int fd) noexcept {
  WithSession([&](Session& session) {
    session.link().Send(
        {PacketKind::kGraph,
         session.open_window().value_or(collector_protocol::kNoWindow)},
        fd);
  });
}

void tfprof_submit_layer_scopes(int fd) noexcept {
  WithSession([&](Session& session) {
    session.link().Send({PacketKind::kLayerScopes}, fd);
  });
}

void tfprof_notice(const char* text) noexcept {
  TellAgent(PacketKind::kNotice, text);
}

void tfprof_report_gap(const char* text) noexcept {
  WithOpenWindow([&](const AgentLink& link, std::uint32_t window) {
    link.SendText(PacketKind::kNotice, text, window);
  });
}

void tfprof_report_stop(const char* text) noexcept {
  TellAgent(PacketKind::kStopped, text);
}

}  // extern "C"
}  // namespace tfprof::collector
