#include "models/necks/joint_upsampling.h"

#include <ATen/ATen.h>

namespace keel {

JointUpsampling::JointUpsampling(const Options& options, const Context& context)
    : init_(options),
      align_corners_(options.get_or("align_corners", false)),
      channels_(context.in_channels),
      inputs_(add<MapLayers>("conv_layers")),
      dilated_(add<MapLayers>("dilation_layers")) {
  check_in_channels(options, context);
  options.supports_only("start_level", "0");
  options.supports_only("end_level", "-1");
  const ConvModuleConfig convs =
      ConvModuleConfig{NormConfig{}, Activation::relu}.overridden_by(options);
  const auto width = options.get_or<std::int64_t>("mid_channels", 512, {1, 8192});
  for (const std::int64_t in : channels_)
    inputs_->emplace<Sequential>()->append(convs.make({in, width, 3}));
  const std::int64_t joined = width * std::ssize(channels_);
  const auto dilations =
      options.get_or<std::vector<std::int64_t>>("dilations", {1, 2, 4, 8}, {1, 256});
  if (dilations.empty()) options.fail("dilations", "is empty");
  for (const std::int64_t dilation : dilations) {
    const auto separable = dilated_->emplace<Sequential>()->emplace<Sequential>();
    separable->append(std::make_shared<ConvModule>(
                          ConvShape{joined, joined, 3, 1, dilation, std::nullopt, joined},
                          convs.norm, Activation::none),
                      "depthwise_conv");
    separable->append(convs.make_pointwise(joined, width), "pointwise_conv");
  }
  channels_.back() = width * std::ssize(dilations);
}

Features JointUpsampling::forward(Features features, const ForwardContext& context) const {
  Features parts(features.size());
  for (std::size_t i = 0; i < parts.size(); ++i)
    parts[i] = inputs_->at(i).forward(features[i], context);
  const at::Tensor joined = JoinedMaps{parts, align_corners_}.join(context.compute.tuned);
  parts.clear();
  for (const auto& layer : dilated_->steps()) parts.push_back(layer->forward(joined, context));
  features.back() = at::cat(parts, 1);
  return features;
}

}  // namespace keel
