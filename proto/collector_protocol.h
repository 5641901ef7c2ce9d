// Packets on the local socket between a training process and its agent. They
// are rare, and carry what must not be dropped when the ring is full.
//
// The process connects, and the agent answers with a Welcome and the ring's
// descriptor, or closes the connection. From then on the process sends Packets.

#ifndef TFPROF_PROTO_COLLECTOR_PROTOCOL_H_
#define TFPROF_PROTO_COLLECTOR_PROTOCOL_H_

#include <array>
#include <cstddef>
#include <cstdint>

namespace tfprof::collector_protocol {

// Covers this file and ring_layout.h.
inline constexpr std::uint32_t kVersion = 1;
inline constexpr const char* kSocketVariable = "TFPROF_AGENT_SOCKET";
inline constexpr std::size_t kMaxWindows = 256;
inline constexpr std::uint32_t kNoWindow = UINT32_MAX;

struct Window {
  std::uint32_t id;
  std::uint64_t first_step;
  std::uint64_t last_step;
};

struct Welcome {
  std::uint32_t version;
  std::uint32_t chunk_count;
  std::int32_t host_tracer_level;
  std::uint32_t public_capture_only;
  // The windows that are still to come, in order.
  std::uint32_t window_count;
  std::array<Window, kMaxWindows> windows;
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
};

struct Packet {
  PacketKind kind;
  std::uint32_t window;
  std::int64_t wall_ns;
  std::array<char, 496> text;  // Ends with a zero byte.
};

}  // namespace tfprof::collector_protocol

#endif  // TFPROF_PROTO_COLLECTOR_PROTOCOL_H_
