#include "models/nn/csp_layer.h"

#include <ATen/ATen.h>

namespace keel {
namespace {

// DarknetBottleneck or CSPNeXtBlock.
class CspBlock final : public Sequential {
 public:
  CspBlock(std::int64_t channels, bool has_residual, const CspStyle& style)
      : has_residual_(has_residual) {
    if (style.family == CspFamily::darknet) {
      append(style.convs.make_pointwise(channels, channels), "conv1");
      append(style.convs.make({channels, channels, 3}), "conv2");
    } else {
      append(style.convs.make({channels, channels, 3}), "conv1");
      append(style.convs.separable_if(true).make({channels, channels, 5}), "conv2");
    }
  }

  at::Tensor forward(const at::Tensor& maps, const ForwardContext& context) const override {
    const at::Tensor branch = Sequential::forward(maps, context);
    return has_residual_ ? context.output(*this, branch + maps) : branch;
  }

 private:
  bool has_residual_;
};

}  // namespace

ConvModuleConfig CspStyle::default_convs() {
  return {NormConfig{.eps = 1e-3, .momentum = 0.03}, Activation::silu};
}

CspStyle CspStyle::read(const Options& component, CspFamily family) {
  CspStyle style{family, default_convs().overridden_by(component).separable_if(
                             component.get_or("use_depthwise", false))};
  if (family == CspFamily::next)
    style.expansion = component.get_or("expand_ratio", 0.5, {0, 8, true});
  return style;
}

CspLayer::CspLayer(const CspShape& shape, const CspStyle& style) {
  const auto half = std::max(
      static_cast<std::int64_t>(static_cast<double>(shape.out_channels) * style.expansion), 1L);
  main_ = register_module("main_conv", style.convs.make_pointwise(shape.in_channels, half));
  bypass_ = register_module("short_conv", style.convs.make_pointwise(shape.in_channels, half));
  final_ = register_module("final_conv", style.convs.make_pointwise(2 * half, shape.out_channels));
  blocks_ = add<Sequential>("blocks");
  for (std::int64_t i = 0; i < shape.blocks; ++i)
    blocks_->emplace<CspBlock>(half, shape.has_residuals, style);
  if (!shape.has_attention) return;
  attention_ = add<Layer>("attention")
                   ->add<Conv2d>("fc", ConvShape{2 * half, 2 * half, 1}, ConvStyle{.bias = true});
}

at::Tensor CspLayer::forward(const at::Tensor& maps, const ForwardContext& context) const {
  at::Tensor both = at::cat(
      {blocks_->forward(main_->forward(maps, context), context), bypass_->forward(maps, context)},
      1);
  if (attention_) {
    const at::Tensor means = at::adaptive_avg_pool2d(both, {1, 1});
    both = both * at::hardsigmoid(attention_->forward(means, context));
  }
  return final_->forward(both, context);
}

}  // namespace keel
