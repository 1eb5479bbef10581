// Which cells of a grid hold something, and which of them a convolution joins. That follows from
// the points alone, so it is worked out on the host while a batch is loaded. The device gets
// indices that are known to be in range, and shapes that it never has to report back.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include <ATen/core/Tensor.h>

namespace keel {

/// A position or a size along z, y and x.
using Zyx = std::array<std::int64_t, 3>;

/// The most cells along an axis, and the most clouds in a batch.
inline constexpr std::int64_t kMaxGridSide = 1 << 15;

struct SparseKernel {
  Zyx size{3, 3, 3};
  Zyx stride{1, 1, 1};
  Zyx padding{1, 1, 1};

  /// The convolution's output grid. A side is 0 where the kernel does not fit.
  Zyx output_grid(const Zyx& grid) const;
};

/// The rows of input and of output that each tap of a kernel joins.
struct IndexPairs {
  /// [2, P] int64: the input's row, then the output's, tap after tap.
  at::Tensor rows;
  /// [2 + taps] int64, on the host: the numbers of input rows, of output rows, and of each tap's
  /// pairs.
  at::Tensor counts;
};

/// The cells in use in a batch's grids. Their rows are in the order of cloud, z, y and x.
class Sites {
 public:
  struct Cell {
    std::int64_t cloud;
    Zyx place;
  };

  /// The cells may repeat, and come in any order. Each must be within the grid.
  Sites(const Zyx& grid, const std::vector<Cell>& cells);

  const Zyx& grid() const { return grid_; }
  std::int64_t size() const { return std::ssize(keys_); }
  Cell operator[](std::int64_t row) const;

  /// The row of a cell, which must be in use.
  std::int64_t row_of(const Cell& cell) const;

  /// The outputs whose window holds one of these sites.
  Sites reached_by(const SparseKernel& kernel) const;

  /// Pairs these input sites with `outputs`. If both are the same sites, the convolution is a
  /// submanifold convolution.
  IndexPairs pair_with(const Sites& outputs, const SparseKernel& kernel) const;

 private:
  Zyx grid_;
  std::vector<std::uint64_t> keys_;
};

}  // namespace keel
