// The cross-stage partial layer of Wang et al., 2020, "CSPNet: A New Backbone that Can Enhance
// Learning Capability of CNN". It matches MMDetection's CSPLayer.
#pragma once

#include <cstdint>
#include <memory>

#include "models/nn/conv_module.h"

namespace keel {

/// YOLOX's and RTMDet's networks differ in their blocks, and in a few details around them.
enum class CspFamily : std::uint8_t { darknet, next };

/// What the layers of one backbone or neck have in common.
struct CspStyle {
  CspFamily family;
  ConvModuleConfig convs;
  /// The share of a layer's output channels that each of its halves has.
  double expansion = 0.5;

  /// Reads `norm_cfg`, `act_cfg`, `use_depthwise` and RTMDet's `expand_ratio`.
  static CspStyle read(const Options& component, CspFamily family);
  /// The convolutions of both families, unless a config says otherwise.
  static ConvModuleConfig default_convs();
  /// Their default `init_cfg`, which is PyTorch's own initialisation.
  static constexpr const char* kInit = R"({type: Kaiming, layer: Conv2d, a: 2.23606797749979,
    distribution: uniform, mode: fan_in, nonlinearity: leaky_relu})";
};

struct CspShape {
  std::int64_t in_channels;
  std::int64_t out_channels;
  std::int64_t blocks;
  bool has_residuals = false;
  bool has_attention = false;
};

/// Half of the channels go through the blocks, and half around them.
class CspLayer final : public MapLayer {
 public:
  CspLayer(const CspShape& shape, const CspStyle& style);

  at::Tensor forward(const at::Tensor& maps, const ForwardContext& context) const override;

 private:
  std::shared_ptr<ConvModule> main_;
  std::shared_ptr<ConvModule> bypass_;
  std::shared_ptr<ConvModule> final_;
  std::shared_ptr<Sequential> blocks_;
  std::shared_ptr<Conv2d> attention_;
};

}  // namespace keel
