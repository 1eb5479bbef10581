#include "models/nn/conv3d.h"

#include "models/nn/fill.h"

namespace keel {
namespace {

at::Tensor empty_weight(const Conv3dShape& shape) {
  const auto& [in, out, kernel, stride, kind] = shape;
  if (kind == Conv3dShape::Kind::transposed) {
    return at::empty({in, out, kernel[0], kernel[1], kernel[2]});
  }
  return at::empty(
      {out, kind == Conv3dShape::Kind::depthwise ? 1 : in, kernel[0], kernel[1], kernel[2]});
}

}  // namespace

Conv3d::Conv3d(const Conv3dShape& shape)
    : stride_(shape.stride), weight_(register_parameter("weight", empty_weight(shape))) {}

void Conv3d::reset(RandomKey key) { fill_like_pytorch(weight_, {}, key); }

at::Tensor Conv3d::forward(const at::Tensor& input, const ForwardContext& context) const {
  return context.output(*this, conv3d(input, weight_, stride_, context.compute));
}

at::Tensor Conv3d::forward(const at::Tensor& input, const Triple& size,
                           const ForwardContext& context) const {
  return context.output(*this, conv3d_transposed(input, weight_, stride_, size, context.compute));
}

}  // namespace keel
