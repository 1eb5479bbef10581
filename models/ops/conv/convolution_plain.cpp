#include <ATen/ATen.h>

#include "models/ops/conv/convolution.h"

namespace keel {

std::optional<at::Tensor> subsample_if_narrow(const at::Tensor& input, const at::Tensor& weight,
                                              const ConvGeometry& geometry) {
  const bool pointwise = weight.size(2) == 1 && weight.size(3) == 1 && geometry.padding == 0;
  if (!input.is_cpu() || !pointwise || geometry.stride == 1 || weight.size(1) >= 16) {
    return std::nullopt;
  }
  return input.slice(2, 0, {}, geometry.stride.height).slice(3, 0, {}, geometry.stride.width);
}

at::Tensor conv2d_plain(const at::Tensor& input, const at::Tensor& weight,
                        const ConvGeometry& geometry, const ConvEpilogue& epilogue) {
  if (const auto pixels = subsample_if_narrow(input, weight, geometry)) {
    return conv2d_plain(*pixels, weight, {.groups = geometry.groups}, epilogue);
  }
  return activate(at::conv2d(input, weight, epilogue.bias, geometry.stride.list(),
                             geometry.padding.list(), geometry.dilation, geometry.groups),
                  epilogue.activation);
}

}  // namespace keel
