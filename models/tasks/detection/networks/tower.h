#pragma once

#include "models/nn/conv_module.h"

namespace keel::detection {

/// A stack of 3x3 convolutions in a head.
class Tower final : public Sequential {
 public:
  Tower(std::int64_t in, std::int64_t out, std::int64_t depth, const ConvModuleConfig& convs)
      : out_channels_(depth > 0 ? out : in) {
    for (std::int64_t i = 0; i < depth; ++i) append(convs.make({i == 0 ? in : out, out, 3}));
  }

  /// Shares the convolutions of `other`, which are not separable, and has normalisations of its
  /// own.
  Tower(const Tower& other, const std::optional<NormConfig>& norm)
      : out_channels_(other.out_channels_) {
    for (const auto& step : other.steps())
      emplace<ConvModule>(dynamic_cast<const ConvModule&>(*step), norm);
  }

  std::int64_t out_channels() const { return out_channels_; }

 private:
  std::int64_t out_channels_;
};

}  // namespace keel::detection
