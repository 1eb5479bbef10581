#include "models/nn/linear.h"

#include "models/nn/fill.h"

namespace keel {

Linear::Linear(std::int64_t in_features, std::int64_t out_features, bool bias)
    : weight_(register_parameter("weight", at::empty({out_features, in_features}))),
      bias_(bias ? register_parameter("bias", at::empty({out_features})) : at::Tensor()) {}

void Linear::reset(RandomKey key) { fill_like_pytorch(weight_, bias_, key); }

at::Tensor Linear::forward(const at::Tensor& input, const ForwardContext& context) const {
  return forward(input, bias_, context);
}

at::Tensor Linear::forward(const at::Tensor& input, const at::Tensor& bias,
                           const ForwardContext& context) const {
  return context.output(*this, at::linear(input, weight_, bias));
}

}  // namespace keel
