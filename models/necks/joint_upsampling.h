// Wu et al., 2019, "FastFCN: Rethinking Dilated Convolution in the Backbone for Semantic
// Segmentation". It matches MMSegmentation's JPU.
#pragma once

#include <memory>
#include <vector>

#include "models/necks/neck.h"
#include "models/nn/conv_module.h"
#include "models/nn/init_config.h"

namespace keel {

/// Replaces the coarsest map by one of the finest's size, made from all maps by dilated
/// convolutions.
class JointUpsampling final : public Neck {
 public:
  JointUpsampling(const Options& options, const Context& context);

  std::vector<std::int64_t> out_channels() const override { return channels_; }
  Features forward(Features features, const ForwardContext& context) const override;
  void initialize(const InitContext& context) override { init_.apply(*this, context); }

 private:
  InitConfig init_;
  bool align_corners_;
  std::vector<std::int64_t> channels_;
  std::shared_ptr<MapLayers> inputs_;
  std::shared_ptr<MapLayers> dilated_;
};

}  // namespace keel
