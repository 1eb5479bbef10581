#pragma once

#include "models/necks/neck.h"

namespace keel {

/// Averages [N, C, H, W] maps to [N, C]. A transformer's tokens pass unchanged.
class GlobalAveragePooling final : public Neck {
 public:
  GlobalAveragePooling(const Options& options, const Context& context)
      : channels_(context.in_channels) {
    options.supports_only("dim", "2");
  }

  std::vector<std::int64_t> out_channels() const override { return channels_; }

  Features forward(Features features, const ForwardContext& context) const override {
    for (at::Tensor& map : features) {
      if (map.dim() < 4) continue;
      map = context.output(*this, at::adaptive_avg_pool2d(map, {1, 1}).flatten(1));
    }
    return features;
  }

 private:
  std::vector<std::int64_t> channels_;
};

}  // namespace keel
