#include "models/necks/channel_mapper.h"

#include "models/nn/conv_module.h"

namespace keel {

ChannelMapper::ChannelMapper(const Options& options, const Context& context)
    : init_(options, "{type: Xavier, layer: Conv2d, distribution: uniform}"),
      channels_(options.get<std::int64_t>("out_channels", {1, 8192})) {
  check_in_channels(options, context);
  const std::vector<std::int64_t>& inputs = context.in_channels;
  const ConvModuleConfig config =
      ConvModuleConfig{std::nullopt, Activation::relu, read_conv_bias(options, "bias")}
          .overridden_by(options);
  const auto kernel_size = options.get_or<std::int64_t>("kernel_size", 3, {1, 15});
  if (kernel_size % 2 == 0) options.fail("kernel_size", "must be odd");
  const auto outputs = options.get_or<std::int64_t>("num_outs", std::ssize(inputs),
                                                    {static_cast<double>(inputs.size()), 8});
  const auto own = add<MapLayers>("convs");
  for (const std::int64_t input : inputs)
    convs_.push_back(own->append(config.make({input, channels_, kernel_size})));
  const auto extra = add<MapLayers>("extra_convs");
  while (std::ssize(convs_) < outputs) {
    const std::int64_t input = extra->steps().empty() ? inputs.back() : channels_;
    convs_.push_back(extra->append(config.make({input, channels_, 3, 2})));
  }
}

std::vector<std::int64_t> ChannelMapper::out_channels() const {
  std::vector<std::int64_t> channels(convs_.size(), channels_);
  return channels;
}

// The first extra map comes from the last input, and each later one from the one before.
Features ChannelMapper::forward(Features features, const ForwardContext& context) const {
  Features outputs;
  for (std::size_t i = 0; i < convs_.size(); ++i) {
    const at::Tensor source =
        i > features.size() ? outputs.back() : features[std::min(i, features.size() - 1)];
    outputs.push_back(convs_[i]->forward(source, context));
  }
  return outputs;
}

}  // namespace keel
