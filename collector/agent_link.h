#ifndef TFPROF_COLLECTOR_AGENT_LINK_H_
#define TFPROF_COLLECTOR_AGENT_LINK_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/shared_mapping.h"
#include "base/unique_fd.h"
#include "proto/collector_protocol.h"
#include "proto/ring_layout.h"

namespace tfprof::collector {

// The training process's connection to its agent. Any thread may send.
class AgentLink {
 public:
  // Returns null if the agent is gone, or does not want this process.
  static std::unique_ptr<AgentLink> Connect(
      const std::string& socket_name, const collector_protocol::Claim& claim);
  // Returns whether the agent still wants this process.
  bool Raise(const collector_protocol::Claim& claim) const;

  const collector_protocol::Welcome& welcome() const { return welcome_; }
  ring::View ring() const { return {memory_.get(), welcome_.chunk_count}; }

  bool Send(collector_protocol::PacketKind kind, std::uint32_t window,
            std::string_view text = "") const;
  bool SendCaptureFile(std::uint32_t window, int fd,
                       std::int64_t start_wall_ns) const;
  bool SendGraph(std::uint32_t window, int fd) const;
  bool SendJoined(std::uint32_t window, std::uint32_t into) const;
  bool SendStacks(std::uint32_t round, std::uint64_t thread, int fd) const;
  bool AgentIsGone() const;

  // In a forked child, whose copy of the socket would hide the parent's death.
  void CloseInForkedChild() { socket_.Reset(); }

 private:
  UniqueFd socket_;
  collector_protocol::Welcome welcome_{};
  SharedMapping memory_;
};

}  // namespace tfprof::collector

#endif  // TFPROF_COLLECTOR_AGENT_LINK_H_
