// The necks of Wang et al., 2020, "Deep High-Resolution Representation Learning for Visual
// Recognition". They match MMDetection's HRFPN and MMPreTrain's HRFuseScales.
#pragma once

#include <memory>
#include <vector>

#include "models/necks/neck.h"
#include "models/nn/conv_module.h"
#include "models/nn/init_config.h"

namespace keel {

/// Joins all maps at the finest one's size, and pools the result into a pyramid.
class HrFpn final : public Neck {
 public:
  HrFpn(const Options& options, const Context& context);

  std::vector<std::int64_t> out_channels() const override;
  Features forward(Features features, const ForwardContext& context) const override;
  void initialize(const InitContext& context) override { init_.apply(*this, context); }

 private:
  InitConfig init_;
  std::int64_t channels_;
  bool averages_;
  std::shared_ptr<ConvModule> reduction_;
  std::shared_ptr<MapLayers> outputs_;
};

/// Widens each of four maps, and adds each finer one to the next.
class HrFuseScales final : public Neck {
 public:
  HrFuseScales(const Options& options, const Context& context);

  std::vector<std::int64_t> out_channels() const override { return {channels_}; }
  Features forward(Features features, const ForwardContext& context) const override;
  void initialize(const InitContext& context) override { init_.apply(*this, context); }

 private:
  InitConfig init_;
  std::int64_t channels_;
  std::shared_ptr<MapLayers> widenings_;
  std::shared_ptr<MapLayers> halvings_;
  std::shared_ptr<ConvModule> last_;
};

}  // namespace keel
