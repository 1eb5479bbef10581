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
    case Activation::relu6:
      return at::relu6(values);
    case Activation::hardswish:
      return at::hardswish(values);
    case Activation::sigmoid:
      return values.sigmoid();
    case Activation::hardsigmoid:
      return ((values + 3) / 6).clamp(0, 1);
    default:
      return values;
  }
}

}  // namespace keel
