#pragma once

#include <cstdint>

/// The inner loops of fused BatchNorm, compiled for several instruction sets and chosen at run
/// time. Each works on one thread, on some rows of [rows, channels] matrices of float32 or bf16.
namespace keel::fused_norm_simd {

struct Rows {
  std::int64_t begin;
  std::int64_t end;
  std::int64_t channels;
  bool bf16;
};

/// y = relu(x * scale + shift + residual).
struct Affine {
  const void* x;
  const float* scale;
  const float* shift;
  bool relu;
};

/// Adds, per channel, the sums of (x - origin) and of its square to `sums[0]` and `sums[1]`, which
/// lie end to end.
void add_moments(const Rows& rows, const void* x, const float* origin, float* sums);

/// `residual` may be null.
void normalize(const Rows& rows, const Affine& affine, const void* residual, void* y);

struct Gradient {
  const void* dy;
  /// The output, to tell where the ReLU was open. If null, that is recomputed from x.
  const void* y;
  const float* mean;
};

/// With g the gradient behind the ReLU, adds the sums of g and g * (x - mean) to `sums` as above.
/// Stores g, unless `g` is null.
void add_gradient_sums(const Rows& rows, const Affine& affine, const Gradient& gradient, void* g,
                       float* sums);

/// dx = g * scale + (x - mean) * slope + offset. It never reads `gradient.y`.
void input_gradient(const Rows& rows, const Affine& affine, const Gradient& gradient,
                    const float* slope, const float* offset, void* dx);

}  // namespace keel::fused_norm_simd
