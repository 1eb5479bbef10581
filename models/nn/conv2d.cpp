#include "models/nn/conv2d.h"

#include <algorithm>
#include <cmath>

#include <ATen/ATen.h>

#include "models/nn/fill.h"
#include "models/nn/fixed_convolution.h"
#include "runtime/model/fixed_weights.h"
#include "runtime/model/tracing.h"

namespace keel {

Conv2d::Conv2d(const ConvShape& shape, const ConvStyle& style)
    : geometry_{shape.stride,
                shape.padding.value_or(Sides(shape.kernel_size.height / 2 * shape.dilation,
                                             shape.kernel_size.width / 2 * shape.dilation)),
                shape.dilation, shape.groups},
      pads_adaptively_(shape.pads_adaptively && shape.stride != 1),
      kaiming_(style.kaiming),
      weight_(register_parameter("weight",
                                 at::empty({shape.out_channels, shape.in_channels / shape.groups,
                                            shape.kernel_size.height, shape.kernel_size.width}))),
      epilogue_{.activation = style.activation} {
  if (style.bias) epilogue_.bias = register_parameter("bias", at::empty({shape.out_channels}));
}

void Conv2d::reset(RandomKey key) {
  if (!kaiming_) {
    fill_like_pytorch(weight_, epilogue_.bias, key);
    return;
  }
  fill_normal(weight_, 0, std::sqrt(2 / fan_out(weight_)), key);
  if (epilogue_.bias.defined()) epilogue_.bias.zero_();
}

at::Tensor Conv2d::forward(const at::Tensor& input, const ForwardContext& context) const {
  const auto [maps, geometry] = pad(input);
  FixedConvolution* fixed = fixed_with(nullptr, context.compute);
  return context.output(
      *this, fixed ? fixed->forward(maps, geometry, context.compute.dtype, {}, epilogue_.activation)
                   : conv2d(maps, weight_, geometry, context.compute, epilogue_));
}

at::Tensor Conv2d::forward_into(const FeatureNorm& norm, const at::Tensor& input,
                                const ForwardContext& context, const Epilogue& epilogue) const {
  FixedConvolution* fixed = fixed_with(&norm, context.compute);
  if (!fixed) return MapLayer::forward_into(norm, input, context, epilogue);
  const auto [maps, geometry] = pad(input);
  return context.output(norm, fixed->forward(maps, geometry, context.compute.dtype,
                                             epilogue.residual, epilogue.activation));
}

FixedConvolution* Conv2d::fixed_with(const FeatureNorm* norm, const Compute& compute) const {
  FixedWeights* store = FixedWeights::current();
  if (!store || !compute.tuned || !has_direct_conv2d(compute)) return nullptr;
  const auto running = norm ? norm->running_statistics() : std::nullopt;
  if (norm && (!running || norm->is_training() || epilogue_.activation != Activation::none))
    return nullptr;

  const at::Tensor& bias = epilogue_.bias;
  std::any& slot = store->slot(this, norm);
  if (!running)
    return &kept_convolution(slot, {weight_, bias},
                             [&] { return FixedConvolution(weight_, {}, bias); });
  const at::Tensor& mean = running->mean;
  return &kept_convolution(
      slot, {weight_, bias, norm->weight(), norm->bias(), mean, running->variance}, [&] {
        const at::Tensor scale = norm->weight() * (running->variance + norm->eps()).rsqrt();
        return FixedConvolution(weight_, scale,
                                norm->bias() + (bias.defined() ? bias - mean : -mean) * scale);
      });
}

// If the padding is adaptive, the convolution itself adds what both ends have in common.
std::pair<at::Tensor, ConvGeometry> Conv2d::pad(const at::Tensor& input) const {
  if (!pads_adaptively_) return {input, geometry_};
  const auto missing = [&](std::int64_t axis, std::int64_t stride) {
    const std::int64_t last_start = (input.size(axis) - 1) / stride * stride;
    const std::int64_t reach = (weight_.size(axis) - 1) * geometry_.dilation + 1;
    return std::max(last_start + reach - input.size(axis), 0L);
  };
  const std::int64_t rows = missing(2, geometry_.stride.height);
  const std::int64_t columns = missing(3, geometry_.stride.width);
  ConvGeometry geometry = geometry_;
  geometry.padding = is_traced() ? Sides(0) : Sides(rows / 2, columns / 2);
  const auto [down, across] = geometry.padding;
  const std::array rest{columns / 2 - across, columns - columns / 2 - across, rows / 2 - down,
                        rows - rows / 2 - down};
  return {std::ranges::max(rest) == 0 && !is_traced() ? input : at::constant_pad_nd(input, rest),
          geometry};
}

at::Tensor Conv2d::forward(const JoinedMaps& input, const ForwardContext& context) const {
  const std::int64_t taps = weight_.size(2);
  const bool is_usual = taps % 2 == 1 && weight_.size(3) == taps && geometry_.padding == taps / 2 &&
                        geometry_.stride == 1 && geometry_.dilation == 1 && geometry_.groups == 1;
  if (!context.compute.tuned || !is_usual) {
    return forward(input.join(context.compute.tuned), context);
  }
  return context.output(*this, conv2d_joined(input, weight_, context.compute, epilogue_));
}

}  // namespace keel
