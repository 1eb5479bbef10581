// The path aggregation network of Liu et al., 2018, "Path Aggregation Network for Instance
// Segmentation", made of CSP layers. It matches MMDetection's YOLOXPAFPN and CSPNeXtPAFPN.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "models/necks/neck.h"
#include "models/nn/csp_layer.h"
#include "models/nn/init_config.h"

namespace keel {

/// Merges the maps from the coarsest to the finest, and then back.
class CspPafpn final : public Neck {
 public:
  CspPafpn(const Options& options, const Context& context, CspFamily family);

  std::vector<std::int64_t> out_channels() const override;
  Features forward(Features features, const ForwardContext& context) const override;
  void initialize(const InitContext& context) override { init_.apply(*this, context); }

 private:
  InitConfig init_;
  std::int64_t channels_;
  std::shared_ptr<MapLayers> reductions_ = add<MapLayers>("reduce_layers");
  std::shared_ptr<MapLayers> top_down_ = add<MapLayers>("top_down_blocks");
  std::shared_ptr<MapLayers> downsamples_ = add<MapLayers>("downsamples");
  std::shared_ptr<MapLayers> bottom_up_ = add<MapLayers>("bottom_up_blocks");
  std::shared_ptr<MapLayers> outputs_ = add<MapLayers>("out_convs");
};

}  // namespace keel
