// Lavin and Gray, 2016, "Fast Algorithms for Convolutional Neural Networks".
#pragma once

#include <array>
#include <cstdint>

#include "models/ops/activation_kind.h"

/// The transforms of Winograd's convolution, compiled for several instruction sets and chosen at
/// run time. Each maps one square of cells to another, and a cell is a row of channels. Between the
/// transforms, the convolution is a product at each "point".
namespace keel::winograd_simd {

inline constexpr std::int64_t kChannelMultiple = 16;

/// The side of a tile of the output. A larger one saves more work and rounds worse, so bf16 takes
/// the smallest. The input's patch, and the square of points, are two wider.
constexpr std::int64_t tile_side(bool bf16) { return bf16 ? 2 : 4; }

/// Where the cells of a square are, row by row.
using Cells = std::array<void*, 36>;

struct Squares {
  Cells from;
  Cells to;
  std::int64_t channels;
  /// The type of maps and of factors. Weights and products are always float32.
  bool bf16;
};

/// These transform a patch of the input, a 3x3 kernel, and a tile of the output's gradient into
/// factors.
void from_patch(const Squares& squares);
void from_kernel(const Squares& squares);
void from_tile(const Squares& squares);

/// Transforms products into a tile of the output. `bias` may be null.
void to_tile(const Squares& squares, const float* bias, Activation activation);
/// Transforms products into a kernel's gradient.
void to_kernel(const Squares& squares);

}  // namespace keel::winograd_simd
