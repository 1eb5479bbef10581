#include "models/ops/conv/volumes.h"

#include <ATen/ATen.h>

#include "models/ops/conv/convolution.h"
#include "models/ops/conv/depthwise.h"

namespace keel {
namespace {

Triple half_of(const Triple& kernel) { return {kernel[0] / 2, kernel[1] / 2, kernel[2] / 2}; }

}  // namespace

// A slice's gradient is dense in the order of its dimensions, so the channels go last meanwhile.
at::Tensor subsample(const at::Tensor& clips, const Triple& stride) {
  at::Tensor pixels = clips.movedim(1, 4);
  for (int axis = 0; axis < 3; ++axis) {
    if (stride[axis] > 1) pixels = pixels.slice(1 + axis, 0, {}, stride[axis]);
  }
  return pixels.movedim(4, 1);
}

at::Tensor conv3d(const at::Tensor& input, const at::Tensor& weight, const Triple& stride,
                  const Compute& compute) {
  constexpr Triple kOnes{1, 1, 1};
  if (volume_size(weight) == kOnes && stride != kOnes) {  // See `subsample_if_narrow`.
    return conv3d(subsample(input, stride), weight, kOnes, compute);
  }
  const std::int64_t groups = input.size(1) / weight.size(1);
  if (compute.tuned && groups > 1 && input.is_cpu()) {
    return depthwise_conv3d(input, weight, stride).to(compute.dtype);
  }
  if (compute.tuned && has_direct_conv2d(compute)) {
    return conv3d_direct(input, weight, stride, compute.dtype);
  }
  return at::conv3d(input, weight, {}, stride, half_of(volume_size(weight)), 1, groups);
}

at::Tensor conv3d_transposed(const at::Tensor& input, const at::Tensor& weight,
                             const Triple& stride, const Triple& size, const Compute& compute) {
  Triple extra{};
  for (std::size_t axis = 0; axis < extra.size(); ++axis) {
    extra[axis] = size[axis] - 1 - (volume_size(input)[axis] - 1) * stride[axis];
    TORCH_CHECK(extra[axis] >= 0 && extra[axis] < stride[axis], "a map of ", input.sizes(),
                " cannot be enlarged to ", at::IntArrayRef(size));
  }
  if (compute.tuned && has_direct_conv2d(compute)) {
    return conv3d_transposed_direct(input, weight, stride, size, compute.dtype);
  }
  const Triple padding = half_of(volume_size(weight));
  if (!input.is_cpu() || !compute.mixed())
    return at::conv_transpose3d(input, weight, {}, stride, padding, extra);
  // For some shapes, ATen's oneDNN never returns from the weight's gradient in bf16.
  const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
  return at::conv_transpose3d(input.to(weight.dtype()), weight, {}, stride, padding, extra)
      .to(compute.dtype);
}

}  // namespace keel
