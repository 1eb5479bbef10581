// What a StoreClient and a StoreServer say once the handshake is over. Each request has one answer.
#pragma once

#include <cstdint>
#include <optional>

#include "runtime/core/files.h"
#include "runtime/core/json.h"

namespace keel {

/// A request is a list: one of these, a list of keys, and an argument.
enum class StoreVerb : std::uint8_t {
  set,
  /// Waits for the keys, for as many milliseconds as the argument says. Answers null after that.
  get,
  add,
  check,
  erase,
  /// Counts the keys that start with the given key.
  count,
  /// Has the server set the key once this connection is closed.
  bequeath
};

/// `send_message` and `receive_message` fail only if the connection is lost.
bool send_message(const Descriptor& socket, const Json& message);
std::optional<Json> receive_message(const Descriptor& socket);

}  // namespace keel
