#pragma once

#include <memory>
#include <optional>

#include "models/nn/conv2d.h"
#include "models/nn/feature_norm.h"

namespace keel {

/// MMCV's ConvModule: a convolution, then a normalisation or else a bias, then an activation.
class ConvModule : public MapLayer {
 public:
  /// `bias`, if given, decides whether there is a bias, with or without a normalisation.
  ConvModule(const ConvShape& shape, const std::optional<NormConfig>& norm, Activation activation,
             std::optional<bool> bias = {});

  /// Shares the convolution of `other`, and has a normalisation of its own.
  ConvModule(const ConvModule& other, const std::optional<NormConfig>& norm);

  at::Tensor forward(const at::Tensor& input, const ForwardContext& context) const override {
    return norm_ ? conv_->forward_into(*norm_, input, context, {.activation = activation_})
                 : conv_->forward(input, context);
  }
  at::Tensor forward(const JoinedMaps& input, const ForwardContext& context) const {
    const at::Tensor output = conv_->forward(input, context);
    return norm_ ? norm_->forward(output, context, {.activation = activation_}) : output;
  }
  /// For a module without an activation: its output plus `residual`.
  at::Tensor forward_plus(const at::Tensor& input, const at::Tensor& residual,
                          const ForwardContext& context) const {
    return norm_ ? conv_->forward_into(*norm_, input, context, {.residual = residual})
                 : conv_->forward(input, context) + residual;
  }

  /// A component's `norm_cfg`, if it has one, and its `conv_cfg`.
  static std::optional<NormConfig> read_norm(const Options& component);

 private:
  void add_norm(const std::optional<NormConfig>& norm);

  std::int64_t channels_;
  Activation activation_;
  std::shared_ptr<Conv2d> conv_;
  std::shared_ptr<FeatureNorm> norm_;
};

/// What a component's ConvModules have in common.
struct ConvModuleConfig {
  std::optional<NormConfig> norm;
  Activation activation;
  std::optional<bool> bias{};
  /// Whether `make` gives MMCV's DepthwiseSeparableConvModule.
  bool is_separable = false;

  /// Reads `conv_cfg`, `norm_cfg` and `act_cfg`, for which this object has the defaults.
  ConvModuleConfig overridden_by(const Options& component) const;
  ConvModuleConfig separable_if(bool wanted) const { return {norm, activation, bias, wanted}; }

  std::shared_ptr<MapLayer> make(const ConvShape& shape) const;
  /// A 1x1 convolution, which is never separable.
  std::shared_ptr<ConvModule> make_pointwise(std::int64_t in, std::int64_t out) const;
};

/// Reads a key that is true, false or "auto", such as `conv_bias`.
std::optional<bool> read_conv_bias(const Options& component, std::string_view key);

}  // namespace keel
