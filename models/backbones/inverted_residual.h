// The block of Sandler et al., 2018, "MobileNetV2: Inverted Residuals and Linear Bottlenecks", in
// the forms that MobileNets and EfficientNets have.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "models/nn/conv_module.h"
#include "models/nn/squeeze_excite.h"

namespace keel {

struct InvertedShape {
  enum class Form : std::uint8_t {
    /// `expand_conv`, `depthwise_conv` and `linear_conv`.
    named,
    /// The same layers, in a list named `conv`.
    listed,
    /// `conv1`, which expands and mixes pixels at once, and `conv2`.
    fused,
  };

  Form form;
  std::int64_t in_channels;
  std::int64_t mid_channels;
  std::int64_t out_channels;
  std::int64_t kernel_size = 3;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  bool pads_adaptively = false;
  std::optional<SqueezeExcite::Shape> excitation{};
  double drop_path_rate = 0;
  /// A block that keeps its input's shape adds that input, unless this is false.
  bool may_add_input = true;
};

/// Expands the channels, mixes the pixels of each, and narrows them again without an activation.
class InvertedResidual final : public MapLayer {
 public:
  InvertedResidual(const InvertedShape& shape, const ConvModuleConfig& convs);

  at::Tensor forward(const at::Tensor& maps, const ForwardContext& context) const override;

 private:
  bool adds_input_;
  double drop_path_rate_;
  std::vector<std::shared_ptr<MapLayer>> wide_;
  std::shared_ptr<ConvModule> narrow_;
};

}  // namespace keel
