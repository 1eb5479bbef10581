#include "models/layers/conv2d.h"

#include <cmath>

#include "models/layers/fill.h"

namespace keel {

Conv2d::Conv2d(std::int64_t in_channels, std::int64_t out_channels, std::int64_t kernel_size,
               std::int64_t stride, std::int64_t dilation)
    : geometry_{stride, kernel_size / 2 * dilation, dilation},
      weight_(register_parameter(
          "weight", at::empty({out_channels, in_channels, kernel_size, kernel_size}))) {}

void Conv2d::reset(RandomKey key) {
  const double bound = 1 / std::sqrt(fan_in(weight_));
  fill_uniform(weight_, -bound, bound, key);
}

at::Tensor Conv2d::forward(const at::Tensor& input, const ForwardContext& context) const {
  const Compute& compute = context.compute;
  return context.output(*this, compute.tuned && has_direct_conv2d(compute)
                                   ? conv2d_direct(input, weight_, geometry_, compute.dtype)
                                   : conv2d_plain(input, weight_, geometry_));
}

}  // namespace keel
