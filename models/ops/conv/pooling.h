// Max pooling. The CPU's tuned form keeps a byte for each winner, where ATen keeps eight.
#pragma once

#include <ATen/core/Tensor.h>

#include "models/ops/conv/convolution.h"
#include "models/ops/conv/volumes.h"

namespace keel {

struct PoolGeometry {
  Sides kernel;
  Sides stride;
  Sides padding = 0;
};

/// ATen's `max_pool2d`, in the form that suits `compute`.
at::Tensor max_pool(const at::Tensor& maps, const PoolGeometry& geometry, const Compute& compute);

/// The same for clips, padded by half the kernel. It pools in space and then in time, which takes
/// fewer comparisons than ATen's, and has a gradient that repeats bit for bit on a GPU.
at::Tensor max_pool3d(const at::Tensor& input, const Triple& kernel, const Triple& stride,
                      const Compute& compute);

}  // namespace keel
