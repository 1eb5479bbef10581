#pragma once

#include <memory>
#include <optional>

#include "models/nn/conv2d.h"
#include "models/nn/feature_norm.h"

namespace keel {

/// MMCV's ConvModule: a convolution, then a normalisation or else a bias, then an activation.
class ConvModule final : public Layer {
 public:
  /// `bias`, if given, decides whether there is a bias, with or without a normalisation.
  ConvModule(const ConvShape& shape, const std::optional<NormConfig>& norm, Activation activation,
             std::optional<bool> bias = {});

  /// Input is a tensor or JoinedMaps.
  template <class Input>
  at::Tensor forward(const Input& input, const ForwardContext& context) const {
    const at::Tensor output = conv_->forward(input, context);
    return norm_ ? norm_->forward(output, context, {.activation = activation_}) : output;
  }

  /// A component's `norm_cfg`, if it has one, and its `conv_cfg`.
  static std::optional<NormConfig> read_norm(const Options& component);

 private:
  Activation activation_;
  std::shared_ptr<Conv2d> conv_;
  std::shared_ptr<FeatureNorm> norm_;
};

}  // namespace keel
