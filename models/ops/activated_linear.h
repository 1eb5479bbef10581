#pragma once

#include <ATen/core/Tensor.h>

#include "models/ops/activation.h"
#include "runtime/device/compute.h"

namespace keel {

/// linear(activation(hidden + hidden_bias), weight, bias): most of a feed-forward block.
struct ActivatedLinear {
  /// [rows, width], in the type that the block computes in.
  at::Tensor hidden;
  at::Tensor hidden_bias;
  Activation activation;
  at::Tensor weight;
  at::Tensor bias;
};

bool can_fuse_activated_linear(Activation activation, const Compute& compute);

/// The CPU's form. It does not store the activations, which are the block's largest tensor.
/// Backward computes them again in the same pass as the gradients of `hidden` and `hidden_bias`.
at::Tensor activated_linear_fused(const ActivatedLinear& arguments);

}  // namespace keel
