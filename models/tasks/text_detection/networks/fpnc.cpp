#include "models/tasks/text_detection/networks/fpnc.h"

#include <ATen/ATen.h>

#include "models/ops/resize/resample.h"

namespace keel::text_detection {

Fpnc::Fpnc(const Options& options, const Context& context) : init_(options) {
  const std::vector<std::int64_t>& inputs = context.in_channels;
  if (options.get_or("in_channels", inputs) != inputs) {
    options.fail("in_channels",
                 fmt::format("must be {}, as the backbone gives\nIt may be left out.", inputs));
  }
  options.supports_only("asf_cfg", "null");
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
  const at::Tensor joined = at::cat(features, 1);
  return {last_ ? last_->forward(joined, context) : joined};
}

}  // namespace keel::text_detection
