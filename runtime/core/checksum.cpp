#include "runtime/core/checksum.h"

#include <new>

#include <xxhash.h>

#include <spdlog/fmt/fmt.h>

namespace keel {

std::uint64_t hash_bytes(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

Checksum::Checksum() : state_(XXH3_createState()) {
  if (!state_) throw std::bad_alloc();
  XXH3_64bits_reset(state_.get());
}

Checksum& Checksum::add(std::string_view bytes) {
  XXH3_64bits_update(state_.get(), bytes.data(), bytes.size());
  return *this;
}

std::string Checksum::text() const {
  return fmt::format("{:016x}", XXH3_64bits_digest(state_.get()));
}

void Checksum::Free::operator()(XXH3_state_s* state) const { XXH3_freeState(state); }

}  // namespace keel
