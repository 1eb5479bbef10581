// Relative position biases. For a grid of H by W patches, a table has a column for each head, and a
// row for each of the (2H - 1)(2W - 1) offsets. BEiT's has three more rows, for pairs with the
// class token.
#pragma once

#include <cstdint>
#include <optional>

#include <ATen/core/Tensor.h>

#include "models/nn/transformer.h"

namespace keel {

inline std::int64_t offset_count(PatchGrid grid) {
  return (2 * grid.rows - 1) * (2 * grid.columns - 1);
}
inline std::int64_t table_rows(PatchGrid grid) { return offset_count(grid) + 3; }

/// The bias [heads, patches, patches] from a table of offsets alone.
at::Tensor spread_offsets(const at::Tensor& table, PatchGrid window, PatchGrid grid);
/// Like `resize_position_table`, for a table of offsets alone.
std::optional<at::Tensor> resize_offset_table(const at::Tensor& table, PatchGrid window);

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
