#pragma once

#include "runtime/model/layer.h"

namespace keel {

/// Fills a parameter from values drawn on the host in float32, so that its starting values do not
/// depend on its device, layout or precision.
void fill_uniform(const at::Tensor& parameter, double low, double high, RandomKey key);
void fill_normal(const at::Tensor& parameter, double mean, double std, RandomKey key);
/// Fills a parameter from a normal distribution truncated to [low, high].
void fill_truncated_normal(const at::Tensor& parameter, double mean, double std, double low,
                           double high, RandomKey key);

/// PyTorch's default initialisation of a linear layer or a convolution. `bias` may be undefined.
void fill_like_pytorch(const at::Tensor& weight, const at::Tensor& bias, RandomKey key);

/// Glorot and Bengio's uniform initialisation of a matrix.
void fill_xavier(const at::Tensor& weight, RandomKey key);

/// Fills every bias in `layer` and below it.
void fill_biases(const Layer& layer, double value);
/// The bias under which a class starts at a probability of 0.01, so that the many priors without an
/// object do not swamp the first steps.
inline constexpr double kRareClassBias = -4.59511985013459;

/// The inputs to one output, and the outputs of one input, for a [out, in, ...] weight.
double fan_in(const at::Tensor& weight);
double fan_out(const at::Tensor& weight);

}  // namespace keel
