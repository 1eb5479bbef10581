#include "models/nn/transformer.h"

#include <ATen/ATen.h>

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

at::Tensor SelfAttention::forward(const at::Tensor& tokens, PatchGrid grid,
                                  const ForwardContext& context) const {
  const std::vector<at::Tensor> parts =
      project(tokens, context).unflatten(2, {3, shape_.heads, -1}).unbind(2);
  const AttentionArguments arguments{parts[0].transpose(1, 2), parts[1].transpose(1, 2),
                                     parts[2].transpose(1, 2), score_bias(grid)};
  const double rate = is_training() ? shape_.attention_dropout : 0;
  const at::Tensor mixed = context.compute.tuned && rate == 0
                               ? attention_fused(arguments)
                               : attention_plain(arguments, rate, context.key.fold(qkv_->path()));
  const at::Tensor output =
      projection_->forward(context.output(*this, mixed.transpose(1, 2).flatten(2)), context);
  return drop_outputs(output, *projection_, shape_, context);
}

FeedForward::FeedForward(const TransformerShape& shape) : shape_(shape) {
  const auto layers = add<Layer>("layers");
  widen_ = layers->add<Layer>("0")->add<Linear>("0", shape.width, shape.hidden_width);
  narrow_ = layers->add<Linear>("1", shape.hidden_width, shape.width);
}

at::Tensor FeedForward::forward(const at::Tensor& tokens, const ForwardContext& context) const {
  // As a matrix the hidden layer is no view, so an activation in place copies nothing in backward.
  const at::Tensor hidden =
      drop_outputs(activate(widen_->forward(tokens.flatten(0, -2), context), shape_.activation),
                   *widen_, shape_, context);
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
  // A branch is dropped through its scale, which is much the smaller tensor.
  const auto join = [&](const Layer& branch, at::Tensor scale, const at::Tensor& output) {
    if (is_training() && shape_.drop_path_rate > 0) {
      if (!scale.defined()) scale = tokens.new_ones({1});
      scale = drop_path(scale.expand({tokens.size(0), 1, -1}), shape_.drop_path_rate,
                        context.key.fold(branch.path()));
    }
    tokens = scale.defined() ? at::addcmul(tokens, output, scale) : tokens + output;
  };
  join(*attention_, scales_[0],
       attention_->forward(attention_norm_->forward(tokens, context), grid, context));
  join(*feed_forward_, scales_[1],
       feed_forward_->forward(feed_forward_norm_->forward(tokens, context), context));
  return context.output(*this, tokens);
}

}  // namespace keel
