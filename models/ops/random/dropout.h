#pragma once

#include <ATen/core/Tensor.h>

#include "runtime/core/random.h"

namespace keel {

/// Zeroes each element with that probability, and scales up the rest. The mask is drawn on the
/// input's device, from `key` alone, and is the same on every device.
at::Tensor dropout(const at::Tensor& input, double probability, RandomKey key);

/// The same for whole channels of [N, C, H, W].
at::Tensor drop_channels(const at::Tensor& input, double probability, RandomKey key);

/// The same for whole samples: stochastic depth.
at::Tensor drop_path(const at::Tensor& input, double probability, RandomKey key);

}  // namespace keel
