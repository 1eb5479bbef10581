#pragma once

#include <memory>
#include <string>

#include "models/nn/conv2d.h"
#include "models/nn/feature_norm.h"

namespace keel {

/// A convolution and its normalisation. It is no layer itself: the two become children of `owner`,
/// since upstream's models name them in many ways.
struct ConvNorm {
  ConvNorm(Layer& owner, const std::string& conv_name, const std::string& norm_name,
           const ConvShape& shape, const NormConfig& config)
      : ConvNorm(owner, conv_name, norm_name, std::make_unique<Conv2d>(shape), shape, config) {}
  /// With another kind of convolution of that `shape`.
  ConvNorm(Layer& owner, const std::string& conv_name, const std::string& norm_name,
           std::unique_ptr<MapLayer> convolution, const ConvShape& shape, const NormConfig& config)
      : conv(owner.adopt(conv_name, std::move(convolution))),
        norm(owner.adopt(norm_name, FeatureNorm::make(shape.out_channels, config))) {}

  at::Tensor forward(const at::Tensor& input, const ForwardContext& context,
                     const Epilogue& epilogue = {}) const {
    return conv->forward_into(*norm, input, context, epilogue);
  }

  std::shared_ptr<MapLayer> conv;
  std::shared_ptr<FeatureNorm> norm;
};

}  // namespace keel
