#include "models/nn/feature_norm.h"

#include <ATen/ATen.h>

#include "models/nn/batch_norm.h"
#include "models/ops/norm/batch_norm.h"
#include "models/ops/tokens/tokens.h"

namespace keel {

NormConfig NormConfig::read(const Options& options) {
  const std::string type =
      options.one_of("type", {"BN", "BN1d", "BN2d", "BN3d", "SyncBN", "MMSyncBN", "GN", "LN2d"});
  if (type != "GN" && type != "LN2d") return read_batch_norm(options);
  NormConfig config{.eps = options.get_or("eps", 1e-5, kPositive),
                    .requires_grad = options.get_or("requires_grad", true),
                    .kind = type == "GN" ? Kind::group : Kind::layer,
                    .where = options.where("num_groups")};
  if (type == "GN") config.groups = options.get<std::int64_t>("num_groups", kCount);
  return config;
}

NormConfig NormConfig::read_batch_norm(const Options& options) {
  return {
      .eps = options.get_or("eps", 1e-5, kPositive),
      .momentum = options.get_or("momentum", 0.1, kFraction),
      .requires_grad = options.get_or("requires_grad", true),
      .synchronized = options.one_of("type", {"BN", "BN1d", "BN2d", "BN3d", "SyncBN", "MMSyncBN"})
                          .ends_with("SyncBN")};
}

std::string NormConfig::abbreviation() const {
  if (kind == Kind::batch) return "bn";
  return kind == Kind::group ? "gn" : "ln";
}

NormConfig read_layer_norm(const Options& component, double default_eps) {
  const Options options = component.section("norm_cfg");
  options.one_of("type", {"LN", "LN2d"});
  options.supports_only("requires_grad", "true");
  return {.eps = options.get_or("eps", component.has("norm_cfg") ? 1e-5 : default_eps, kPositive),
          .kind = NormConfig::Kind::layer};
}

Activation read_activation(const Options& component, Activation fallback) {
  if (component.is_set_to_null("act_cfg")) return Activation::none;
  const Options options = component.section("act_cfg");
  options.inapplicable({"inplace"});
  return options.choice("type",
                        {{"ReLU", Activation::relu},
                         {"SiLU", Activation::silu},
                         {"Swish", Activation::silu},
                         {"GELU", Activation::gelu},
                         {"Tanh", Activation::tanh},
                         {"ReLU6", Activation::relu6},
                         {"HSwish", Activation::hardswish},
                         {"Sigmoid", Activation::sigmoid}},
                        fallback);
}

std::unique_ptr<FeatureNorm> FeatureNorm::make(std::int64_t channels, const NormConfig& config) {
  if (config.kind == NormConfig::Kind::group) return std::make_unique<GroupNorm>(channels, config);
  if (config.kind == NormConfig::Kind::layer) return std::make_unique<LayerNorm>(channels, config);
  return std::make_unique<BatchNorm>(channels, config);
}

FeatureNorm::FeatureNorm(std::int64_t channels, const NormConfig& config)
    : eps_(config.eps),
      weight_(register_parameter("weight", at::empty({channels}), config.requires_grad)),
      bias_(register_parameter("bias", at::empty({channels}), config.requires_grad)) {}

void FeatureNorm::reset(RandomKey /*key*/) {
  weight_.fill_(1);
  bias_.zero_();
}

GroupNorm::GroupNorm(std::int64_t channels, const NormConfig& config)
    : FeatureNorm(channels, config), groups_(config.groups) {
  if (channels % groups_ == 0) return;
  throw InputError("{}: GroupNorm's num_groups is {}, which does not divide a layer's {} channels",
                   config.where, groups_, channels);
}

at::Tensor GroupNorm::forward(const at::Tensor& maps, const ForwardContext& context,
                              const Epilogue& epilogue) const {
  const BatchNormArguments arguments{
      maps, weight(), bias(), eps(), {}, {}, epilogue.residual, epilogue.activation};
  return context.output(*this, group_norm(arguments, groups_, context.compute.tuned));
}

at::Tensor LayerNorm::normalize(const at::Tensor& tokens, c10::ScalarType dtype,
                                const Compute& compute) const {
  return layer_norm({tokens, weight(), bias(), eps(), dtype}, compute);
}

at::Tensor LayerNorm::forward(const at::Tensor& tokens, const ForwardContext& context) const {
  return context.output(*this, normalize(tokens, weight().scalar_type(), context.compute));
}

at::Tensor LayerNorm::forward_for_products(const at::Tensor& tokens,
                                           const ForwardContext& context) const {
  return context.output(*this, normalize(tokens, context.compute.dtype, context.compute));
}

// On the tuned path the channels are last already, so nothing is copied.
at::Tensor LayerNorm::forward(const at::Tensor& maps, const ForwardContext& context,
                              const Epilogue& epilogue) const {
  const c10::ScalarType dtype = (epilogue.residual.defined() ? weight() : maps).scalar_type();
  at::Tensor output = normalize(maps.permute({0, 2, 3, 1}), dtype, context.compute);
  if (epilogue.residual.defined()) output = output + epilogue.residual.permute({0, 2, 3, 1});
  output = activate(output.to(maps.dtype()), epilogue.activation).permute({0, 3, 1, 2});
  return context.output(*this, context.compute.tuned ? output : output.contiguous());
}

}  // namespace keel
