#include "runtime/core/random.h"

#include <numeric>
#include <utility>

#include "runtime/core/checksum.h"

namespace keel {
namespace {

constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

thread_local std::int64_t key_reads = 0;

// The SplitMix64 finaliser: a bijection in which every input bit affects every output bit.
std::uint64_t mix(std::uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

}  // namespace

RandomKey::RandomKey(std::uint64_t seed) : bits_(mix(seed + kGoldenRatio)) {}

std::uint64_t RandomKey::bits() const {
  ++key_reads;
  return bits_;
}

std::int64_t RandomKey::reads() { return key_reads; }

RandomKey RandomKey::from_bits(std::uint64_t bits) {
  RandomKey key;
  key.bits_ = bits;
  return key;
}

RandomKey RandomKey::fold(std::int64_t number) const {
  return RandomKey(bits_ ^ mix(static_cast<std::uint64_t>(number) * kGoldenRatio + 1));
}

RandomKey RandomKey::fold(std::string_view name) const {
  return fold(static_cast<std::int64_t>(hash_bytes(name)));
}

std::uint64_t Random::bits() {
  if (is_middle_) return std::uint64_t{1} << 63U;
  counter_ += kGoldenRatio;
  return mix(counter_);
}

double Random::uniform(double low, double high) {
  return low + (high - low) * static_cast<double>(bits() >> 11) * 0x1p-53;
}

std::int64_t Random::below(std::int64_t count) {
  if (is_middle_) return count / 2;
  // The bias is count / 2^64: far too small to matter.
  return static_cast<std::int64_t>(bits() % static_cast<std::uint64_t>(count));
}

std::vector<std::int64_t> Random::permutation(std::int64_t count) {
  std::vector<std::int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (std::int64_t i = count - 1; i > 0; --i) std::swap(order[i], order[below(i + 1)]);
  return order;
}

}  // namespace keel
