#pragma once

#include <array>
#include <cstdint>
#include <span>

/// The inner loop of resizing an image of bytes, compiled for each instruction set.
namespace keel::resize_simd {

/// The old rows or columns that a new one is blended from, as offsets in values.
struct Taps {
  std::array<std::int64_t, 4> offsets;
  std::array<float, 4> weights;
};

struct Task {
  const std::uint8_t* image;
  /// The number of values in a row of the old image, whose pixels are contiguous.
  std::int64_t row_values;
  std::int64_t channels;
  /// Whether all four taps count, or the first two.
  bool cubic;
  std::span<const Taps> rows;
  std::span<const Taps> columns;
};

/// Resizes the image, rounding once, after both passes. `out` is contiguous.
void interpolate(const Task& task, std::uint8_t* out);

}  // namespace keel::resize_simd
