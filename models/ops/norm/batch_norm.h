#pragma once

#include <ATen/core/Tensor.h>

#include "runtime/dist/process_group.h"

namespace keel {

/// relu(batch_norm(input) + residual), with the sum and the ReLU each optional.
struct BatchNormArguments {
  at::Tensor input;  // [N, C, H, W]
  at::Tensor weight;
  at::Tensor bias;
  double eps = 1e-5;
  /// If given, they are used in place of the batch's statistics.
  at::Tensor mean{};
  at::Tensor variance{};
  at::Tensor residual{};
  bool relu = false;
};

struct BatchNormResult {
  at::Tensor output;
  /// The batch's mean and unbiased variance, if they were computed.
  at::Tensor mean{};
  at::Tensor variance{};
};

/// Composed of ATen operators, for any device and type.
BatchNormResult batch_norm_plain(const BatchNormArguments& arguments);

/// Two passes over channels-last memory each way, where the plain form makes about twice as many.
/// Its results do not depend on the number of threads.
BatchNormResult batch_norm_fused(const BatchNormArguments& arguments);

/// The same on an accelerator. With given statistics it makes one pass each way.
BatchNormResult batch_norm_fused_on_device(const BatchNormArguments& arguments);
/// Whether that takes this input, and its kernels have passed their trial there in the input's
/// type.
bool can_fuse_on_device(const at::Tensor& input);

using BatchNormKernel = BatchNormResult (*)(const BatchNormArguments&);

/// A fused form if one takes these devices, types and shapes, and otherwise the plain form.
BatchNormKernel fastest_batch_norm(const BatchNormArguments& arguments);

/// Any of them, on statistics over the batches of all ranks: one collective each way. This
/// rank's batch is left out unless it `counts`.
BatchNormResult batch_norm_synchronized(BatchNormArguments arguments, BatchNormKernel kernel,
                                        ProcessGroup& group, bool counts);

/// Of [rows, C], on the statistics of the rows that are true in `counts`, over the ranks of `group`
/// if there is one. The other rows pass unchanged. It never waits for the device.
BatchNormResult batch_norm_masked(const BatchNormArguments& arguments, const at::Tensor& counts,
                                  ProcessGroup* group);

}  // namespace keel
