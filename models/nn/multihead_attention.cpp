#include "models/nn/multihead_attention.h"

#include <numbers>

#include <ATen/ATen.h>

#include "models/nn/fill.h"
#include "models/ops/attention/attention.h"
#include "models/ops/linear.h"
#include "models/ops/resize/deformable.h"
#include "models/ops/resize/deformable_kernel.h"
#include "runtime/device/transfer.h"

namespace keel {

Attention::Attention(const Options& options)
    : width_(options.get_or<std::int64_t>("embed_dims", 256, {1, 8192})),
      heads_(options.get_or<std::int64_t>("num_heads", 8, {1, 256})) {
  if (width_ % heads_ != 0)
    options.fail("num_heads", fmt::format("must divide embed_dims, which is {}", width_));
  options.supports_only("batch_first", "true");
}

at::Tensor Attention::drop(const at::Tensor& output, double rate,
                           const ForwardContext& context) const {
  return is_training() && rate > 0 ? dropout_in_parallel(output, rate, context.key.fold(path()))
                                   : output;
}

PackedAttention::PackedAttention(std::int64_t width, std::int64_t heads, bool has_bias)
    : heads_(heads),
      weight_(register_parameter("in_proj_weight", at::empty({3 * width, width}))),
      bias_(has_bias ? register_parameter("in_proj_bias", at::empty({3 * width})) : at::Tensor()),
      output_(add<Linear>("out_proj", width, width, has_bias)) {}

void PackedAttention::reset(RandomKey key) { fill_xavier(weight_, key); }

void PackedAttention::initialize(const InitContext& /*context*/) { fill_biases(*this, 0); }

at::Tensor PackedAttention::forward(std::array<at::Tensor, 3> tokens, const at::Tensor& visible,
                                    double dropout, const ForwardContext& context) const {
  const std::vector<at::Tensor> weights = weight_.chunk(3);
  const std::vector<at::Tensor> biases =
      bias_.defined() ? bias_.chunk(3) : std::vector<at::Tensor>(3);
  for (std::size_t i = 0; at::Tensor& part : tokens) {
    part = context.output(*this, linear(part, weights[i], biases[i], context.compute));
    part = part.unflatten(2, {heads_, -1}).transpose(1, 2);
    ++i;
  }
  const at::Tensor mixed =
      attend({tokens[0], tokens[1], tokens[2], {}, visible}, is_training() ? dropout : 0,
             context.key.fold(path()), context.compute);
  return output_->forward(context.output(*this, mixed.transpose(1, 2).flatten(2)), context);
}

MultiheadAttention::MultiheadAttention(const Options& options)
    : Attention(options), attention_(add<PackedAttention>("attn", width(), heads())) {
  constexpr Bounds kRate{0, 0.99};
  // `dropout` is the older way to set both rates.
  const double both = options.get_or("dropout", 0.0, kRate);
  if (options.has("dropout") && options.has("attn_drop"))
    options.fail("attn_drop", "cannot go with dropout");
  weight_dropout_ = options.get_or("attn_drop", both, kRate);
  output_dropout_ = both + (1 - both) * options.get_or("proj_drop", 0.0, kRate);
}

at::Tensor MultiheadAttention::forward(const Queries& queries, const Keys& keys,
                                       const ForwardContext& context) const {
  const at::Tensor mixed = attention_->forward(
      {queries.tokens + queries.positions, keys.tokens + keys.positions, keys.tokens}, keys.visible,
      weight_dropout_, context);
  return drop(mixed, output_dropout_, context);
}

DeformableAttention::DeformableAttention(const Options& options)
    : Attention(options),
      levels_(options.get_or<std::int64_t>("num_levels", 4, {1, kernels::kMaxSampledLevels})),
      points_(options.get_or<std::int64_t>("num_points", 4, {1, 64})),
      dropout_(options.get_or("dropout", 0.1, {0, 0.99})),
      offsets_(add<Linear>("sampling_offsets", width(), heads() * levels_ * points_ * 2)),
      weights_(add<Linear>("attention_weights", width(), heads() * levels_ * points_)),
      values_(add<Linear>("value_proj", width(), width())),
      output_(add<Linear>("output_proj", width(), width())) {
  options.inapplicable({"im2col_step"});
  options.supports_only("value_proj_ratio", "1");
}

void DeformableAttention::initialize(const InitContext& /*context*/) {
  fill_biases(*this, 0);
  for (const auto& layer : {offsets_, weights_}) layer->named_parameters()["weight"].zero_();
  const at::Tensor angles =
      at::arange(heads(), at::kFloat) * (2 * std::numbers::pi / static_cast<double>(heads()));
  const at::Tensor directions = at::stack({angles.cos(), angles.sin()}, 1);
  const at::Tensor steps = (directions / directions.abs().amax(1, true)).view({-1, 1, 1, 2});
  const at::Tensor offsets = steps * at::arange(1, points_ + 1).unsqueeze(1);
  offsets_->named_parameters()["bias"].view({heads(), levels_, points_, 2}).copy_(offsets);
}

at::Tensor DeformableAttention::forward(const Queries& queries, const Keys& keys,
                                        const ForwardContext& context) const {
  const c10::ScalarType dtype = context.compute.weight_dtype();
  const at::Tensor tokens = queries.tokens + queries.positions;
  at::Tensor values = values_->forward(keys.tokens, context);
  if (keys.visible.defined()) values = values * keys.visible.view({values.size(0), -1, 1});
  const at::Tensor weights =
      weights_->forward(tokens, context).unflatten(2, {heads(), -1}).softmax(3, dtype);
  const at::Tensor offsets =
      offsets_->forward(tokens, context).to(dtype).unflatten(2, {heads(), levels_, points_, 2});

  // Around a point the offsets are in pixels. Around a box, the last point starts on its edge.
  const at::Tensor sizes =
      upload(at::tensor(keys.map_sizes).view({-1, 2}).flip(1).to(dtype), tokens.device());
  const auto in_pixels = [&](std::int64_t first) {
    const at::Tensor pixels = queries.references.narrow(3, first, 2) * sizes;
    // With a copy for each point, the sums below run along whole rows.
    return pixels.unsqueeze(3).expand({-1, -1, -1, points_, -1}).contiguous().unsqueeze(2);
  };
  const at::Tensor centres = in_pixels(0) - 0.5;
  const at::Tensor places =
      queries.references.size(3) == 2
          ? offsets + centres
          : at::addcmul(centres, offsets, in_pixels(2), 0.5 / static_cast<double>(points_));
  const at::Tensor mixed = sample_deformably(values.unflatten(2, {heads(), -1}), keys.map_sizes,
                                             places, weights.unflatten(3, {levels_, points_}));
  return drop(output_->forward(context.output(*this, mixed.flatten(2)), context), dropout_,
              context);
}

}  // namespace keel
