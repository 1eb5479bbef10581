#include "runtime/dist/network.h"

#include <array>
#include <cstring>
#include <memory>

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "runtime/core/error.h"

namespace keel {
namespace {

using Addresses = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

Addresses resolve(const Endpoint& endpoint, std::string& failure) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* first = nullptr;
  const int status =
      getaddrinfo(endpoint.host.c_str(), std::to_string(endpoint.port).c_str(), &hints, &first);
  if (status != 0) failure = gai_strerror(status);
  return {first, freeaddrinfo};
}

// One end of a socket, by getsockname or getpeername.
Endpoint end_of(const Descriptor& socket, decltype(&getsockname) query) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t length = sizeof storage;
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (query(socket.number(), address, &length) != 0 ||
      getnameinfo(address, length, host.data(), host.size(), port.data(), port.size(),
                  NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    return {};
  }
  return {host.data(), static_cast<std::uint16_t>(std::stoi(port.data()))};
}

void set_option(const Descriptor& socket, int level, int name, const auto& value) {
  setsockopt(socket.number(), level, name, &value, sizeof value);
}

std::optional<Descriptor> try_to_bind(const Endpoint& endpoint, std::string& failure) {
  const Addresses address = resolve(endpoint, failure);
  if (!address) return std::nullopt;
  Descriptor listener(socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  // Lets a new job take a fixed port while connections of the last one linger.
  if (endpoint.port != 0) set_option(listener, SOL_SOCKET, SO_REUSEADDR, 1);
  if (address->ai_family == AF_INET6) set_option(listener, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (bind(listener.number(), address->ai_addr, address->ai_addrlen) == 0) return listener;
  failure = std::strerror(errno);
  return std::nullopt;
}

}  // namespace

std::string Endpoint::text() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

bool is_loopback(const std::string& host) {
  return host == "localhost" || host == "::1" || host.starts_with("127.");
}

std::string host_name() {
  std::array<char, NI_MAXHOST> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

Descriptor bind_socket(const Endpoint& endpoint) {
  std::string failure;
  // Where there is no IPv6, the first wildcard fails.
  for (const std::string& host : is_loopback(endpoint.host)
                                     ? std::vector{endpoint.host}
                                     : std::vector<std::string>{"::", "0.0.0.0"}) {
    if (auto listener = try_to_bind({host, endpoint.port}, failure)) return *std::move(listener);
  }
  throw ResourceError("cannot listen on port {}: {}\nChoose another with --master-port.",
                      endpoint.port, failure);
}

std::uint16_t port_of(const Descriptor& socket) { return end_of(socket, getsockname).port; }

std::optional<Route> find_route(const Endpoint& endpoint, std::string& failure) {
  const Addresses addresses = resolve(endpoint, failure);
  for (const addrinfo* address = addresses.get(); address; address = address->ai_next) {
    const Descriptor probe(socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    set_option(probe, SOL_SOCKET, SO_SNDTIMEO, timeval{.tv_sec = 3, .tv_usec = 0});
    if (connect(probe.number(), address->ai_addr, address->ai_addrlen) == 0) {
      return Route{end_of(probe, getsockname).host, end_of(probe, getpeername).host};
    }
    failure = std::strerror(errno == EINPROGRESS ? ETIMEDOUT : errno);
  }
  return std::nullopt;
}

}  // namespace keel
