#include "models/tasks/detection/networks/regions/roi_extractor.h"

#include <ATen/ATen.h>

#include "models/augment/transforms.h"
#include "models/nn/head_options.h"
#include "models/ops/boxes/measures.h"

namespace keel::detection {
namespace {

RoiPooling read_pooling(const Options& options, std::size_t maps) {
  auto scales = options.get<std::vector<double>>("featmap_strides", {1, 4096});
  if (scales.empty() || scales.size() > maps) {
    options.fail("featmap_strides",
                 fmt::format("must have 1 to {} values, as the neck gives {} maps", maps, maps));
  }
  for (double& scale : scales) scale = 1 / scale;
  const Options layer = options.required_section("roi_layer");
  layer.one_of("type", {"RoIAlign"});
  layer.supports_only("pool_mode", "avg");
  layer.inapplicable({"use_torchvision"});
  const Size bins = read_size(layer, "output_size", Order::height_first);
  return {std::move(scales), bins.height, bins.width,
          layer.get_or<std::int64_t>("sampling_ratio", 0, {0, 64}), layer.get_or("aligned", true)};
}

}  // namespace

RoiExtractor::RoiExtractor(const Options& options, const Context& context)
    : pooling_(read_pooling(options, context.in_channels.size())),
      channels_(read_shared_channels(options, "out_channels", context.in_channels)),
      finest_scale_(options.get_or("finest_scale", 56.0, kPositive)) {
  options.supports_only("init_cfg", "null");
}

at::Tensor RoiExtractor::extract(const Features& maps, const at::Tensor& boxes) const {
  const std::int64_t count = std::ssize(pooling_.scales);
  const at::Tensor scale = area_of(sides_of(boxes)).squeeze(2).sqrt_();
  const at::Tensor levels =
      (scale / finest_scale_ + 1e-6).log2_().clamp_(0, count - 1).to(at::kLong);
  return roi_align(at::TensorList(maps).slice(0, count), boxes, levels, pooling_);
}

}  // namespace keel::detection
