#pragma once

#include <cstdint>

namespace keel {

enum class Activation : std::uint8_t {
  none,
  relu,
  silu,
  gelu,
  relu6,
  hardswish,
  tanh,
  sigmoid,
  hardsigmoid
};

/// Whether the CPU's kernels can apply it as they write their output.
constexpr bool has_simd_form(Activation activation) { return activation <= Activation::hardswish; }

}  // namespace keel
