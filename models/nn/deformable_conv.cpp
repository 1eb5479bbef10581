#include "models/nn/deformable_conv.h"

#include <cmath>

#include <ATen/ATen.h>

#include "models/nn/fill.h"
#include "models/ops/resize/deformable.h"
#include "models/ops/resize/resample.h"

namespace keel {

Deformation Deformation::read(const Options& options) {
  options.inapplicable({"im2col_step"});
  const char* key = options.has("deformable_groups") ? "deformable_groups" : "deform_groups";
  return {options.one_of("type", {"DCN", "DCNv2"}) == "DCNv2",
          options.get_or<std::int64_t>(key, 1, {1, 1024}), options.where(key)};
}

DeformableConv::DeformableConv(const ConvShape& shape, const Deformation& deformation)
    : shape_(shape),
      deformation_(deformation),
      weight_(register_parameter("weight",
                                 at::empty({shape.out_channels, shape.in_channels / shape.groups,
                                            shape.kernel_size.height, shape.kernel_size.width}))) {
  TORCH_CHECK(!shape.padding, "a deformable convolution has the usual padding");
  if (shape.in_channels % deformation.groups != 0) {
    throw InputError("{}: deform_groups is {}, which does not divide a layer's {} channels",
                     deformation.where, deformation.groups, shape.in_channels);
  }
  ConvShape of_offsets = shape;
  of_offsets.groups = 1;
  of_offsets.out_channels = deformation.groups * (deformation.is_modulated ? 3 : 2) *
                            shape.kernel_size.height * shape.kernel_size.width;
  offsets_ = add<Conv2d>("conv_offset", of_offsets, ConvStyle{.bias = true});
}

void DeformableConv::reset(RandomKey key) {
  const double bound = std::sqrt(
      (deformation_.is_modulated ? 1 / static_cast<double>(shape_.groups) : 6) / fan_in(weight_));
  fill_uniform(weight_, -bound, bound, key);
}

void DeformableConv::initialize(const InitContext& /*context*/) {
  for (const at::Tensor& parameter : offsets_->parameters()) parameter.zero_();
}

at::Tensor DeformableConv::regular_places(const at::Tensor& offsets) const {
  // [pixels, taps] along one axis.
  const auto along = [&](std::int64_t pixels, std::int64_t stride, std::int64_t taps) {
    const std::int64_t middle = taps / 2;
    return (at::arange(pixels, offsets.options()) * stride).unsqueeze(1) +
           (at::arange(taps, offsets.options()) - middle) * shape_.dilation;
  };
  const at::Tensor y = along(offsets.size(1), shape_.stride.height, shape_.kernel_size.height);
  const at::Tensor x = along(offsets.size(2), shape_.stride.width, shape_.kernel_size.width);
  const auto both = at::broadcast_tensors({x.unsqueeze(1), y.unsqueeze(1).unsqueeze(3)});
  return at::stack(both, 4).flatten(2, 3).unsqueeze(3);
}

// Each tap of each output pixel is a query with one point. What remains is a 1x1 convolution.
at::Tensor DeformableConv::forward(const at::Tensor& maps, const ForwardContext& context) const {
  const std::int64_t images = maps.size(0);
  const std::int64_t groups = deformation_.groups;
  const std::int64_t taps = weight_.size(2) * weight_.size(3);
  const at::Tensor predicted =
      offsets_->forward(maps, context).permute({0, 2, 3, 1}).to(weight_.dtype());
  // Upstream's channels go by group, then by tap, then y before x.
  const at::Tensor offsets = predicted.narrow(3, 0, 2 * groups * taps)
                                 .unflatten(3, {groups, taps, 2})
                                 .transpose(3, 4)
                                 .flip(5);
  const at::Tensor places =
      (offsets + regular_places(predicted)).reshape({images, -1, groups, 1, 1, 2});
  const at::IntArrayRef points = places.sizes().slice(0, 5);
  const at::Tensor weights = deformation_.is_modulated ? predicted.slice(3, 2 * groups * taps)
                                                             .sigmoid()
                                                             .unflatten(3, {groups, taps})
                                                             .transpose(3, 4)
                                                             .reshape(points)
                                                       : places.new_ones(points);
  const at::Tensor values = maps.permute({0, 2, 3, 1}).flatten(1, 2).unflatten(2, {groups, -1});
  const at::Tensor columns =
      sample_deformably(values, map_size(maps), places, weights)
          .view({images, predicted.size(1), predicted.size(2), taps, shape_.groups, -1})
          .transpose(3, 4)
          .flatten(3);
  const at::Tensor kernel = weight_.permute({0, 2, 3, 1}).reshape({weight_.size(0), -1, 1, 1});
  return context.output(*this, conv2d(columns.permute({0, 3, 1, 2}), kernel,
                                      {.groups = shape_.groups}, context.compute));
}

}  // namespace keel
