#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "models/nn/conv_module.h"

namespace keel::detection {

/// A stack of 3x3 convolutions with ReLUs, which every level of a pyramid shares.
class Tower final : public Layer {
 public:
  Tower(std::int64_t in, std::int64_t out, std::int64_t depth,
        const std::optional<NormConfig>& norm, std::optional<bool> bias = {})
      : out_channels_(depth > 0 ? out : in) {
    for (std::int64_t i = 0; i < depth; ++i) {
      convs_.push_back(add<ConvModule>(std::to_string(i), ConvShape{i == 0 ? in : out, out, 3},
                                       norm, Activation::relu, bias));
    }
  }

  std::int64_t out_channels() const { return out_channels_; }

  at::Tensor forward(at::Tensor map, const ForwardContext& context) const {
    for (const auto& conv : convs_) map = conv->forward(map, context);
    return map;
  }

 private:
  std::int64_t out_channels_;
  std::vector<std::shared_ptr<ConvModule>> convs_;
};

}  // namespace keel::detection
