// Changes of a map's size. With `tuned`, they keep the input's type, work in channels-last memory,
// and have gradients that repeat bit for bit on a GPU, where ATen's do not.
#pragma once

#include <cstdint>

#include <ATen/core/Tensor.h>

#include "models/ops/resize/axis.h"

namespace keel {

/// Resizes [N, C, H, W] maps bilinearly to the height and width in `size`.
at::Tensor resize_bilinear(const at::Tensor& maps, at::IntArrayRef size, bool align_corners,
                           bool tuned);
at::Tensor adaptive_average_pool(const at::Tensor& maps, at::IntArrayRef size, bool tuned);

/// Repeats pixels, in the input's type and layout.
at::Tensor resize_nearest(const at::Tensor& maps, at::IntArrayRef size);

/// Resamples one dimension: the step that `resize_bilinear` and `adaptive_average_pool` are made
/// of.
at::Tensor resample_axis(const at::Tensor& input, std::int64_t dimension, std::int64_t size,
                         kernels::Axis::Rule rule);

inline kernels::Axis::Rule linear_rule(bool align_corners) {
  using Rule = kernels::Axis::Rule;
  return align_corners ? Rule::linear_with_aligned_corners : Rule::linear;
}

inline at::IntArrayRef map_size(const at::Tensor& maps) {
  return maps.sizes().slice(maps.dim() - 2);
}

}  // namespace keel
