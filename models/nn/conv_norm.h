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
      : conv(owner.add<Conv2d>(conv_name, shape)),
        norm(owner.adopt(norm_name, FeatureNorm::make(shape.out_channels, config))) {}

  at::Tensor forward(const at::Tensor& input, const ForwardContext& context,
                     const Epilogue& epilogue = {}) const {
    return norm->forward(conv->forward(input, context), context, epilogue);
  }

  std::shared_ptr<Conv2d> conv;
  std::shared_ptr<FeatureNorm> norm;
};

}  // namespace keel
