// The steps of the fused BatchNorm on an accelerator. With CUDA each is one of
// batch_norm_kernel.cu. Elsewhere, and in its trial, it is the same arithmetic in ATen. Maps are
// channels-last, and whatever there is one of for each channel is float32.
#pragma once

#include "models/ops/norm/batch_norm.h"

namespace keel::batch_norm_operators {

/// [3, C]: the mean, the variance and the unbiased variance.
at::Tensor moments(const at::Tensor& x);

/// The arguments must have a mean and a variance.
at::Tensor normalize(const BatchNormArguments& arguments);

struct Gradients {
  /// Empty unless it is wanted.
  at::Tensor input;
  /// Empty unless there is an `output`.
  at::Tensor residual;
  /// [2, C]: of the weight, and of the bias.
  at::Tensor parameters;
};

/// `output` is needed where the ReLU came after a residual. `from_batch` says whether the mean and
/// the variance are the input's own.
Gradients gradients(const BatchNormArguments& arguments, const at::Tensor& output_gradient,
                    const at::Tensor& output, bool from_batch, bool wants_input);

bool have_failed_a_trial();

}  // namespace keel::batch_norm_operators
