#pragma once

#include <memory>
#include <optional>

#include "models/nn/batch_norm.h"
#include "models/nn/conv2d.h"

namespace keel {

/// MMCV's ConvModule: a convolution, then a BatchNorm or else a bias, then perhaps a ReLU.
class ConvModule final : public Layer {
 public:
  /// `bias` overrides that rule.
  ConvModule(const ConvShape& shape, const std::optional<NormConfig>& norm, bool relu,
             std::optional<bool> bias = {});

  /// Of a tensor, or of JoinedMaps.
  template <class Input>
  at::Tensor forward(const Input& input, const ForwardContext& context) const {
    const at::Tensor output = conv_->forward(input, context);
    return norm_ ? norm_->forward(output, context, {.relu = relu_}) : output;
  }

  /// A component's `norm_cfg`, if it has one, and its `conv_cfg`.
  static std::optional<NormConfig> read_norm(const Options& component);

 private:
  bool relu_;
  std::shared_ptr<Conv2d> conv_;
  std::shared_ptr<BatchNorm> norm_;
};

}  // namespace keel
