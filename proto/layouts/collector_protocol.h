// Packets on the local socket between a training process and its agent. They
// are rare, and carry what must not be dropped when the ring is full.
//
// The process connects and sends its Claim. The agent answers with a Welcome
// and the ring's descriptor, or closes the connection. From then on the process
// sends Packets. A later, higher Claim is answered with `true`, or in that way.
// If the job closes the socket, the process connects again with kReconnected.

#ifndef TFPROF_PROTO_LAYOUTS_COLLECTOR_PROTOCOL_H_
#define TFPROF_PROTO_LAYOUTS_COLLECTOR_PROTOCOL_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "proto/layouts/python_runtime.h"
#include "proto/layouts/ring_layout.h"

namespace tfprof::collector_protocol {

// Covers this file and the ring's layout.
inline constexpr std::uint32_t kVersion = 13;
inline constexpr const char* kSocketVariable = "TFPROF_AGENT_SOCKET";
// The path of the injected library, for include/tfprof.h.
inline constexpr const char* kLibraryVariable = "TFPROF_LIBRARY";
// Needed before the process has connected.
inline constexpr const char* kAttachEarlyVariable = "TFPROF_ATTACH_EARLY";
inline constexpr const char* kStepRangeVariable = "TFPROF_STEP_NVTX_RANGE";

// The variables through which each GPU vendor's libraries load ours.
struct GpuVendor {
  const char* driver_variable;
  const char* ranges_variable;
};
inline constexpr GpuVendor kGpuVendors[] = {
    {"CUDA_INJECTION64_PATH", "NVTX_INJECTION64_PATH"},
};

inline constexpr std::size_t kMaxWindows = 256;
inline constexpr std::uint32_t kNoWindow = UINT32_MAX;

// Ids number the config's windows by steps, then those by time, and then the
// requests of the script itself. From here on, they are of those that the
// aggregator adds while the job runs.
inline constexpr std::uint32_t kFirstLiveWindow = 1U << 29;
// And from here, of those that fill the time between all others for a
// look-back.
inline constexpr std::uint32_t kFirstBackgroundWindow = 1U << 30;
constexpr bool IsLive(std::uint32_t id) {
  return id >= kFirstLiveWindow && id < kFirstBackgroundWindow;
}
constexpr bool IsBackground(std::uint32_t id) {
  return id >= kFirstBackgroundWindow && id != kNoWindow;
}

static_assert(ring::SlotOf(kFirstLiveWindow) > 2 * kMaxWindows &&
              ring::SlotOf(kFirstBackgroundWindow) >
                  ring::SlotOf(kFirstLiveWindow));

struct Window {
  std::uint32_t id;
  // Steps, or milliseconds since the job's start.
  std::uint64_t first;
  std::uint64_t last;
};

struct WindowList {
  std::uint32_t count;
  std::array<Window, kMaxWindows> windows;  // In order.

  std::span<const Window> view() const { return {windows.data(), count}; }
};

// How sure a process is to be a rank. A process at a higher level takes the
// place of one at a lower level.
enum class AttachLevel : std::uint32_t { kPresent, kPreparing, kTraining };

struct Claim {
  AttachLevel level;
  // As its launcher or its framework numbers it. A size of 0 means unknown.
  std::uint32_t rank;
  std::uint32_t world_size;
  std::uint32_t local_size;  // Only under torchrun.
};

enum class GpuMode : std::uint32_t { kAuto, kOn, kOff };
enum class GpuDetach : std::uint32_t { kAuto, kAlways, kNever };

struct GpuSettings {
  GpuMode mode;
  GpuDetach detach;
  // How long a call to CUPTI may take.
  std::uint32_t patience_ms;
  // Nonzero if the batch system has given the job a GPU.
  std::uint32_t is_allocated;
  std::array<char, 4096> cupti_path;  // Ends with a zero byte.
};

// The `host_tracer_level` that leaves single ops out.
inline constexpr int kLightLevel = 1;

struct Welcome {
  int LevelIn(std::uint32_t window) const {
    return IsBackground(window) ? look_back_level : host_tracer_level;
  }

  std::uint32_t version;
  std::uint32_t chunk_count;
  std::int32_t host_tracer_level;
  std::uint32_t public_capture_only;
  GpuSettings gpu;
  // The windows that are still to come.
  WindowList step_windows;
  WindowList time_windows;
  std::uint32_t next_script_window;
  std::uint32_t looks_back;
  // How long the script waits for a ScriptRun.
  std::uint32_t timeout_ms;
  std::int32_t look_back_level;
};

// What a script's own request has covered by the time that it stops.
struct ScriptRun {
  ring::StepBody whole;  // Its count is 0.
  // The step within which it stops, if that is about to end. Else all zeros.
  ring::StepBody last_step;
};

enum class PacketKind : std::uint32_t {
  kWindowOpened = 1,
  // Sent after the window's last record is in the ring.
  kWindowClosed,
  // Text: the framework and its version.
  kFramework,
  // Text: how its events are captured.
  kCapturePath,
  // Comes with the descriptor of an XSpace file from a public profiler, and
  // `wall_ns`: when that was started, which older files do not say.
  kCaptureFile,
  // Text: a message for the job's log. With a window, it says what that window
  // lacks.
  kNotice,
  // Text: why this process is no longer profiled, although it trains on.
  kStopped,
  kClaim,
  // `window` has become part of `other_window`, which was open.
  kWindowJoined,
  // Text: how its steps are found.
  kStepSource,
  // Comes with the descriptor of a file that holds a GraphDef, which is also
  // for later windows.
  kGraph,
  // Answers the ring's `stack_round`, which `window` repeats. It comes with the
  // descriptor of a file of stacks, if there are any, and with `thread`.
  kStacks,
  // The first on a connection that takes the place of one that the job closed.
  kReconnected,
  // The script has started its profiler, and `window` is recording for it.
  kScriptRunBegan,
  // Comes with `script_run`, and with the descriptor of a file that holds the
  // path of the folder in which the script expects its profile. The agent adds
  // one to the ring's `script_runs_written` when that is there, or has failed.
  kScriptRunEnded,
  // Comes with the descriptor of a file that holds a trace::ScopeTable's text.
  kLayerScopes,
  // Comes with `python`, and with a descriptor for reading the process's
  // memory.
  kPython,
};

struct Packet {
  PacketKind kind;
  std::uint32_t window;
  std::int64_t wall_ns;
  std::uint64_t thread;  // The pthread_t of the one that trains.
  std::uint32_t other_window;
  Claim claim;
  ScriptRun script_run;
  PythonRuntime python;
  std::array<char, 496> text;  // Ends with a zero byte.
};

}  // namespace tfprof::collector_protocol

#endif  // TFPROF_PROTO_LAYOUTS_COLLECTOR_PROTOCOL_H_
