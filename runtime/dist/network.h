#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "runtime/core/files.h"

namespace keel {

inline constexpr const char* kLoopback = "127.0.0.1";

struct Endpoint {
  std::string host = kLoopback;
  std::uint16_t port = 0;

  std::string text() const;
};

/// Whether an address, or the name "localhost", can only mean this machine.
bool is_loopback(const std::string& host);

std::string host_name();

/// A socket at that address alone. Port 0 takes a free one. Throws ResourceError.
///
/// Some machines resolve their own name to loopback, and so cannot tell which address the others
/// know them by. For such a name the socket is bound on every interface.
Descriptor bind_socket(const Endpoint& endpoint);
std::uint16_t port_of(const Descriptor& socket);

/// The numeric addresses at the two ends of a connection.
struct Route {
  std::string local;
  std::string remote;
};

Route route_of(const Descriptor& socket);

/// Tries once. If that fails, the socket is not open, and `failure` says why.
Descriptor connect_socket(const Endpoint& endpoint, std::string& failure);
Descriptor accept_connection(const Descriptor& listener);

/// `send_bytes` and `receive_bytes` fail if the connection ends first.
bool send_bytes(const Descriptor& socket, std::string_view bytes);
std::optional<std::string> receive_bytes(const Descriptor& socket, std::size_t count);

/// While it lives, receiving fails after that long a silence.
class ReceiveTimeout {
 public:
  ReceiveTimeout(const Descriptor& socket, int seconds);
  ReceiveTimeout(const ReceiveTimeout&) = delete;
  ReceiveTimeout& operator=(const ReceiveTimeout&) = delete;
  ~ReceiveTimeout();

 private:
  const Descriptor& socket_;
};

}  // namespace keel
