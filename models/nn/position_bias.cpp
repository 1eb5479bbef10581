#include "models/nn/position_bias.h"

#include <algorithm>
#include <cmath>

#include <ATen/ATen.h>

namespace keel {
namespace {

constexpr std::int64_t kTokenRows = 3;

// For each pair of `count` places along a side of `window`, its offset, counted from the lowest.
at::Tensor pair_offsets(std::int64_t count, std::int64_t window, c10::Device device) {
  const at::Tensor places = at::arange(count, at::device(device).dtype(at::kLong));
  return (places.unsqueeze(1) - places + (window - 1)).flatten();
}

// Where the offsets -half to half lie among those from -reach to reach: the gaps between them grow
// by one ratio, which is found as upstream finds it.
std::vector<double> spread_knots(std::int64_t half, std::int64_t reach) {
  double ratio = 0;
  for (double low = 1.01, high = 1.5; high - low > 1e-6;) {
    ratio = (low + high) / 2;
    const double last = (1 - std::pow(ratio, half)) / (1 - ratio);
    (last > static_cast<double>(reach) ? high : low) = ratio;
  }
  std::vector<double> knots(2 * half + 1);
  for (std::int64_t i = 1; i <= half; ++i) {
    knots[half + i] = knots[half + i - 1] + std::pow(ratio, i - 1);
    knots[half - i] = -knots[half + i];
  }
  return knots;
}

// The cubic splines on `knots` that are one polynomial across the second knot and across the last
// but one, as truncated powers, at each of `places`.
at::Tensor spline_basis(const at::Tensor& knots, const at::Tensor& places) {
  const at::Tensor x = places.unsqueeze(1);
  return at::cat({x.pow(at::arange(4)), (x - knots.slice(0, 2, -2)).relu().pow(3)}, 1);
}

// [2 * reach + 1, 2 * half + 1]: takes the values at the knots to those at whole offsets. Beyond
// the last knot they stay level.
at::Tensor spline_matrix(std::int64_t half, std::int64_t reach) {
  const std::vector<double> spread = spread_knots(half, reach);
  const at::Tensor knots = at::tensor(spread, at::kDouble) / spread.back();
  const at::Tensor places =
      (at::arange(-reach, reach + 1, at::kDouble) / spread.back()).clamp(-1, 1);
  return at::linalg_solve(spline_basis(knots, knots), spline_basis(knots, places), /*left=*/false);
}

}  // namespace

// One side at a time, so that backward adds up whole blocks and not single values.
at::Tensor spread_offsets(const at::Tensor& table, PatchGrid window, PatchGrid grid) {
  const auto [rows, columns] = grid;
  const std::int64_t heads = table.size(1);
  return table.t()
      .reshape({heads, 2 * window.rows - 1, -1})
      .index_select(2, pair_offsets(columns, window.columns, table.device()))
      .index_select(1, pair_offsets(rows, window.rows, table.device()))
      .view({heads, rows, rows, columns, columns})
      .transpose(2, 3)
      .reshape({heads, rows * columns, rows * columns});
}

at::Tensor spread_position_bias(const at::Tensor& table, PatchGrid window, PatchGrid grid) {
  const std::int64_t heads = table.size(1);
  const std::int64_t patches = grid.rows * grid.columns;
  const at::Tensor between_patches = spread_offsets(table.slice(0, 0, -kTokenRows), window, grid);
  const auto with_token = [&](std::int64_t row, std::int64_t height, std::int64_t width) {
    return table[row].reshape({heads, 1, 1}).expand({heads, height, width});
  };
  return at::cat({at::cat({with_token(-1, 1, 1), with_token(-3, 1, patches)}, 2),
                  at::cat({with_token(-2, patches, 1), between_patches}, 2)},
                 1);
}

at::Tensor position_index(PatchGrid window) {
  return spread_position_bias(at::arange(table_rows(window)).unsqueeze(1), window, window)[0];
}

std::optional<at::Tensor> resize_offset_table(const at::Tensor& table, PatchGrid window) {
  constexpr std::int64_t kMaxSide = 1023;
  if (table.dim() != 2) return std::nullopt;
  const std::int64_t side = std::lround(std::sqrt(table.size(0)));
  if (side * side != table.size(0) || side % 2 == 0 || side < 5 || side > kMaxSide)
    return std::nullopt;
  const at::Tensor squares = table.to(at::kDouble).t().reshape({table.size(1), side, side});
  return spline_matrix(side / 2, window.rows - 1)
      .matmul(squares)
      .matmul(spline_matrix(side / 2, window.columns - 1).t())
      .flatten(1)
      .t();
}

std::optional<at::Tensor> resize_position_table(const at::Tensor& table, PatchGrid window) {
  if (table.dim() != 2) return std::nullopt;
  const auto offsets = resize_offset_table(table.slice(0, 0, -kTokenRows), window);
  if (!offsets) return std::nullopt;
  return at::cat({*offsets, table.slice(0, -kTokenRows).to(at::kDouble)});
}

}  // namespace keel
