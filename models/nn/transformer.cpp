#include "models/nn/transformer.h"

#include <ATen/ATen.h>

#include "models/nn/branches.h"
#include "models/nn/scale.h"
#include "models/ops/attention/attention.h"
#include "models/ops/random/dropout.h"

namespace keel {

namespace {

at::Tensor drop_outputs(const at::Tensor& outputs, const Layer& layer,
                        const TransformerShape& shape, const ForwardContext& context) {
  if (!layer.is_training() || shape.dropout == 0) return outputs;
  return shape.drop(outputs, shape.dropout, context.key.fold(layer.path()));
}

}  // namespace

SelfAttention::SelfAttention(const TransformerShape& shape)
    : shape_(shape),
      qkv_(add<Linear>("qkv", shape.width, 3 * shape.width, shape.has_qkv_bias)),
      projection_(add<Linear>("proj", shape.width, shape.width)) {}

at::Tensor SelfAttention::attend(const at::Tensor& tokens, const at::Tensor& bias,
                                 const ForwardContext& context) const {
  const at::Tensor projections = project(tokens, context);
  const double rate = is_training() ? shape_.attention_dropout : 0;
  const at::Tensor mixed = context.compute.tuned && rate == 0
                               ? self_attention_fused(projections, shape_.heads, bias)
                               : attention_plain(split_heads(projections, shape_.heads, bias), rate,
                                                 context.key.fold(qkv_->path()));
  const at::Tensor output =
      projection_->forward(context.output(*this, mixed.transpose(-3, -2).flatten(-2)), context);
  return drop_outputs(output, *projection_, shape_, context);
}

FeedForward::FeedForward(const TransformerShape& shape) : shape_(shape) {
  if (shape.is_gated) {
    const std::int64_t hidden = (shape.hidden_width * 2 / 3 + 7) / 8 * 8;
    widen_ = add<Linear>("w12", shape.width, 2 * hidden);
    narrow_ = add<Linear>("w3", hidden, shape.width);
    return;
  }
  const auto layers = add<Layer>("layers");
  widen_ = layers->add<Layer>("0")->add<Linear>("0", shape.width, shape.hidden_width);
  narrow_ = layers->add<Linear>("1", shape.hidden_width, shape.width);
}

at::Tensor FeedForward::forward(const at::Tensor& tokens, const ForwardContext& context) const {
  if (!shape_.is_gated && (!is_training() || shape_.dropout == 0))
    return narrow_->forward_after(*widen_, shape_.activation, tokens, context);
  at::Tensor hidden = widen_->forward(tokens.flatten(0, -2), context);
  if (shape_.is_gated) {
    const std::vector<at::Tensor> halves = hidden.chunk(2, 1);
    return narrow_->forward(at::silu(halves[0]) * halves[1], context).view_as(tokens);
  }
  hidden = drop_outputs(activate(hidden, shape_.activation), *widen_, shape_, context);
  return drop_outputs(narrow_->forward(hidden, context), *narrow_, shape_, context).view_as(tokens);
}

TransformerBlock::TransformerBlock(const TransformerShape& shape,
                                   std::unique_ptr<SelfAttention> attention)
    : shape_(shape),
      attention_norm_(add<LayerNorm>("ln1", shape.width, shape.norm_eps)),
      attention_(adopt("attn", std::move(attention))),
      feed_forward_norm_(add<LayerNorm>("ln2", shape.width, shape.norm_eps)),
      feed_forward_(add<FeedForward>("ffn", shape)) {
  if (!shape.layer_scale) return;
  if (shape.scales_belong_to_block) {
    scales_ = {register_parameter("gamma_1", at::empty({shape.width})),
               register_parameter("gamma_2", at::empty({shape.width}))};
  } else {
    scales_ = {
        attention_->add<Scale>("gamma1", "weight", shape.width, *shape.layer_scale)->factor(),
        feed_forward_->add<Scale>("gamma2", "weight", shape.width, *shape.layer_scale)->factor()};
  }
}

void TransformerBlock::reset(RandomKey /*key*/) {
  // Upstream rounds the layer scale's starting value to float32, whatever the model's precision.
  for (const at::Tensor& scale : parameters(/*recurse=*/false)) {
    scale.fill_(static_cast<float>(*shape_.layer_scale));
  }
}

at::Tensor TransformerBlock::forward(at::Tensor tokens, PatchGrid grid,
                                     const ForwardContext& context) const {
  const auto join = [&](const Layer& branch, const at::Tensor& scale, const at::Tensor& output) {
    // Upstream never drops a gated feed-forward layer.
    const double rate =
        shape_.is_gated && &branch == feed_forward_.get() ? 0 : shape_.drop_path_rate;
    tokens = add_branch(tokens, {branch, output, rate, scale}, context);
  };
  join(*attention_, scales_[0],
       attention_->forward(attention_norm_->forward_for_products(tokens, context), grid, context));
  join(*feed_forward_, scales_[1],
       feed_forward_->forward(feed_forward_norm_->forward_for_products(tokens, context), context));
  return context.output(*this, tokens);
}

}  // namespace keel
