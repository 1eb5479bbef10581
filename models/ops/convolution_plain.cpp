#include <ATen/ATen.h>

#include "models/ops/convolution.h"

namespace keel {

at::Tensor conv2d_plain(const at::Tensor& input, const at::Tensor& weight,
                        const ConvGeometry& geometry) {
  return at::conv2d(input, weight, {}, geometry.stride, geometry.padding, geometry.dilation);
}

}  // namespace keel
