// tfprof-rsh HOST COMMAND...: the remote shell of the private mpirun. It hands
// the command to this host's agent, which has the agent on HOST run it, so that
// neither ssh nor a Slurm step is needed.

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>

#include "base/os/local_socket.h"
#include "proto/layouts/clock_protocol.h"

int main(int argc, char** argv) {
  namespace protocol = tfprof::clock_protocol;
  const char* socket_name = std::getenv(protocol::kSocketVariable);
  if (socket_name == nullptr || argc < 3) {
    std::fputs(
        "tfprof: tfprof-rsh is an internal program. Run tfprof-agent, which "
        "starts it.\n",
        stderr);
    return 2;
  }
  // As with ssh, the arguments are quoted for a shell already.
  std::string text = std::string(argv[1]) + '\0';
  for (int i = 2; i < argc; ++i) text.append(argv[i]).push_back(' ');

  const auto packet = std::make_unique<protocol::Packet>(
      protocol::Packet{protocol::PacketKind::kRunOnHost});
  const tfprof::UniqueFd agent = tfprof::ConnectLocal(socket_name);
  if (text.copy(packet->text.data(), packet->text.size() - 1) < text.size() ||
      !agent || !tfprof::SendPacket(agent.get(), *packet)) {
    std::fputs("tfprof-rsh cannot pass the command to its agent\n", stderr);
    return 1;
  }
  // mpirun takes our exit for that of its daemon.
  tfprof::ReceivePacket(agent.get(), *packet, tfprof::kWaitForever);
  return 0;
}
