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

/// A socket for others to reach at `endpoint`: on loopback alone if that is its host, and otherwise
/// on every interface. Port 0 takes a free one. Throws ResourceError.
Descriptor bind_socket(const Endpoint& endpoint);
std::uint16_t port_of(const Descriptor& socket);

/// The numeric addresses at the two ends of a connection.
struct Route {
  std::string local;
  std::string remote;
};

/// Connects once, and hangs up. If that fails, it says why in `failure`.
std::optional<Route> find_route(const Endpoint& endpoint, std::string& failure);

}  // namespace keel
