#pragma once

#include <ATen/core/Tensor.h>

#include "models/ops/activation.h"
#include "runtime/dist/process_group.h"

namespace keel {

/// activation(batch_norm(input) + residual), where the residual is optional.
struct BatchNormArguments {
  at::Tensor input;  // [N, C, H, W]
  at::Tensor weight;
  at::Tensor bias;
  double eps = 1e-5;
  /// If given, the mean and variance are used in place of the batch's statistics.
  at::Tensor mean{};
  at::Tensor variance{};
  at::Tensor residual{};
  Activation activation = Activation::none;

  bool has_relu() const { return activation == Activation::relu; }
};

struct BatchNormResult {
  at::Tensor output;
  /// The batch's mean and unbiased variance, if they were computed.
  at::Tensor mean{};
  at::Tensor variance{};
};

/// BatchNorm composed of ATen operators, for any device and type.
BatchNormResult batch_norm_plain(const BatchNormArguments& arguments);

/// Fused BatchNorm on the CPU. Forward and backward each make two passes over channels-last memory,
/// where the plain form makes about twice as many. The results do not depend on the number of
/// threads.
BatchNormResult batch_norm_fused(const BatchNormArguments& arguments);

/// Fused BatchNorm on an accelerator, where ReLU is the only activation that is fused. With given
/// statistics, forward and backward each make one pass.
BatchNormResult batch_norm_fused_on_device(const BatchNormArguments& arguments);
/// Whether `batch_norm_fused_on_device` takes this input, and its kernels have passed their trial
/// on the device in the input's type.
bool can_fuse_on_device(const at::Tensor& input);

using BatchNormKernel = BatchNormResult (*)(const BatchNormArguments&);

/// A fused form if one takes these devices, types and shapes, and otherwise the plain form.
BatchNormKernel fastest_batch_norm(const BatchNormArguments& arguments);

/// GroupNorm, which takes BatchNorm's arguments without the statistics. It chooses the fused or the
/// plain form by the arguments and `tuned`.
at::Tensor group_norm(const BatchNormArguments& arguments, std::int64_t groups, bool tuned);
/// Fused GroupNorm on the CPU. Like fused BatchNorm, it keeps the input's type and makes two passes
/// each in forward and backward.
at::Tensor group_norm_fused(const BatchNormArguments& arguments, std::int64_t groups);

/// SyncBN: runs `kernel` on the statistics of all ranks' batches, with one all-reduce each in
/// forward and backward. This rank's batch is left out unless `counts` is true.
BatchNormResult batch_norm_synchronized(BatchNormArguments arguments, BatchNormKernel kernel,
                                        ProcessGroup& group, bool counts);

/// BatchNorm of a [rows, C] input, on the statistics of the rows that are true in `counts`, over
/// the ranks of `group` if there is one. The other rows pass unchanged. It never waits for the
/// device.
BatchNormResult batch_norm_masked(const BatchNormArguments& arguments, const at::Tensor& counts,
                                  ProcessGroup* group);

}  // namespace keel
