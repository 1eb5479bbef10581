// BEiT's relative position bias. For a grid of H by W patches, its table has a column for each
// head, a row for each of the (2H - 1)(2W - 1) offsets, and three rows for pairs with the class
// token.
#pragma once

#include <cstdint>
#include <optional>

#include <ATen/core/Tensor.h>

#include "models/nn/transformer.h"

namespace keel {

inline std::int64_t table_rows(PatchGrid grid) {
  return (2 * grid.rows - 1) * (2 * grid.columns - 1) + 3;
}

/// The bias [heads, tokens, tokens] for the class token and then the patches of `grid`. The table
/// was made for `window`, which must be no smaller than `grid`.
at::Tensor spread_position_bias(const at::Tensor& table, PatchGrid window, PatchGrid grid);

/// [tokens, tokens] int64: the row of the table for each pair.
at::Tensor position_index(PatchGrid window);

/// Resizes the table of a square grid for another `window`, by cubic splines whose knots spread out
/// from the centre, so that near offsets keep their values. Returns nothing if `table` is not a
/// square grid's.
std::optional<at::Tensor> resize_position_table(const at::Tensor& table, PatchGrid window);

}  // namespace keel
