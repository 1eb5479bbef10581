#include "models/layers/linear.h"

#include <cmath>

#include "models/layers/fill.h"

namespace keel {

Linear::Linear(std::int64_t in_features, std::int64_t out_features)
    : weight_(register_parameter("weight", at::empty({out_features, in_features}))),
      bias_(register_parameter("bias", at::empty({out_features}))) {}

void Linear::reset(RandomKey key) {
  const double bound = 1 / std::sqrt(fan_in(weight_));
  fill_uniform(weight_, -bound, bound, key);
  fill_uniform(bias_, -bound, bound, key.fold("bias"));
}

at::Tensor Linear::forward(const at::Tensor& input, const ForwardContext& context) const {
  return context.output(*this, at::linear(input, weight_, bias_));
}

}  // namespace keel
