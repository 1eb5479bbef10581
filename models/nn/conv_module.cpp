#include "models/nn/conv_module.h"

namespace keel {

ConvModule::ConvModule(const ConvShape& shape, const std::optional<NormConfig>& norm,
                       Activation activation, std::optional<bool> bias)
    : channels_(shape.out_channels),
      activation_(activation),
      conv_(add<Conv2d>("conv", shape,
                        ConvStyle{.bias = bias.value_or(!norm),
                                  .activation = norm ? Activation::none : activation,
                                  .kaiming = true})) {
  add_norm(norm);
}

ConvModule::ConvModule(const ConvModule& other, const std::optional<NormConfig>& norm)
    : channels_(other.channels_),
      activation_(other.activation_),
      conv_(register_module("conv", other.conv_)) {
  add_norm(norm);
}

void ConvModule::add_norm(const std::optional<NormConfig>& norm) {
  if (norm) norm_ = adopt(norm->abbreviation(), FeatureNorm::make(channels_, *norm));
}

std::optional<NormConfig> ConvModule::read_norm(const Options& component) {
  component.supports_only("conv_cfg", "null");
  if (!component.has("norm_cfg")) return std::nullopt;
  return NormConfig::read(component.section("norm_cfg"));
}

ConvModuleConfig ConvModuleConfig::overridden_by(const Options& component) const {
  ConvModuleConfig config = *this;
  const std::optional<NormConfig> own = ConvModule::read_norm(component);
  if (own || component.is_set_to_null("norm_cfg")) config.norm = own;
  if (config.norm && !own) config.norm->where = component.where("feat_channels");
  config.activation = read_activation(component, activation);
  return config;
}

std::shared_ptr<MapLayer> ConvModuleConfig::make(const ConvShape& shape) const {
  if (!is_separable) return std::make_shared<ConvModule>(shape, norm, activation, bias);
  ConvShape depthwise = shape;
  depthwise.out_channels = depthwise.groups = shape.in_channels;
  const auto both = std::make_shared<Sequential>();
  both->append(separable_if(false).make(depthwise), "depthwise_conv");
  both->append(make_pointwise(shape.in_channels, shape.out_channels), "pointwise_conv");
  return both;
}

std::shared_ptr<ConvModule> ConvModuleConfig::make_pointwise(std::int64_t in,
                                                             std::int64_t out) const {
  return std::make_shared<ConvModule>(ConvShape{in, out, 1}, norm, activation, bias);
}

std::optional<bool> read_conv_bias(const Options& component, std::string_view key) {
  if (const Node* value = component.take(key); value && value->get_if<bool>())
    return *value->get_if<bool>();
  component.one_of(key, {"auto"});
  return std::nullopt;
}

}  // namespace keel
