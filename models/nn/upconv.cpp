#include "models/nn/upconv.h"

#include "models/nn/fill.h"
#include "models/ops/conv/convolution.h"

namespace keel {

UpConv::UpConv(std::int64_t in_channels, std::int64_t out_channels, std::int64_t factor, bool bias)
    : weight_(register_parameter("weight", at::empty({in_channels, out_channels, factor, factor}))),
      bias_(bias ? register_parameter("bias", at::empty({out_channels})) : at::Tensor()) {}

void UpConv::reset(RandomKey key) { fill_like_pytorch(weight_, bias_, key); }

// No two windows overlap, so it is a 1x1 convolution that makes a square of each pixel.
at::Tensor UpConv::forward(const at::Tensor& input, const ForwardContext& context) const {
  const std::int64_t factor = weight_.size(2);
  const at::Tensor kernel = weight_.permute({2, 3, 1, 0}).reshape({-1, weight_.size(0), 1, 1});
  const at::Tensor bias = bias_.defined() ? bias_.repeat(factor * factor) : bias_;
  const at::Tensor squares =
      conv2d(input, kernel, {}, context.compute, {bias}).permute({0, 2, 3, 1});
  const at::Tensor pixels =
      squares.unflatten(3, {factor, -1})
          .transpose(2, 3)
          .reshape({input.size(0), factor * input.size(2), factor * input.size(3), -1});
  return context.output(*this, pixels.permute({0, 3, 1, 2}));
}

}  // namespace keel
