#include "models/layers/conv2d.h"

#include <cmath>

#include "models/layers/fill.h"

namespace keel {

Conv2d::Conv2d(const ConvShape& shape, const ConvStyle& style)
    : geometry_{shape.stride, shape.kernel_size / 2 * shape.dilation, shape.dilation},
      kaiming_(style.kaiming),
      weight_(register_parameter("weight", at::empty({shape.out_channels, shape.in_channels,
                                                      shape.kernel_size, shape.kernel_size}))),
      epilogue_{.relu = style.relu} {
  if (style.bias) epilogue_.bias = register_parameter("bias", at::empty({shape.out_channels}));
}

void Conv2d::reset(RandomKey key) {
  const double bound = 1 / std::sqrt(fan_in(weight_));
  if (kaiming_) {
    fill_normal(weight_, 0, std::sqrt(2 / fan_out(weight_)), key);
  } else {
    fill_uniform(weight_, -bound, bound, key);
  }
  if (!epilogue_.bias.defined()) return;
  if (kaiming_) {
    epilogue_.bias.zero_();
  } else {
    fill_uniform(epilogue_.bias, -bound, bound, key.fold("bias"));
  }
}

at::Tensor Conv2d::forward(const at::Tensor& input, const ForwardContext& context) const {
  const Compute& compute = context.compute;
  return context.output(*this,
                        compute.tuned && has_direct_conv2d(compute)
                            ? conv2d_direct(input, weight_, geometry_, compute.dtype, epilogue_)
                            : conv2d_plain(input, weight_, geometry_, epilogue_));
}

}  // namespace keel
