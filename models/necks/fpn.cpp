#include "models/necks/fpn.h"

#include <ATen/ATen.h>

#include "models/ops/resize/resample.h"

namespace keel {

Fpn::Fpn(const Options& options, const Context& context)
    : init_(options, "{type: Xavier, layer: Conv2d, distribution: uniform}"),
      channels_(options.get<std::int64_t>("out_channels", {1, 8192})),
      first_input_(options.get_or<std::int64_t>(
          "start_level", 0, {0, static_cast<double>(context.in_channels.size() - 1)})),
      levels_(options.get<std::int64_t>("num_outs", {1, 8})),
      extra_(read_extra(options)),
      relu_before_extra_(options.get_or("relu_before_extra_convs", false)) {
  const std::vector<std::int64_t>& inputs = context.in_channels;
  check_in_channels(options, context);
  options.supports_only("upsample_cfg", "{mode: nearest}");
  auto last =
      options.get_or<std::int64_t>("end_level", -1, {-1, static_cast<double>(inputs.size() - 1)});
  if (last == -1) last = std::ssize(inputs) - 1;
  if (last < first_input_) options.fail("end_level", "comes before start_level");
  if (levels_ <= last - first_input_) {
    options.fail("num_outs", fmt::format("must be at least {}, the number of maps that it takes in",
                                         last - first_input_ + 1));
  }

  const auto norm = ConvModule::read_norm(options);
  const auto lateral_norm = options.get_or("no_norm_on_lateral", false) ? std::nullopt : norm;
  const Activation activation = read_activation(options, Activation::none);
  const auto laterals = add<Layer>("lateral_convs");
  const auto outputs = add<Layer>("fpn_convs");
  const auto add_output = [&](std::int64_t in_channels, std::int64_t stride) {
    outputs_.push_back(outputs->add<ConvModule>(std::to_string(outputs_.size()),
                                                ConvShape{in_channels, channels_, 3, stride}, norm,
                                                activation));
  };
  for (std::int64_t i = first_input_; i <= last; ++i) {
    laterals_.push_back(laterals->add<ConvModule>(std::to_string(laterals_.size()),
                                                  ConvShape{inputs[i], channels_, 1}, lateral_norm,
                                                  activation));
    add_output(channels_, 1);
  }
  while (extra_ != Extra::subsampled && std::ssize(outputs_) < levels_) {
    const bool from_input = extra_ == Extra::from_input && outputs_.size() == laterals_.size();
    add_output(from_input ? inputs[last] : channels_, 2);
  }
}

Fpn::Extra Fpn::read_extra(const Options& options) {
  constexpr const char* kKey = "add_extra_convs";
  if (const Node* value = options.take(kKey); value && value->get_if<bool>()) {
    return *value->get_if<bool>() ? Extra::from_input : Extra::subsampled;
  }
  return options.choice(kKey,
                        {{"on_input", Extra::from_input},
                         {"on_lateral", Extra::from_lateral},
                         {"on_output", Extra::from_output}},
                        Extra::subsampled);
}

std::vector<std::int64_t> Fpn::out_channels() const {
  std::vector<std::int64_t> channels(levels_, channels_);
  return channels;
}

Features Fpn::forward(Features features, const ForwardContext& context) const {
  const std::size_t count = laterals_.size();
  Features merged;
  for (std::size_t i = 0; i < count; ++i) {
    merged.push_back(laterals_[i]->forward(features[first_input_ + i], context));
  }
  for (std::size_t i = count - 1; i > 0; --i) {
    merged[i - 1] = merged[i - 1] + resize_nearest(merged[i], map_size(merged[i - 1]));
  }

  Features pyramid;
  for (std::size_t i = 0; i < count; ++i) {
    pyramid.push_back(outputs_[i]->forward(merged[i], context));
  }
  for (std::size_t i = count; std::cmp_less(i, levels_); ++i) {
    at::Tensor source = pyramid.back();
    if (extra_ == Extra::subsampled) {
      pyramid.push_back(at::max_pool2d(source, 1, 2));
      continue;
    }
    if (i == count && extra_ == Extra::from_input) source = features[first_input_ + count - 1];
    if (i == count && extra_ == Extra::from_lateral) source = merged.back();
    if (i > count && relu_before_extra_) source = source.relu();
    pyramid.push_back(outputs_[i]->forward(source, context));
  }
  return pyramid;
}

}  // namespace keel
