#include "models/nn/conv_module.h"

namespace keel {

ConvModule::ConvModule(const ConvShape& shape, const std::optional<NormConfig>& norm,
                       Activation activation, std::optional<bool> bias)
    : activation_(activation),
      conv_(add<Conv2d>("conv", shape,
                        ConvStyle{.bias = bias.value_or(!norm),
                                  .activation = norm ? Activation::none : activation,
                                  .kaiming = true})),
      norm_(norm ? adopt(norm->abbreviation(), FeatureNorm::make(shape.out_channels, *norm))
                 : nullptr) {}

std::optional<NormConfig> ConvModule::read_norm(const Options& component) {
  component.supports_only("conv_cfg", "null");
  if (!component.has("norm_cfg")) return std::nullopt;
  return NormConfig::read(component.section("norm_cfg"));
}

}  // namespace keel
