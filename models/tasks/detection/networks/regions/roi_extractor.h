#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "models/backbones/backbone.h"
#include "models/ops/boxes/roi_align.h"

namespace keel::detection {

/// SingleRoIExtractor: pools each box from the one level of a pyramid that suits its size.
class RoiExtractor {
 public:
  static constexpr std::string_view kKind = "RoI extractor";
  struct Context {
    std::vector<std::int64_t> in_channels;
  };

  RoiExtractor(const Options& options, const Context& context);

  /// The channels, rows and columns of one box's features.
  std::vector<std::int64_t> shape() const {
    return {channels_, pooling_.bins_down, pooling_.bins_across};
  }
  /// Pools `boxes` [N, R, 4] into features [N * R, ...].
  at::Tensor extract(const Features& maps, const at::Tensor& boxes) const;

 private:
  RoiPooling pooling_;
  std::int64_t channels_;
  double finest_scale_;
};

}  // namespace keel::detection
