#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "models/necks/neck.h"
#include "models/nn/init_config.h"
#include "models/nn/map_layer.h"

namespace keel {

/// MMDetection's ChannelMapper: brings each map to one number of channels, and may add coarser
/// maps.
class ChannelMapper final : public Neck {
 public:
  ChannelMapper(const Options& options, const Context& context);

  std::vector<std::int64_t> out_channels() const override;
  Features forward(Features features, const ForwardContext& context) const override;
  void initialize(const InitContext& context) override { init_.apply(*this, context); }

 private:
  InitConfig init_;
  std::int64_t channels_;
  /// One for each output.
  std::vector<std::shared_ptr<MapLayer>> convs_;
};

}  // namespace keel
