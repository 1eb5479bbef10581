// The inner loops of depthwise convolutions and of max pooling, in the processor's widest vectors.
#pragma once

#include <cstdint>
#include <span>

namespace keel::depthwise_simd {

/// The offset of a pixel that is read, and the number of the kernel's tap that reads it.
struct Tap {
  std::int64_t pixel;
  std::int64_t number;
};

/// The maps that are read and written, both in float32 or both in bf16.
struct Maps {
  const void* from;
  void* to;
  std::int64_t channels;
  bool bf16;
};

/// These three write the pixel at `offset`. The first sums the taps' pixels, each times its row of
/// `factors`.
void gather(const Maps& maps, std::int64_t offset, std::span<const Tap> taps, const float* factors);
/// Takes the first largest value, or NaN. Unless `winners` is null, it notes there which tap had
/// it.
void take_largest(const Maps& maps, std::int64_t offset, std::span<const Tap> taps,
                  std::uint8_t* winners);
/// The gradient of that: it sums the values whose taps won.
void gather_winnings(const Maps& maps, std::int64_t offset, std::span<const Tap> taps,
                     const std::uint8_t* winners);

/// One row of a kernel, as it slides along a row of the input.
struct Slide {
  std::int64_t channels;
  std::int64_t input_width;
  std::int64_t output_width;
  std::int64_t taps;
  std::int64_t stride;
  std::int64_t padding;
  std::int64_t dilation;
  bool bf16;
};

/// Adds to `sums`, which is [taps, channels], what a row of the output's gradient and a row of the
/// input give to the weights' gradient.
void add_row_products(const Slide& slide, const void* x, const void* dy, float* sums);

}  // namespace keel::depthwise_simd
