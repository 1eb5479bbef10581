#include "runtime/core/random.h"

#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "runtime/core/checksum.h"

namespace keel {
namespace {

constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

thread_local std::int64_t key_reads = 0;
thread_local FoldJournal* fold_journal = nullptr;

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
  const RandomKey child(bits_ ^ mix(static_cast<std::uint64_t>(number) * kGoldenRatio + 1));
  if (fold_journal) fold_journal->parents_.try_emplace(child, *this, number);
  return child;
}

RandomKey RandomKey::fold(std::string_view name) const {
  return fold(static_cast<std::int64_t>(hash_bytes(name)));
}

FoldJournal::FoldJournal() { fold_journal = this; }

FoldJournal::~FoldJournal() { fold_journal = nullptr; }

std::optional<FoldJournal::Path> FoldJournal::path(RandomKey from, RandomKey to) const {
  Path numbers;
  while (to != from) {
    const auto found = parents_.find(to);
    if (found == parents_.end()) return std::nullopt;
    numbers.insert(numbers.begin(), found->second.second);
    to = found->second.first;
  }
  return numbers;
}

std::uint64_t Random::bits() {
  if (is_middle_) return std::uint64_t{1} << 63U;
  counter_ += kGoldenRatio;
  return mix(counter_);
}

double Random::uniform(double low, double high) {
  return low + (high - low) * static_cast<double>(bits() >> 11) * 0x1p-53;
}

// The Box-Muller transform.
double Random::normal(double mean, double deviation) {
  if (is_middle_) return mean;
  const double radius = std::sqrt(-2 * std::log(1 - uniform()));
  return mean + deviation * radius * std::cos(2 * std::numbers::pi * uniform());
}

std::int64_t Random::below(std::int64_t count) {
  if (is_middle_) return count / 2;
  // The bias is count / 2^64: far too small to matter.
  return static_cast<std::int64_t>(bits() % static_cast<std::uint64_t>(count));
}

// A beta variate is x / (x + y) for two gamma variates. These come from Marsaglia and Tsang, 2000,
// "A Simple Method for Generating Gamma Variables", as logarithms, which small shapes need.
double Random::beta(double a, double b) {
  const auto log_gamma_variate = [this](double shape) {
    const double d = shape + 2.0 / 3;
    while (true) {
      const double z = normal();
      const double v = std::pow(1 + z / std::sqrt(9 * d), 3);
      if (v > 0 && std::log(1 - uniform()) < z * z / 2 + d * (1 - v + std::log(v))) {
        return std::log(d * v) + std::log(1 - uniform()) / shape;
      }
    }
  };
  const double x = log_gamma_variate(a);
  return 1 / (1 + std::exp(log_gamma_variate(b) - x));
}

std::vector<std::int64_t> Random::permutation(std::int64_t count) {
  std::vector<std::int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (std::int64_t i = count - 1; i > 0; --i) std::swap(order[i], order[below(i + 1)]);
  return order;
}

}  // namespace keel
