#include "runtime/dist/network.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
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

Endpoint endpoint_at(const sockaddr* address, socklen_t length) {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (getnameinfo(address, length, host.data(), host.size(), port.data(), port.size(),
                  NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    return {};
  }
  return {host.data(), static_cast<std::uint16_t>(std::stoi(port.data()))};
}

// One end of a socket, by getsockname or getpeername.
Endpoint end_of(const Descriptor& socket, decltype(&getsockname) query) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t length = sizeof storage;
  return query(socket.number(), address, &length) == 0 ? endpoint_at(address, length) : Endpoint{};
}

void set_option(const Descriptor& socket, int level, int name, const auto& value) {
  setsockopt(socket.number(), level, name, &value, sizeof value);
}

void set_timeout(const Descriptor& socket, int name, int seconds) {
  set_option(socket, SOL_SOCKET, name, timeval{.tv_sec = seconds, .tv_usec = 0});
}

// IPv4 addresses come first, since every machine of a job is likelier to have a route to them.
std::vector<std::string> addresses_to_listen_on(const Endpoint& endpoint, std::string& failure) {
  std::vector<std::string> hosts;
  const Addresses addresses = resolve(endpoint, failure);
  for (const addrinfo* address = addresses.get(); address; address = address->ai_next) {
    const std::string host = endpoint_at(address->ai_addr, address->ai_addrlen).host;
    if (is_loopback(endpoint.host) || !(is_loopback(host) || host.starts_with("fe80:")))
      hosts.push_back(host);
  }
  if (addresses && hosts.empty()) return {"::", "0.0.0.0"};
  std::ranges::stable_partition(
      hosts, [](const std::string& host) { return host.find(':') == std::string::npos; });
  return hosts;
}

// Leaves the reason for a failure in errno.
Descriptor try_to_bind(const Endpoint& endpoint) {
  std::string failure;
  const Addresses address = resolve(endpoint, failure);
  if (!address) return Descriptor();
  Descriptor listener(socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  // Lets a new job take a fixed port while connections of the last one linger.
  if (endpoint.port != 0) set_option(listener, SOL_SOCKET, SO_REUSEADDR, 1);
  if (address->ai_family == AF_INET6) set_option(listener, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  const bool is_bound = bind(listener.number(), address->ai_addr, address->ai_addrlen) == 0;
  return is_bound ? std::move(listener) : Descriptor();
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
  for (const std::string& host : addresses_to_listen_on(endpoint, failure)) {
    if (Descriptor listener = try_to_bind({host, endpoint.port}); listener.is_open())
      return listener;
    if (errno == EADDRINUSE) {
      throw ResourceError("another job or program is using {}\nChoose another --master-port.",
                          endpoint.text());
    }
    failure = std::strerror(errno);
  }
  throw ResourceError(
      "cannot listen at {}: {}\nOn machine 0, --master-addr must be one of its own addresses. If "
      "the "
      "others reach it through a translated address, give each machine the one that it sees.",
      endpoint.text(), failure);
}

std::uint16_t port_of(const Descriptor& socket) { return end_of(socket, getsockname).port; }

Route route_of(const Descriptor& socket) {
  return {end_of(socket, getsockname).host, end_of(socket, getpeername).host};
}

Descriptor connect_socket(const Endpoint& endpoint, std::string& failure) {
  const Addresses addresses = resolve(endpoint, failure);
  for (const addrinfo* address = addresses.get(); address; address = address->ai_next) {
    Descriptor own(socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    set_timeout(own, SO_SNDTIMEO, 3);
    if (connect(own.number(), address->ai_addr, address->ai_addrlen) == 0) {
      set_timeout(own, SO_SNDTIMEO, 0);
      set_option(own, IPPROTO_TCP, TCP_NODELAY, 1);
      return own;
    }
    failure = std::strerror(errno == EINPROGRESS ? ETIMEDOUT : errno);
  }
  return Descriptor();
}

Descriptor accept_connection(const Descriptor& listener) {
  Descriptor accepted(accept4(listener.number(), nullptr, nullptr, SOCK_CLOEXEC));
  set_option(accepted, IPPROTO_TCP, TCP_NODELAY, 1);
  return accepted;
}

bool send_bytes(const Descriptor& socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const auto sent =
        TEMP_FAILURE_RETRY(send(socket.number(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
    if (sent < 0) return false;
    bytes.remove_prefix(sent);
  }
  return true;
}

std::optional<std::string> receive_bytes(const Descriptor& socket, std::size_t count) {
  std::string bytes(count, 0);
  for (std::size_t done = 0; done < count;) {
    const auto received = TEMP_FAILURE_RETRY(recv(socket.number(), &bytes[done], count - done, 0));
    if (received <= 0) return std::nullopt;
    done += received;
  }
  return bytes;
}

ReceiveTimeout::ReceiveTimeout(const Descriptor& socket, int seconds) : socket_(socket) {
  set_timeout(socket, SO_RCVTIMEO, seconds);
}

ReceiveTimeout::~ReceiveTimeout() { set_timeout(socket_, SO_RCVTIMEO, 0); }

}  // namespace keel
