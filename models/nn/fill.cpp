#include "models/nn/fill.h"

#include <cmath>
#include <numbers>

namespace keel {

void fill_uniform(const at::Tensor& parameter, double low, double high, RandomKey key) {
  parameter.copy_(
      at::empty(parameter.sizes(), at::kFloat).uniform_(low, high, make_generator(key)));
}

void fill_normal(const at::Tensor& parameter, double mean, double std, RandomKey key) {
  parameter.copy_(at::empty(parameter.sizes(), at::kFloat).normal_(mean, std, make_generator(key)));
}

void fill_truncated_normal(const at::Tensor& parameter, double mean, double std, double low,
                           double high, RandomKey key) {
  const double width = std * std::numbers::sqrt2;
  fill_uniform(parameter, std::erf((low - mean) / width), std::erf((high - mean) / width), key);
  parameter.erfinv_().mul_(width).add_(mean).clamp_(low, high);
}

void fill_like_pytorch(const at::Tensor& weight, const at::Tensor& bias, RandomKey key) {
  const double bound = 1 / std::sqrt(fan_in(weight));
  fill_uniform(weight, -bound, bound, key);
  if (bias.defined()) fill_uniform(bias, -bound, bound, key.fold("bias"));
}

void fill_xavier(const at::Tensor& weight, RandomKey key) {
  const double bound = std::sqrt(6 / (fan_in(weight) + fan_out(weight)));
  fill_uniform(weight, -bound, bound, key);
}

void fill_biases(const Layer& layer, double value) {
  for (const auto& parameter : layer.named_parameters()) {
    if (parameter.key().ends_with("bias")) parameter.value().fill_(value);
  }
}

double fan_in(const at::Tensor& weight) {
  return static_cast<double>(weight.numel()) / static_cast<double>(weight.size(0));
}

double fan_out(const at::Tensor& weight) {
  return static_cast<double>(weight.numel()) / static_cast<double>(weight.size(1));
}

}  // namespace keel
