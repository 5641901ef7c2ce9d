#include "base/network/listening.h"

#include <algorithm>
#include <cerrno>
#include <cstdint>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/network/addresses.h"

namespace tfprof {
namespace {

constexpr std::uint32_t kAnyPort = 0;

std::string EndpointOf(const Address& address, std::uint32_t port) {
  return absl::StrCat(
      "tcp://", address.is_ipv6() ? "[" + address.text + "]" : address.text,
      ":", port);
}

// Returns 0 if there is none.
std::uint32_t PortOf(const std::string& endpoint) {
  std::uint32_t port = 0;
  return absl::SimpleAtoi(endpoint.substr(endpoint.rfind(':') + 1), &port)
             ? port
             : 0;
}

// Returns the port that it has got, or 0.
std::uint32_t Bind(zmq::socket_t& socket, const Address& address,
                   std::uint32_t port) {
  socket.set(zmq::sockopt::ipv6, address.is_ipv6());
  return zmq_bind(socket.handle(), EndpointOf(address, port).c_str()) == 0
             ? PortOf(socket.get(zmq::sockopt::last_endpoint))
             : 0;
}

std::uint32_t BindWithin(zmq::socket_t& socket, const Address& address,
                         PortRange ports, std::uint32_t wanted) {
  if (wanted != 0 && Bind(socket, address, wanted) != 0) return wanted;
  if (ports.is_any()) return Bind(socket, address, kAnyPort);
  for (std::uint32_t port = ports.first; port <= ports.last; ++port) {
    if (Bind(socket, address, port) != 0) return port;
    if (zmq_errno() != EADDRINUSE) break;
  }
  return 0;
}

// Binds all that it can of `addresses` to one port, and returns that or 0. The
// others are removed.
std::uint32_t BindAll(zmq::socket_t& socket, std::vector<Address>& addresses,
                      PortRange ports, std::uint32_t wanted) {
  std::uint32_t port = 0;
  std::vector<Address> bound;
  for (const Address& address : addresses) {
    const std::uint32_t got = port == 0
                                  ? BindWithin(socket, address, ports, wanted)
                                  : Bind(socket, address, port);
    if (got == 0) continue;
    port = got;
    bound.push_back(address);
  }
  if (port != 0) addresses = std::move(bound);
  return port;
}

Address LoopbackOf(const std::vector<Address>& addresses) {
  const auto found = std::ranges::find_if(addresses, &Address::is_loopback);
  return found != addresses.end() ? *found : Address{"lo", "127.0.0.1"};
}

}  // namespace

absl::StatusOr<Listening> BindToFreePort(zmq::socket_t& socket,
                                         const Reach& reach,
                                         const std::string& earlier) {
  const auto& [interface, ports] = reach.choice;
  std::vector<Address> all = HostAddresses();
  const Address loopback = LoopbackOf(all);
  Listening listening;
  std::vector<Address> chosen = reach.hosts == Reach::kThisHost
                                    ? std::vector{loopback}
                                    : ChooseAddresses(all, interface);
  const bool takes_all = chosen.empty();
  if (takes_all && !interface.empty()) {
    listening.complaints.push_back(absl::StrCat(
        "`interface: ", interface,
        "` matches no address of a node, so that node listens on all of its "
        "networks. Compare it with what `ip address` shows there."));
  }
  if (takes_all) {
    std::erase_if(all, [](const Address& each) { return each.is_loopback(); });
    // IPv6's wildcard takes IPv4 as well.
    const bool has_ipv6 =
        loopback.is_ipv6() || std::ranges::any_of(all, &Address::is_ipv6);
    chosen = {{"", has_ipv6 ? "::" : "0.0.0.0"}};
  } else if (reach.hosts == Reach::kThisHostFirst) {
    // It is bound last, as the port must be one that is free on the others.
    chosen.push_back(loopback);
  }

  std::uint32_t port = BindAll(socket, chosen, ports, PortOf(earlier));
  if (port == 0 && !ports.is_any()) {
    listening.complaints.push_back(absl::StrCat(
        "all of `ports: ", ports.ToString(),
        "` are in use on a node, so tfprof listens on a port outside that "
        "range. A firewall may then keep `tfprof status` and clock alignment "
        "from working. Widen the range."));
    port = BindAll(socket, chosen, {}, 0);
  }
  if (port == 0) {
    return absl::UnavailableError(absl::StrCat("cannot listen on a TCP port: ",
                                               zmq_strerror(zmq_errno())));
  }
  if (takes_all) {
    chosen = std::move(all);
    chosen.insert(chosen.begin(), {"", HostName()});
    if (reach.hosts == Reach::kThisHostFirst) chosen.push_back(loopback);
  }
  if (reach.hosts == Reach::kThisHostFirst)
    std::ranges::stable_partition(chosen, &Address::is_loopback);
  for (const Address& address : chosen)
    listening.endpoints.push_back(EndpointOf(address, port));
  return listening;
}

bool IsLoopback(const std::string& endpoint) {
  return endpoint.starts_with("tcp://127.") ||
         endpoint.starts_with("tcp://[::1]");
}

}  // namespace tfprof
