#include "collector/agent_link.h"

#include <poll.h>

#include <chrono>

#include "base/local_socket.h"

namespace tfprof::collector {

namespace protocol = collector_protocol;

std::unique_ptr<AgentLink> AgentLink::Connect(const std::string& socket_name) {
  // The only time that training waits for the agent, which answers at once
  // unless it is stopped.
  constexpr std::chrono::seconds kPatience(5);
  auto link = std::make_unique<AgentLink>();
  link->socket_ = ConnectLocal(socket_name);
  const protocol::Welcome& welcome = link->welcome_;
  UniqueFd ring_file;
  if (!link->socket_ ||
      ReceivePacket(link->socket_.get(), link->welcome_, kPatience,
                    &ring_file) != Received::kPacket ||
      welcome.version != protocol::kVersion ||
      welcome.window_count > protocol::kMaxWindows ||
      welcome.chunk_count <= ring::kReservedChunks) {
    return nullptr;
  }
  link->memory_ =
      MapShared(ring_file.get(), ring::View::BytesFor(welcome.chunk_count));
  if (link->memory_ == nullptr) return nullptr;
  return link;
}

bool AgentLink::Send(protocol::PacketKind kind, std::uint32_t window,
                     std::string_view text) const {
  protocol::Packet packet{.kind = kind, .window = window};
  text.copy(packet.text.data(), packet.text.size() - 1);
  return SendPacket(socket_.get(), packet);
}

bool AgentLink::SendCaptureFile(std::uint32_t window, int fd,
                                std::int64_t start_wall_ns) const {
  const protocol::Packet packet{.kind = protocol::PacketKind::kCaptureFile,
                                .window = window,
                                .wall_ns = start_wall_ns};
  return SendPacket(socket_.get(), packet, fd);
}

bool AgentLink::AgentIsGone() const {
  pollfd state{.fd = socket_.get()};
  return poll(&state, 1, 0) > 0;
}

}  // namespace tfprof::collector
