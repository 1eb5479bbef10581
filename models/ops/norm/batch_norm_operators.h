// The steps of the fused BatchNorm on an accelerator. With CUDA, each step runs kernels of
// batch_norm_kernel.cu. Elsewhere, and in a kernel's trial, it does the same arithmetic in ATen.
// Maps are channels-last, and all per-channel values are float32.
#pragma once

#include "models/ops/norm/batch_norm.h"

namespace keel::batch_norm_operators {

/// [3, C]: the mean, the variance and the unbiased variance.
at::Tensor moments(const at::Tensor& x);

/// The arguments must have a mean and a variance.
at::Tensor normalize(const BatchNormArguments& arguments);

struct Gradients {
  /// The input's gradient. Empty unless `wants_input` is true.
  at::Tensor input;
  /// The residual's gradient. Empty unless an `output` is given.
  at::Tensor residual;
  /// [2, C]: the gradients of the weight and of the bias.
  at::Tensor parameters;
};

/// `output` is needed where the ReLU came after a residual. `from_batch` says whether the mean and
/// the variance are the input's own.
Gradients gradients(const BatchNormArguments& arguments, const at::Tensor& output_gradient,
                    const at::Tensor& output, bool from_batch, bool wants_input);

bool have_failed_a_trial();

}  // namespace keel::batch_norm_operators
