// The passes over a transformer's tokens that lie between its matrix products. The residual stream
// is float32 and the products may be bf16. ATen converts between the two in passes of its own, and
// the CPU's fused forms do so as they read and write.
#pragma once

#include <ATen/core/Tensor.h>

#include "runtime/device/compute.h"

namespace keel {

struct LayerNormArguments {
  /// Their last dimension is normalised.
  at::Tensor tokens;
  at::Tensor weight;
  at::Tensor bias;
  double eps;
  /// The result's. The arithmetic has the weight's.
  c10::ScalarType dtype;
};

at::Tensor layer_norm(const LayerNormArguments& arguments, const Compute& compute);

/// input + branch * factors * scale, in the widest of their types.
struct ScaledSum {
  at::Tensor input;
  at::Tensor branch;
  /// [N, 1, ...]: one for each sample, without a gradient. It may be undefined.
  at::Tensor factors{};
  /// It broadcasts to `branch`, or is undefined.
  at::Tensor scale{};
};

at::Tensor scaled_sum(const ScaledSum& sum, const Compute& compute);

}  // namespace keel
