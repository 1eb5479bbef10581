#pragma once

#include "models/necks/neck.h"

namespace keel {

/// [N, C, H, W] to [N, C].
class GlobalAveragePooling final : public Neck {
 public:
  GlobalAveragePooling(const Options& options, const Context& context)
      : channels_(context.in_channels) {
    options.supports_only("dim", "2");
  }

  std::vector<std::int64_t> out_channels() const override { return channels_; }

  Features forward(Features features, const ForwardContext& context) const override {
    for (at::Tensor& map : features) {
      map = context.output(*this, at::adaptive_avg_pool2d(map, {1, 1}).flatten(1));
    }
    return features;
  }

 private:
  std::vector<std::int64_t> channels_;
};

}  // namespace keel
