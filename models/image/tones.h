// Changes to the levels of an image of bytes, by MMCV's formulas. They are the colour operations of
// AutoAugment and RandAugment.
#pragma once

#include <array>
#include <cstdint>
#include <functional>

#include <ATen/core/Tensor.h>

namespace keel {

/// A new image, in which each level is replaced by `change(level)`, cut to a byte.
at::Tensor map_levels(const at::Tensor& image, const std::function<double(int level)>& change);

/// Stretches each channel so that its darkest level becomes 0 and its lightest 255.
at::Tensor stretch_levels(const at::Tensor& image);

/// Spreads each channel's levels so that its histogram becomes flat.
at::Tensor equalize_levels(const at::Tensor& image);

}  // namespace keel
