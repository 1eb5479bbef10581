// Fused BatchNorm on a GPU. The CPU's form, in fused_norm_simd.h, shares nothing with it.
#pragma once

#include <cstdint>

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>

namespace keel::kernels {

/// The channels must be a multiple of this.
inline constexpr std::int64_t kChannelsAtOnce = 8;
/// `BatchNorm::scratch` has two floats for each channel, this many times.
inline constexpr std::int64_t kMostPartialSums = 1024;

/// relu(batch_norm(x) + residual) on [rows, channels] matrices of `dtype`, which is not float64.
struct BatchNorm {
  c10::Device device;
  c10::ScalarType dtype;
  std::int64_t rows;
  std::int64_t channels;
  const void* x;
  const float* weight;
  const float* bias;
  const float* mean;
  const float* variance;
  float eps;
  bool relu;
  float* scratch;
};

/// Fills `moments` [3, channels] with the mean, the variance and the unbiased variance of x.
void batch_moments(const BatchNorm& task, float* moments);

/// `residual` may be null.
void normalize(const BatchNorm& task, const void* residual, void* y);

struct BatchNormGradients {
  const void* dy;
  /// Whether the mean and variance are the batch's own.
  bool from_batch;
  /// If the ReLU came after a residual: the output, and the place for the residual's gradient.
  const void* y;
  void* dresidual;
  /// The input's gradient. May be null.
  void* dx;
  /// [2, channels]: the gradients of the weight and of the bias.
  float* dparameters;
};

void batch_norm_backward(const BatchNorm& task, const BatchNormGradients& gradients);

}  // namespace keel::kernels
