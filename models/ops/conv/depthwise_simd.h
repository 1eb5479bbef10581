// The inner loops of depthwise convolutions, in the processor's widest vectors.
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

/// One row of a kernel, as it slides along a row of the input.
struct Slide {
  std::int64_t channels;
  std::int64_t input_width;
  std::int64_t output_width;
  std::int64_t taps;
  std::int64_t stride;
  std::int64_t padding;
  std::int64_t dilation;
};

/// Adds to `sums`, which is [taps, channels], what a row of the output's gradient and a row of the
/// input give to the weights' gradient.
void add_row_products(const Slide& slide, const float* x, const float* dy, float* sums);

}  // namespace keel::depthwise_simd
