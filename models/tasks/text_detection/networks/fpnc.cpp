#include "models/tasks/text_detection/networks/fpnc.h"

#include <ATen/ATen.h>

#include "models/nn/branches.h"
#include "models/ops/resize/resample.h"

namespace keel::text_detection {

// The adaptive scale fusion of Liao et al., 2022, "Real-Time Scene Text Detection with
// Differentiable Binarization and Adaptive Scale Fusion": a weight for each level at each pixel.
class Fpnc::ScaleAttention final : public MapLayer {
 public:
  ScaleAttention(std::int64_t channels, std::int64_t levels)
      : by_channel_(add_gate("channel_wise", {channels, channels / 4, 1})),
        by_pixel_(add_gate("spatial_wise", {1, 1, 3})),
        by_level_(add<ConvModule>("attention_wise", ConvShape{channels, levels, 1}, std::nullopt,
                                  Activation::sigmoid, false)) {}

  at::Tensor forward(const at::Tensor& maps, const ForwardContext& context) const override {
    const at::Tensor x = maps + by_channel_->forward(maps.mean({2, 3}, /*keepdim=*/true), context);
    return by_level_->forward(x + by_pixel_->forward(x.mean(1, /*keepdim=*/true), context),
                              context);
  }

 private:
  std::shared_ptr<Sequential> add_gate(const std::string& name, const ConvShape& first) {
    auto gate = add<Sequential>(name);
    gate->emplace<ConvModule>(first, std::nullopt, Activation::relu, false);
    gate->emplace<ConvModule>(ConvShape{first.out_channels, first.in_channels, 1}, std::nullopt,
                              Activation::sigmoid, false);
    return gate;
  }

  std::shared_ptr<Sequential> by_channel_;
  std::shared_ptr<Sequential> by_pixel_;
  std::shared_ptr<ConvModule> by_level_;
};

Fpnc::Fpnc(const Options& options, const Context& context) : init_(options) {
  const std::vector<std::int64_t>& inputs = context.in_channels;
  if (options.get_or("in_channels", inputs) != inputs) {
    options.fail("in_channels",
                 fmt::format("must be {}, as the backbone gives\nIt may be left out.", inputs));
  }
  const auto inner = options.get_or<std::int64_t>("lateral_channels", 256, {1, 8192});
  const auto outer = options.get_or<std::int64_t>("out_channels", 64, {1, 8192});
  joined_channels_ = outer * std::ssize(inputs);

  const auto add_convolution = [&](Layer& list, const std::string& kind, const ConvShape& shape) {
    const bool normed = options.get_or("bn_re_on_" + kind, false);
    return list.add<ConvModule>(std::to_string(list.children().size()), shape,
                                normed ? std::optional(NormConfig{}) : std::nullopt,
                                normed ? Activation::relu : Activation::none,
                                options.get_or("bias_on_" + kind, false));
  };
  const auto laterals = add<Layer>("lateral_convs");
  const auto smoothers = add<Layer>("smooth_convs");
  for (const std::int64_t channels : inputs) {
    laterals_.push_back(add_convolution(*laterals, "lateral", {channels, inner, 1}));
    smoothers_.push_back(add_convolution(*smoothers, "smooth", {inner, outer, 3}));
  }
  if (options.has("asf_cfg")) {
    options.section("asf_cfg").one_of("attention_type", {"ScaleChannelSpatial"});
    if (joined_channels_ < 4) options.fail("out_channels", "is too few for asf_cfg");
    before_attention_ =
        add<ConvModule>("asf_conv", ConvShape{joined_channels_, joined_channels_, 3}, std::nullopt,
                        Activation::none);
    attention_ = add<ScaleAttention>("asf_attn", joined_channels_, std::ssize(inputs));
  }
  if (options.get_or("conv_after_concat", false)) {
    last_ = add<ConvModule>("out_conv", ConvShape{joined_channels_, joined_channels_, 3},
                            NormConfig{}, Activation::relu);
  }
}

Features Fpnc::forward(Features features, const ForwardContext& context) const {
  const std::vector<std::int64_t> finest = map_size(features.front()).vec();
  at::Tensor coarser;
  for (std::size_t i = features.size(); i-- > 0;) {
    const at::Tensor lateral = laterals_[i]->forward(features[i], context);
    coarser = coarser.defined() ? lateral + resize_nearest(coarser, map_size(lateral)) : lateral;
    features[i] = resize_nearest(smoothers_[i]->forward(coarser, context), finest);
  }
  at::Tensor joined = at::cat(features, 1);
  if (attention_) {
    const at::Tensor weights =
        as_pixels(attention_->forward(before_attention_->forward(joined, context), context));
    joined = as_maps(
        (as_pixels(joined).unflatten(3, {weights.size(3), -1}) * weights.unsqueeze(4)).flatten(3));
  }
  return {last_ ? last_->forward(joined, context) : joined};
}

}  // namespace keel::text_detection
