#include <ATen/ATen.h>

#include "models/ops/norm/batch_norm.h"

namespace keel {

BatchNormResult batch_norm_plain(const BatchNormArguments& arguments) {
  const bool from_batch = !arguments.mean.defined();
  BatchNormResult result;
  if (from_batch) {
    // With a momentum of 1, ATen's "running" statistics are the batch's own.
    result.mean = at::zeros_like(arguments.weight);
    result.variance = at::zeros_like(arguments.weight);
  }
  result.output = at::batch_norm(arguments.input, arguments.weight, arguments.bias,
                                 from_batch ? result.mean : arguments.mean,
                                 from_batch ? result.variance : arguments.variance, from_batch,
                                 /*momentum=*/1, arguments.eps, /*cudnn_enabled=*/true);
  if (arguments.residual.defined()) result.output.add_(arguments.residual);
  result.output = activate(result.output, arguments.activation);
  return result;
}

}  // namespace keel
