#include "runtime/core/tensors.h"

#include <cmath>

#include <ATen/ATen.h>

namespace keel {

bool is_finite(const at::Tensor& tensor) {
  if (!tensor.is_floating_point() || tensor.numel() == 0) return true;
  // The minimum and maximum propagate NaN, and need no temporary of the tensor's size.
  const at::Tensor values = tensor.detach();
  return std::isfinite(values.amin().item<double>()) && std::isfinite(values.amax().item<double>());
}

}  // namespace keel
