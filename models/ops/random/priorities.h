#pragma once

#include <ATen/core/Tensor.h>

#include "runtime/core/random.h"

namespace keel {

/// Priorities are evenly spread below this.
inline constexpr double kPriorityCount = 0x1p31;

/// Random int32 numbers in the shape of `like`, drawn on its device and the same on every device.
/// They are all different and none is negative, so the k largest are a random choice of k.
at::Tensor draw_priorities(const at::Tensor& like, RandomKey key);

}  // namespace keel
