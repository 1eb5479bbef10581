// The loops over one pixel's channels, in the processor's widest vectors.
#pragma once

#include <cstdint>
#include <span>

namespace keel::depthwise_simd {

/// The offsets of a pixel's channels, and of one tap's weights for them.
struct Tap {
  std::int64_t pixel;
  std::int64_t weight;
};

struct Operands {
  const float* pixels;
  const float* factors;
  std::int64_t channels;
};

/// out = the sum over the taps of pixels[tap.pixel] * factors[tap.weight].
void gather(const Operands& operands, std::span<const Tap> taps, float* out);
/// sums[tap.weight] += pixels[tap.pixel] * factors, for each tap.
void scatter(const Operands& operands, std::span<const Tap> taps, float* sums);

}  // namespace keel::depthwise_simd
