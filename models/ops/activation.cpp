#include "models/ops/activation.h"

#include <ATen/ATen.h>

namespace keel {

at::Tensor activate(const at::Tensor& values, Activation activation) {
  switch (activation) {
    case Activation::relu:
      return values.relu_();
    case Activation::silu:
      return at::silu(values);
    case Activation::gelu:
      return at::gelu(values);
    case Activation::tanh:
      return values.tanh();
    default:
      return values;
  }
}

}  // namespace keel
