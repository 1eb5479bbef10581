#pragma once

#include "models/ops/conv/volumes.h"

namespace keel {

/// A 3D convolution of each channel on its own, on the CPU and in float32, for which neither ATen
/// nor oneDNN has a fast gradient. Its results do not depend on the number of threads.
at::Tensor depthwise_conv3d(const at::Tensor& input, const at::Tensor& weight,
                            const Triple& stride);

}  // namespace keel
