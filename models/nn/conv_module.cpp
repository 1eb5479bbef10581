#include "models/nn/conv_module.h"

namespace keel {

ConvModule::ConvModule(const ConvShape& shape, const std::optional<NormConfig>& norm, bool relu,
                       std::optional<bool> bias)
    : relu_(relu),
      conv_(add<Conv2d>(
          "conv", shape,
          ConvStyle{.bias = bias.value_or(!norm), .relu = relu && !norm, .kaiming = true})),
      norm_(norm ? add<BatchNorm>("bn", shape.out_channels, *norm) : nullptr) {}

std::optional<NormConfig> ConvModule::read_norm(const Options& component) {
  component.supports_only("conv_cfg", "null");
  if (!component.has("norm_cfg")) return std::nullopt;
  return NormConfig::read(component.section("norm_cfg"));
}

}  // namespace keel
