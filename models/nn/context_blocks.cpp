#include "models/nn/context_blocks.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include <ATen/ATen.h>

#include "models/nn/branches.h"
#include "models/nn/init_config.h"
#include "models/ops/attention/attention.h"

namespace keel {
namespace {

// [N, 1, C]: the mean of the tokens, weighted by the softmax of the map of their `scores`.
at::Tensor pool_by_scores(const at::Tensor& tokens, const at::Tensor& scores) {
  return scores.flatten(2).softmax(2).to(tokens.dtype()).bmm(tokens);
}

}  // namespace

at::Tensor attend_to_map(const at::Tensor& queries, const at::Tensor& keys,
                         const at::Tensor& values, double scale, const Compute& compute) {
  const auto one_head = [&](const at::Tensor& tokens) {
    return tokens.to(compute.dtype).unsqueeze(1);
  };
  // The operator divides by the root of the width.
  const at::Tensor scaled = queries * (scale * std::sqrt(static_cast<double>(queries.size(2))));
  return attend({one_head(scaled), one_head(keys), one_head(values), {}}, 0, RandomKey(), compute)
      .squeeze(1);
}

NonLocal::NonLocal(const Options& options, std::int64_t channels,
                   const std::optional<NormConfig>& norm, std::optional<double> temperature)
    : scale_(1 / temperature.value_or(1)) {
  options.supports_only("mode", "embedded_gaussian");
  const std::int64_t inner =
      std::max(channels / options.get_or<std::int64_t>("reduction", 2, kCount), 1L);
  if (options.get_or("use_scale", true)) scale_ /= std::sqrt(static_cast<double>(inner));
  const ConvShape narrowing{channels, inner, 1};
  values_ = add<ConvModule>("g", narrowing, std::nullopt, Activation::none);
  output_ = add<ConvModule>("conv_out", ConvShape{inner, channels, 1}, norm, Activation::none);
  queries_ = add<ConvModule>("theta", narrowing, std::nullopt, Activation::none);
  keys_ = add<ConvModule>("phi", narrowing, std::nullopt, Activation::none);
  if (temperature)
    unary_ = add<Conv2d>("conv_mask", ConvShape{channels, 1, 1}, ConvStyle{.bias = true});
}

// The block starts as the identity.
void NonLocal::initialize(const InitContext& context) {
  InitConfig::from_yaml(
      "{type: Normal, std: 0.01, override: [{name: g}, {name: theta}, {name: phi}]}")
      .apply(*this, context);
  for (const at::Tensor& parameter : output_->children().back()->parameters()) parameter.zero_();
}

at::Tensor NonLocal::forward(const at::Tensor& maps, const ForwardContext& context) const {
  const auto project = [&](const ConvModule& conv) {
    const at::Tensor tokens = as_tokens(conv.forward(maps, context));
    return unary_ ? tokens - tokens.mean(1, /*keepdim=*/true) : tokens;
  };
  const at::Tensor values = as_tokens(values_->forward(maps, context));
  at::Tensor mixed =
      attend_to_map(project(*queries_), project(*keys_), values, scale_, context.compute);
  if (unary_) mixed = mixed + pool_by_scores(values, unary_->forward(maps, context));
  return output_->forward_plus(as_maps(mixed, maps), maps, context);
}

// Two 1x1 convolutions, with a LayerNorm whose weights have the shape of a map of one pixel.
class GlobalContext::Bottleneck final : public Layer {
 public:
  Bottleneck(std::int64_t channels, std::int64_t inner)
      : narrow_(add<Conv2d>("0", ConvShape{channels, inner, 1}, ConvStyle{.bias = true})),
        norm_(add<PixelNorm>("1", inner)),
        widen_(add<Conv2d>("3", ConvShape{inner, channels, 1}, ConvStyle{.bias = true})) {}

  void initialize(const InitContext& /*context*/) override {
    for (const at::Tensor& parameter : widen_->parameters()) parameter.zero_();
  }

  at::Tensor forward(const at::Tensor& means, const ForwardContext& context) const {
    const at::Tensor inner = narrow_->forward(means, context).to(norm_->weight.dtype());
    return widen_->forward(
        at::layer_norm(inner, norm_->weight.sizes(), norm_->weight, norm_->bias).relu(), context);
  }

 private:
  struct PixelNorm final : Norm {
    explicit PixelNorm(std::int64_t channels)
        : weight(register_parameter("weight", at::empty({channels, 1, 1}))),
          bias(register_parameter("bias", at::empty({channels, 1, 1}))) {}

    void reset(RandomKey /*key*/) override {
      weight.fill_(1);
      bias.zero_();
    }

    at::Tensor weight;
    at::Tensor bias;
  };

  std::shared_ptr<Conv2d> narrow_;
  std::shared_ptr<PixelNorm> norm_;
  std::shared_ptr<Conv2d> widen_;
};

GlobalContext::GlobalContext(const Options& options, std::int64_t channels) {
  const auto inner = static_cast<std::int64_t>(static_cast<double>(channels) *
                                               options.get_or("ratio", 0.25, {0, 16, true}));
  if (inner == 0) options.fail("ratio", "leaves no channels");
  if (options.one_of("pooling_type", {"att", "avg"}) == "att")
    scores_ = add<Conv2d>("conv_mask", ConvShape{channels, 1, 1}, ConvStyle{.bias = true});
  auto fusions = options.one_or_many<std::string>("fusion_types", {"channel_add"});
  if (std::erase(fusions, "channel_add") > 0)
    shift_ = add<Bottleneck>("channel_add_conv", channels, inner);
  if (std::erase(fusions, "channel_mul") > 0)
    gate_ = add<Bottleneck>("channel_mul_conv", channels, inner);
  if (!fusions.empty() || (!shift_ && !gate_))
    options.fail("fusion_types", "must list channel_add, channel_mul or both");
}

void GlobalContext::initialize(const InitContext& context) {
  InitConfig::from_yaml(scores_ ? "{type: Kaiming, mode: fan_in, override: {name: conv_mask}}"
                                : "null")
      .apply(*this, context);
}

at::Tensor GlobalContext::forward(const at::Tensor& maps, const ForwardContext& context) const {
  const at::Tensor pooled =
      scores_
          ? as_maps(pool_by_scores(as_tokens(maps), scores_->forward(maps, context)).unsqueeze(1))
          : maps.mean({2, 3}, /*keepdim=*/true);
  const at::Tensor gated = gate_ ? maps * gate_->forward(pooled, context).sigmoid() : maps;
  return context.output(*this, shift_ ? gated + shift_->forward(pooled, context) : gated);
}

CrissCross::CrissCross(std::int64_t channels)
    : queries_(
          add<Conv2d>("query_conv", ConvShape{channels, channels / 8, 1}, ConvStyle{.bias = true})),
      keys_(add<Conv2d>("key_conv", ConvShape{channels, channels / 8, 1}, ConvStyle{.bias = true})),
      values_(add<Conv2d>("value_conv", ConvShape{channels, channels, 1}, ConvStyle{.bias = true})),
      gain_(add<Scale>("gamma", "scale", at::IntArrayRef(), 0)) {}

at::Tensor CrissCross::forward(const at::Tensor& maps, const ForwardContext& context) const {
  const at::Tensor queries = as_pixels(queries_->forward(maps, context));
  const at::Tensor keys = as_pixels(keys_->forward(maps, context));
  const at::Tensor values = as_pixels(values_->forward(maps, context));
  const auto turned = [](const at::Tensor& pixels) { return pixels.transpose(1, 2); };
  // A pixel counts in its row, so it is left out of its column.
  const at::Tensor itself = at::eye(maps.size(2), maps.options().dtype(at::kBool));
  const at::Tensor along_column =
      turned(queries)
          .matmul(turned(keys).mT())
          .masked_fill(itself, -std::numeric_limits<double>::infinity());
  const std::vector<at::Tensor> weights =
      at::cat({turned(along_column), queries.matmul(keys.mT())}, 3)
          .softmax(3)
          .to(values.dtype())
          .split_with_sizes(maps.sizes().slice(2), 3);
  const at::Tensor mixed =
      turned(turned(weights[0]).matmul(turned(values))) + weights[1].matmul(values);
  return context.output(*this, maps + gain_->factor() * as_maps(mixed));
}

}  // namespace keel
