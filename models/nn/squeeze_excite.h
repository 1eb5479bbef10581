// Hu et al., 2018, "Squeeze-and-Excitation Networks". It matches the toolboxes' SELayer.
#pragma once

#include <cstdint>
#include <memory>

#include "models/nn/conv_module.h"

namespace keel {

/// Scales each channel by a gate that it computes from the means of all channels.
class SqueezeExcite final : public MapLayer {
 public:
  struct Shape {
    std::int64_t squeezed_channels;
    Activation activation = Activation::relu;
    Activation gate = Activation::sigmoid;
  };

  SqueezeExcite(std::int64_t channels, const Shape& shape)
      : squeeze_(add<ConvModule>("conv1", ConvShape{channels, shape.squeezed_channels, 1},
                                 std::nullopt, shape.activation)),
        excite_(add<ConvModule>("conv2", ConvShape{shape.squeezed_channels, channels, 1},
                                std::nullopt, shape.gate)) {}

  at::Tensor forward(const at::Tensor& maps, const ForwardContext& context) const override {
    const at::Tensor means = maps.mean({2, 3}, /*keepdim=*/true);
    return context.output(*this,
                          maps * excite_->forward(squeeze_->forward(means, context), context));
  }

 private:
  std::shared_ptr<ConvModule> squeeze_;
  std::shared_ptr<ConvModule> excite_;
};

}  // namespace keel
