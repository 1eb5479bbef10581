// Linear layers. On the CPU's tuned path each is a 1x1 convolution over one line of pixels, since
// ATen's matrix product casts its weights in a pass of their own, and lacks AVX-512 on AMD.
#pragma once

#include <ATen/core/Tensor.h>

#include "models/ops/activation.h"
#include "runtime/device/compute.h"

namespace keel {

/// Whether a product of `input` and `weight` runs as a convolution. A small one would not repay
/// the making of its plan.
bool runs_as_convolution(const at::Tensor& input, const at::Tensor& weight, const Compute& compute);

/// Turns [..., C] into channels-last maps of [1, C, 1, rows].
at::Tensor as_line_of_pixels(const at::Tensor& tokens);
/// Turns such maps back, into the shape of `like` but for its last dimension.
at::Tensor as_tokens_like(const at::Tensor& line, const at::Tensor& like);
inline at::Tensor as_kernels(const at::Tensor& weight) { return weight.unsqueeze(2).unsqueeze(3); }

/// ATen's `linear`, in the form that suits `compute`. The bias may be undefined.
at::Tensor linear(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias,
                  const Compute& compute);

/// linear(activation(hidden + hidden_bias), weight, bias): most of a feed-forward block.
struct ActivatedLinear {
  /// In the type that the block computes in.
  at::Tensor hidden;
  at::Tensor hidden_bias;
  /// One that `has_simd_form`.
  Activation activation;
  at::Tensor weight;
  at::Tensor bias;
};

/// For a product that `runs_as_convolution`. It does not store the activations, which are the
/// block's largest tensor. Backward computes them again in the same pass as the gradients of
/// `hidden` and `hidden_bias`.
at::Tensor activated_linear_fused(const ActivatedLinear& arguments);

}  // namespace keel
