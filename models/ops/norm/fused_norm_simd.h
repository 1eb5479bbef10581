#pragma once

#include <cstdint>

#include "models/ops/activation_kind.h"

/// The inner loops of fused BatchNorm, compiled for several instruction sets and chosen at run
/// time. Each works on one thread, on some rows of [rows, channels] matrices of float32 or bf16.
namespace keel::fused_norm_simd {

struct Rows {
  std::int64_t begin;
  std::int64_t end;
  std::int64_t channels;
  bool bf16;
};

/// y = activation(x * scale + shift + residual), for an activation that `has_simd_form`.
struct Affine {
  const void* x;
  const float* scale;
  const float* shift;
  Activation activation;
};

/// Adds, per channel, the sums of (x - origin) and of its square to `sums[0]` and `sums[1]`, which
/// lie end to end.
void add_moments(const Rows& rows, const void* x, const float* origin, float* sums);

/// `residual` may be null.
void normalize(const Rows& rows, const Affine& affine, const void* residual, void* y);

struct Gradient {
  const void* dy;
  /// The output of a ReLU, to tell where it was open. If null, the activation is computed again
  /// from x, without a residual.
  const void* y;
  const float* mean;
};

/// Where to store the gradient behind the activation, which may be `dy` itself, and the
/// activation's output. Either may be null.
struct Written {
  void* gradient = nullptr;
  void* output = nullptr;
};

/// With g the gradient behind the activation, adds the sums of g and g * (x - mean) to `sums` as
/// above.
void add_gradient_sums(const Rows& rows, const Affine& affine, const Gradient& gradient,
                       const Written& written, float* sums);

/// dx = g * scale + (x - mean) * slope + offset. It never reads `gradient.y`.
void input_gradient(const Rows& rows, const Affine& affine, const Gradient& gradient,
                    const float* slope, const float* offset, void* dx);

}  // namespace keel::fused_norm_simd
