// Targets that are drawn on the device from a batch's masks, which are never images themselves.
#pragma once

#include <cstdint>

#include <ATen/core/Tensor.h>

namespace keel {

/// Numbered masks, each the union of its runs and its polygons. The rows are sorted.
struct PackedMasks {
  /// [runs, 4] int32: the number, the column, the top, and the row after the bottom.
  at::Tensor runs;
  /// [corners, 4] float64: the number, the polygon, x and y.
  at::Tensor outlines;
};

/// [M, height, width]: the share of each bin of `boxes` [M, 4] that is covered by the mask that
/// `numbers` [M] names. Runs are pooled as by RoIAlign, from images of `extents` [M, 2] as width
/// and height. Polygons are filled at the crop's own size.
at::Tensor crop_masks(const PackedMasks& masks, const at::Tensor& numbers, const at::Tensor& boxes,
                      const at::Tensor& extents, std::int64_t height, std::int64_t width);

/// [M, height, width] bool: the middle pixel of each cell of `stride`, of the masks in `runs` that
/// `numbers` [M] name.
at::Tensor subsample_masks(const at::Tensor& runs, const at::Tensor& numbers, std::int64_t height,
                           std::int64_t width, std::int64_t stride);

}  // namespace keel
