#include "models/backbones/inverted_residual.h"

#include "models/nn/branches.h"

namespace keel {

InvertedResidual::InvertedResidual(const InvertedShape& shape, const ConvModuleConfig& convs)
    : adds_input_(shape.may_add_input && shape.stride == 1 &&
                  shape.in_channels == shape.out_channels),
      drop_path_rate_(shape.drop_path_rate) {
  const std::int64_t mid = shape.mid_channels;
  const bool is_fused = shape.form == InvertedShape::Form::fused;
  const auto list = shape.form == InvertedShape::Form::listed ? add<MapLayers>("conv") : nullptr;
  const auto add_conv = [&](const char* name, const ConvShape& conv, Activation activation) {
    auto layer = std::make_shared<ConvModule>(conv, convs.norm, activation);
    return list ? list->append(layer) : register_module(name, layer);
  };
  if (!is_fused && mid != shape.in_channels)
    wide_.push_back(add_conv("expand_conv", {shape.in_channels, mid, 1}, convs.activation));
  wide_.push_back(
      add_conv(is_fused ? "conv1" : "depthwise_conv",
               {is_fused ? shape.in_channels : mid, mid, shape.kernel_size, shape.stride,
                shape.dilation, std::nullopt, is_fused ? 1 : mid, shape.pads_adaptively},
               convs.activation));
  if (shape.excitation) wide_.push_back(add<SqueezeExcite>("se", mid, *shape.excitation));
  narrow_ =
      add_conv(is_fused ? "conv2" : "linear_conv", {mid, shape.out_channels, 1}, Activation::none);
}

at::Tensor InvertedResidual::forward(const at::Tensor& maps, const ForwardContext& context) const {
  at::Tensor x = maps;
  for (const auto& layer : wide_) x = layer->forward(x, context);
  if (!adds_input_) return narrow_->forward(x, context);
  if (drop_path_rate_ == 0 || !is_training()) return narrow_->forward_plus(x, maps, context);
  const Branch branch{*this, narrow_->forward(x, context), drop_path_rate_};
  return context.output(*this, add_branch(maps, branch, context));
}

}  // namespace keel
