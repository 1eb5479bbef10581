#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace keel::argmax_simd {

/// One place along a resized axis, as a weighted sum of places along the source's.
struct Blend {
  std::array<std::int64_t, 4> places;
  std::array<float, 4> weights;
};

/// The resized logits of one image.
struct Resized {
  /// [height, width, classes].
  const float* logits;
  std::int64_t width;
  std::int64_t classes;
  std::span<const Blend> rows;
  std::span<const Blend> columns;
};

/// Writes the first class with the highest logit at each pixel of the rows from `begin` to `end`.
/// `labels` is [rows, columns].
void find_labels(const Resized& resized, std::int64_t* labels, std::int64_t begin,
                 std::int64_t end);

}  // namespace keel::argmax_simd
