#pragma once

#include <array>
#include <cstddef>

namespace keel {

template <std::size_t kRows, std::size_t kColumns>
using SmallMatrix = std::array<std::array<float, kColumns>, kRows>;

/// Toom and Cook's matrices for a tile of `kTile` outputs and a kernel of three:
/// tile = tile_to_points' * ((kernel_to_points * kernel) .* (patch_to_points * patch)).
template <std::size_t kTile>
struct WinogradMatrices {
  static constexpr std::size_t kPoints = kTile + 2;

  /// The last point is infinity, and is not given.
  constexpr explicit WinogradMatrices(const std::array<double, kPoints - 1>& finite) {
    for (std::size_t point = 0; point < kPoints; ++point) {
      std::array<double, kPoints> polynomial{1};  // Its roots are the other finite points.
      double value_here = 1;
      for (std::size_t root = 0; root < finite.size(); ++root) {
        if (root == point) continue;
        for (std::size_t i = kPoints; i-- > 0;) {
          polynomial[i] = (i > 0 ? polynomial[i - 1] : 0) - finite[root] * polynomial[i];
        }
        if (point < finite.size()) value_here *= finite[point] - finite[root];
      }
      for (std::size_t i = 0; i < kPoints; ++i) {
        patch_to_points[point][i] = static_cast<float>(polynomial[i]);
      }
      if (point == finite.size()) break;
      kernel_to_points[point] = powers<3>(finite[point], 1 / value_here);
      tile_to_points[point] = powers<kTile>(finite[point], 1);
    }
    kernel_to_points.back().back() = 1;
    tile_to_points.back().back() = 1;
  }

  template <std::size_t kCount>
  static constexpr std::array<float, kCount> powers(double base, double factor) {
    std::array<float, kCount> result{};
    for (float& power : result) {
      power = static_cast<float>(factor);
      factor *= base;
    }
    return result;
  }

  SmallMatrix<kPoints, kPoints> patch_to_points{};
  SmallMatrix<kPoints, 3> kernel_to_points{};
  SmallMatrix<kPoints, kTile> tile_to_points{};
};

template <std::size_t kRows, std::size_t kColumns>
constexpr SmallMatrix<kColumns, kRows> transposed(const SmallMatrix<kRows, kColumns>& matrix) {
  SmallMatrix<kColumns, kRows> result{};
  for (std::size_t i = 0; i < kRows; ++i) {
    for (std::size_t j = 0; j < kColumns; ++j) result[j][i] = matrix[i][j];
  }
  return result;
}

}  // namespace keel
