// Dropout: Srivastava et al., 2014, "Dropout: A Simple Way to Prevent Neural Networks from
// Overfitting". Stochastic depth: Huang et al., 2016, "Deep Networks with Stochastic Depth". They
// correspond to PyTorch's Dropout and Dropout2d, and MMCV's DropPath.
#pragma once

#include <ATen/core/Tensor.h>

#include "runtime/core/random.h"

namespace keel {

/// Zeroes each element with that probability, and scales up the rest. The mask is drawn on the
/// input's device, from `key` alone, and is the same on every device.
at::Tensor dropout(const at::Tensor& input, double probability, RandomKey key);

/// Like `dropout`, with other random numbers. Each element's comes from its own position, so a
/// large mask is drawn on all threads at once.
at::Tensor dropout_in_parallel(const at::Tensor& input, double probability, RandomKey key);

/// One of the two functions above.
using Dropout = at::Tensor (*)(const at::Tensor& input, double probability, RandomKey key);

/// Dropout of whole channels of an [N, C, H, W] input.
at::Tensor drop_channels(const at::Tensor& input, double probability, RandomKey key);

/// Dropout of whole samples: stochastic depth.
at::Tensor drop_path(const at::Tensor& input, double probability, RandomKey key);

}  // namespace keel
