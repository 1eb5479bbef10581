#pragma once

#include <cstdint>

#include <ATen/core/Tensor.h>

namespace keel {

enum class Activation : std::uint8_t {
  none,
  relu,
  silu,
  gelu,
  tanh,
  relu6,
  hardswish,
  sigmoid,
  hardsigmoid
};

/// Applies the activation. It may overwrite `values`, so the caller must not need them afterwards.
at::Tensor activate(const at::Tensor& values, Activation activation);

}  // namespace keel
