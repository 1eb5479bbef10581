#pragma once

#include <ATen/core/Tensor.h>

#include "models/ops/sparse/sites.h"

namespace keel {

/// Convolves `features` [sites, C], which may have no rows, with MMCV's form of `weight`,
/// [D, H, W, C, K], in the weight's precision. No two pairs of a tap share a row, so its sums have
/// a fixed order on every device.
at::Tensor sparse_convolution(const at::Tensor& features, const at::Tensor& weight,
                              const IndexPairs& pairs);

}  // namespace keel
