#include "runtime/dist/store_messages.h"

#include <cstring>

#include "runtime/dist/network.h"

namespace keel {

bool send_message(const Descriptor& socket, const Json& message) {
  std::uint32_t length = 0;
  std::string bytes(sizeof length, 0);
  Json::to_cbor(message, bytes);
  length = bytes.size() - sizeof length;
  std::memcpy(bytes.data(), &length, sizeof length);
  return send_bytes(socket, bytes);
}

std::optional<Json> receive_message(const Descriptor& socket) {
  std::uint32_t length = 0;
  const auto start = receive_bytes(socket, sizeof length);
  if (!start) return std::nullopt;
  std::memcpy(&length, start->data(), sizeof length);
  const auto bytes = receive_bytes(socket, length);
  if (!bytes) return std::nullopt;
  return std::make_optional(Json::from_cbor(*bytes));
}

}  // namespace keel
