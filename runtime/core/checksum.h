#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

struct XXH3_state_s;

namespace keel {

/// XXH3, 64 bits. It detects damage, not tampering.
std::uint64_t hash_bytes(std::string_view bytes);

/// Computes `hash_bytes` over bytes that arrive in pieces.
class Checksum {
 public:
  Checksum();
  Checksum& add(std::string_view bytes);
  template <class... Numbers>
    requires(std::is_arithmetic_v<Numbers> && ...)
  Checksum& add_numbers(Numbers... numbers) {
    (add({reinterpret_cast<const char*>(&numbers), sizeof numbers}), ...);
    return *this;
  }
  /// Sixteen hexadecimal digits, as `xxhsum -H3` prints them.
  std::string text() const;

 private:
  struct Free {
    void operator()(XXH3_state_s* state) const;
  };
  std::unique_ptr<XXH3_state_s, Free> state_;
};

}  // namespace keel
