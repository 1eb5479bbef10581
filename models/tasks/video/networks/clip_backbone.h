#pragma once

#include <algorithm>
#include <string>

#include "models/backbones/backbone.h"
#include "models/nn/conv3d.h"
#include "models/ops/conv/pooling.h"

namespace keel::video {

/// A backbone that takes [N, C, T, H, W] clips. The head gets the means of all its outputs.
class ClipBackbone : public Backbone {};

/// The first convolution of a 3D ResNet, and its pooling.
class ClipStem final : public Layer {
 public:
  ClipStem(const Options& options, std::int64_t in_channels, std::int64_t channels,
           const NormConfig& norm)
      : conv_(*this, {in_channels, channels, read_kernel(options), read_stride(options, "conv1")},
              norm),
        pools_(options.get_or("with_pool1", true)),
        pool_stride_(read_stride(options, "pool1")) {}

  at::Tensor forward(const at::Tensor& clips, const ForwardContext& context) const {
    const at::Tensor maps = conv_.forward(clips, context);
    return pools_ ? max_pool3d(maps, {1, 3, 3}, pool_stride_, context.compute) : maps;
  }

 private:
  static Triple read_kernel(const Options& options) {
    const auto kernel = options.tuple<std::int64_t>("conv1_kernel", {3, 7, 7}, {1, 15});
    if (std::ranges::any_of(kernel, [](auto side) { return side % 2 == 0; })) {
      options.fail("conv1_kernel", "must be odd numbers");
    }
    return {kernel[0], kernel[1], kernel[2]};
  }

  static Triple read_stride(const Options& options, const std::string& layer) {
    const auto spatial = options.get_or<std::int64_t>(layer + "_stride_s", 2, {1, 8});
    return {options.get_or<std::int64_t>(layer + "_stride_t", 1, {1, 8}), spatial, spatial};
  }

  Conv3dNorm conv_;
  bool pools_;
  Triple pool_stride_;
};

}  // namespace keel::video
