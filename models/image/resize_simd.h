#pragma once

#include <array>
#include <cstdint>
#include <span>

/// The inner loops of resizing and mirroring an image of bytes, compiled for each instruction set.
namespace keel::resize_simd {

/// The old rows or columns that a new one is blended from, as offsets in values.
template <typename Weight, std::size_t kCount>
struct Taps {
  std::array<std::int64_t, kCount> offsets;
  std::array<Weight, kCount> weights;
};

/// Their weights are in units of 1 / kLinearOne. A column's second tap is the pixel after its
/// first, or has no weight.
using LinearTaps = Taps<std::int16_t, 2>;
using CubicTaps = Taps<float, 4>;
inline constexpr int kLinearOne = 2048;

template <typename OwnTaps>
struct Task {
  const std::uint8_t* image;
  /// The number of values in a row of the old image, whose pixels are contiguous.
  std::int64_t row_values;
  std::int64_t channels;
  std::span<const OwnTaps> rows;
  std::span<const OwnTaps> columns;
};

/// Rounds where OpenCV does, and so gives its bytes: a deployed model then sees the pixels that it
/// was validated on. `out` is contiguous.
void interpolate(const Task<LinearTaps>& task, std::uint8_t* out);
/// Rounds once, after both passes.
void interpolate(const Task<CubicTaps>& task, std::uint8_t* out);

/// Writes `count` pixels of three bytes in the opposite order.
void reverse_pixels(const std::uint8_t* in, std::int64_t count, std::uint8_t* out);

}  // namespace keel::resize_simd
