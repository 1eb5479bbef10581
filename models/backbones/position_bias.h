// BEiT's relative position bias. For a grid of H by W patches, its table has a column for each
// head, a row for each of the (2H - 1)(2W - 1) offsets, and three rows for pairs with the class
// token.
#pragma once

#include <cstdint>
#include <optional>

#include <ATen/core/Tensor.h>

namespace keel {

struct PatchGrid {
  std::int64_t rows;
  std::int64_t columns;

  std::int64_t table_rows() const { return (2 * rows - 1) * (2 * columns - 1) + 3; }
};

/// [heads, tokens, tokens] for the class token and then the patches of `grid`, from a table that
/// was made for `window`, which must be no smaller.
at::Tensor spread_position_bias(const at::Tensor& table, PatchGrid window, PatchGrid grid);

/// [tokens, tokens] int64: the row of the table for each pair.
at::Tensor position_index(PatchGrid window);

/// The table of a square grid for another `window`, by cubic splines whose knots spread out from
/// the centre, so that near offsets keep their values. Nothing if `table` is of no such grid.
std::optional<at::Tensor> resize_position_table(const at::Tensor& table, PatchGrid window);

}  // namespace keel
