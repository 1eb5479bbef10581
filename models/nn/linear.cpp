#include "models/nn/linear.h"

#include "models/nn/fill.h"
#include "models/ops/activated_linear.h"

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

at::Tensor Linear::forward_after(const Linear& first, Activation activation,
                                 const at::Tensor& input, const ForwardContext& context) const {
  // As a matrix the hidden layer is no view, so an activation in place copies nothing in backward.
  const at::Tensor rows = input.flatten(0, -2);
  at::Tensor output;
  if (can_fuse_activated_linear(activation, context.compute) && rows.numel() > 0) {
    const at::Tensor hidden = first.forward(rows, {}, context);
    output = context.output(
        *this, activated_linear_fused({hidden, first.bias_, activation, weight_, bias_}));
  } else {
    output = forward(activate(first.forward(rows, context), activation), context);
  }
  std::vector<std::int64_t> shape = input.sizes().vec();
  shape.back() = output.size(1);
  return output.view(shape);
}

}  // namespace keel
