#include "models/necks/hr_necks.h"

#include <ATen/ATen.h>

#include "models/backbones/residual_block.h"

namespace keel {

HrFpn::HrFpn(const Options& options, const Context& context)
    : init_(options,
            "{type: Kaiming, layer: Conv2d, a: 1, mode: fan_in, nonlinearity: leaky_relu, "
            "distribution: uniform}"),
      channels_(options.get<std::int64_t>("out_channels", {1, 8192})),
      averages_(options.one_of("pooling_type", {"AVG", "MAX"}) == "AVG"),
      reduction_(add<ConvModule>("reduction_conv",
                                 ConvShape{c10::sum_integers(context.in_channels), channels_, 1},
                                 std::nullopt, Activation::none)),
      outputs_(add<MapLayers>("fpn_convs")) {
  check_in_channels(options, context);
  options.supports_only("conv_cfg", "null");
  options.supports_only("norm_cfg", "null");
  options.supports_only("with_cp", "false");
  const ConvShape shape{channels_, channels_, 3, options.get_or<std::int64_t>("stride", 1, {1, 8})};
  for (auto left = options.get_or<std::int64_t>("num_outs", 5, {1, 8}); left > 0; --left)
    outputs_->emplace<ConvModule>(shape, std::nullopt, Activation::none);
}

std::vector<std::int64_t> HrFpn::out_channels() const {
  std::vector<std::int64_t> channels(outputs_->steps().size(), channels_);
  return channels;
}

Features HrFpn::forward(Features features, const ForwardContext& context) const {
  at::Tensor level = reduction_->forward(JoinedMaps{std::move(features), false}, context);
  Features pyramid;
  for (const auto& conv : outputs_->steps()) {
    if (!pyramid.empty()) level = averages_ ? at::avg_pool2d(level, 2) : at::max_pool2d(level, 2);
    pyramid.push_back(conv->forward(level, context));
  }
  return pyramid;
}

HrFuseScales::HrFuseScales(const Options& options, const Context& context)
    : init_(options),
      channels_(options.get_or<std::int64_t>("out_channels", 2048, {1, 16384})),
      widenings_(add<MapLayers>("increase_layers")),
      halvings_(add<MapLayers>("downsample_layers")) {
  check_in_channels(options, context);
  if (context.in_channels.size() != 4) options.fail({}, "needs the four maps of an HRNet");
  const ConvModuleConfig convs{NormConfig::read(options.section("norm_cfg")), Activation::relu};
  std::int64_t width = 64;
  for (const std::int64_t in : context.in_channels) {
    if (!widenings_->steps().empty()) halvings_->append(convs.make({width, 2 * width, 3, 2}));
    width *= 2;
    widenings_->emplace<Sequential>()->emplace<ResidualBlock>(
        BlockShape{true, in, width / 4, width}, NormConfig{});
  }
  last_ = register_module("final_layer", convs.make_pointwise(width, channels_));
}

Features HrFuseScales::forward(Features features, const ForwardContext& context) const {
  at::Tensor sum = widenings_->at(0).forward(features[0], context);
  for (std::size_t i = 1; i < features.size(); ++i) {
    sum = halvings_->at(i - 1).forward(sum, context) +
          widenings_->at(i).forward(features[i], context);
  }
  return {last_->forward(sum, context)};
}

}  // namespace keel
