#include "models/ops/norm/batch_norm.h"

#include <ATen/ATen.h>

namespace keel {

BatchNormKernel fastest_batch_norm(const BatchNormArguments& arguments) {
  const at::Tensor& x = arguments.input;
  const at::Tensor& residual = arguments.residual;
  const bool usual =
      x.dim() == 4 && x.numel() > 0 && x.scalar_type() != at::kDouble &&
      arguments.weight.scalar_type() == at::kFloat && arguments.weight.numel() == x.size(1) &&
      (!residual.defined() || (residual.dtype() == x.dtype() && residual.sizes() == x.sizes()));
  if (usual && x.is_cpu() && x.scalar_type() != at::kHalf) return batch_norm_fused;
  if (usual && !x.is_cpu() && can_fuse_on_device(x)) return batch_norm_fused_on_device;
  return batch_norm_plain;
}

at::Tensor group_norm(const BatchNormArguments& arguments, std::int64_t groups, bool tuned) {
  if (tuned && arguments.input.is_cpu() && fastest_batch_norm(arguments) == batch_norm_fused) {
    return group_norm_fused(arguments, groups);
  }
  const at::Tensor& x = arguments.input;
  at::Tensor y = at::group_norm(x.to(arguments.weight.dtype()).contiguous(), groups,
                                arguments.weight, arguments.bias, arguments.eps);
  if (tuned) y = y.to(x.scalar_type(), false, false, x.suggest_memory_format());
  return activate(arguments.residual.defined() ? y + arguments.residual : y, arguments.activation);
}

}  // namespace keel
