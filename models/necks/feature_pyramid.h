#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "models/necks/neck.h"
#include "models/nn/batch_norm.h"
#include "models/nn/upconv.h"

namespace keel {

/// Feature2Pyramid: gives a transformer's four maps of one size the sizes of a ResNet's.
class FeaturePyramid final : public Neck {
 public:
  FeaturePyramid(const Options& options, const Context& context);

  std::vector<std::int64_t> out_channels() const override { return channels_; }
  Features forward(Features features, const ForwardContext& context) const override;

 private:
  at::Tensor rescale(const at::Tensor& map, double factor, const ForwardContext& context) const;

  std::vector<std::int64_t> channels_;
  std::vector<double> factors_;
  std::shared_ptr<UpConv> first_of_four_;
  std::shared_ptr<BatchNorm> norm_;
  std::shared_ptr<UpConv> second_of_four_;
  std::shared_ptr<UpConv> twice_;
};

}  // namespace keel
