#include "models/necks/csp_pafpn.h"

#include <ATen/ATen.h>

#include "models/ops/resize/resample.h"
#include "runtime/model/recompute.h"

namespace keel {

CspPafpn::CspPafpn(const Options& options, const Context& context, CspFamily family)
    : init_(options, CspStyle::kInit),
      channels_(options.get<std::int64_t>("out_channels", {1, 8192})) {
  check_in_channels(options, context);
  const Options upsampling = options.section("upsample_cfg");
  upsampling.supports_only("scale_factor", "2");
  upsampling.supports_only("mode", "nearest");
  const CspStyle style = CspStyle::read(options, family);
  const auto blocks = options.get_or<std::int64_t>("num_csp_blocks", 3, {0, 64});
  const std::vector<std::int64_t>& inputs = context.in_channels;
  for (std::size_t i = inputs.size() - 1; i > 0; --i) {
    reductions_->append(style.convs.make_pointwise(inputs[i], inputs[i - 1]));
    top_down_->emplace<CspLayer>(CspShape{2 * inputs[i - 1], inputs[i - 1], blocks}, style);
  }
  for (std::size_t i = 0; i + 1 < inputs.size(); ++i) {
    downsamples_->append(style.convs.make({inputs[i], inputs[i], 3, 2}));
    bottom_up_->emplace<CspLayer>(CspShape{2 * inputs[i], inputs[i + 1], blocks}, style);
  }
  for (const std::int64_t input : inputs) {
    outputs_->append(family == CspFamily::darknet ? style.convs.make_pointwise(input, channels_)
                                                  : style.convs.make({input, channels_, 3}));
  }
}

std::vector<std::int64_t> CspPafpn::out_channels() const {
  std::vector<std::int64_t> channels(outputs_->steps().size(), channels_);
  return channels;
}

Features CspPafpn::forward(Features features, const ForwardContext& context) const {
  const auto run = [&](const std::shared_ptr<MapLayers>& list, std::size_t i, const at::Tensor& x) {
    return run_block(list->at(i), x, context);
  };
  const std::size_t last = features.size() - 1;
  for (std::size_t i = last; i > 0; --i) {
    features[i] = run(reductions_, last - i, features[i]);
    const at::Tensor enlarged = resize_nearest(features[i], map_size(features[i - 1]));
    features[i - 1] = run(top_down_, last - i, at::cat({enlarged, features[i - 1]}, 1));
  }
  for (std::size_t i = 0; i < last; ++i) {
    features[i + 1] =
        run(bottom_up_, i, at::cat({run(downsamples_, i, features[i]), features[i + 1]}, 1));
  }
  for (std::size_t i = 0; i <= last; ++i) features[i] = run(outputs_, i, features[i]);
  return features;
}

}  // namespace keel
