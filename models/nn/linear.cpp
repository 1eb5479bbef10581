#include "models/nn/linear.h"

#include "models/nn/fill.h"
#include "models/nn/fixed_convolution.h"
#include "models/ops/linear.h"
#include "runtime/model/fixed_weights.h"

namespace keel {

Linear::Linear(std::int64_t in_features, std::int64_t out_features, bool bias)
    : weight_(register_parameter("weight", at::empty({out_features, in_features}))),
      bias_(bias ? register_parameter("bias", at::empty({out_features})) : at::Tensor()) {}

void Linear::reset(RandomKey key) { fill_like_pytorch(weight_, bias_, key); }

at::Tensor Linear::forward(const at::Tensor& input, const ForwardContext& context) const {
  if (is_fixed(input, context)) return forward_fixed(input, Activation::none, context);
  return forward(input, bias_, context);
}

at::Tensor Linear::forward(const at::Tensor& input, const at::Tensor& bias,
                           const ForwardContext& context) const {
  return context.output(*this, linear(input, weight_, bias, context.compute));
}

at::Tensor Linear::forward_after(const Linear& first, Activation activation,
                                 const at::Tensor& input, const ForwardContext& context) const {
  if (first.is_fixed(input, context))
    return forward(first.forward_fixed(input, activation, context), context);
  if (has_simd_form(activation) && runs_as_convolution(input, weight_, context.compute)) {
    const at::Tensor hidden = first.forward(input, {}, context);
    return context.output(
        *this, activated_linear_fused({hidden, first.bias_, activation, weight_, bias_}));
  }
  // As a matrix the hidden layer is no view, so an activation in place copies nothing in backward.
  const at::Tensor hidden = activate(first.forward(input.flatten(0, -2), context), activation);
  std::vector<std::int64_t> shape = input.sizes().vec();
  shape.back() = weight_.size(0);
  return forward(hidden, context).view(shape);
}

bool Linear::is_fixed(const at::Tensor& input, const ForwardContext& context) const {
  return FixedWeights::current() && runs_as_convolution(input, weight_, context.compute);
}

at::Tensor Linear::forward_fixed(const at::Tensor& input, Activation activation,
                                 const ForwardContext& context) const {
  FixedConvolution& fixed =
      kept_convolution(FixedWeights::current()->slot(this), {weight_, bias_},
                       [&] { return FixedConvolution(as_kernels(weight_), {}, bias_); });
  const at::Tensor line =
      fixed.forward(as_line_of_pixels(input), {}, context.compute.dtype, {}, activation);
  return context.output(*this, as_tokens_like(line, input));
}

}  // namespace keel
