#include "models/backbones/beit_block.h"

#include "models/ops/attention/attention.h"
#include "models/ops/random/dropout.h"

namespace keel {

BeitAttention::BeitAttention(const BeitShape& shape) : shape_(shape) {
  if (shape.has_bias) {
    query_bias_ = register_parameter("q_bias", at::empty({shape.width}));
    value_bias_ = register_parameter("v_bias", at::empty({shape.width}));
  }
  table_ = register_parameter("relative_position_bias_table",
                              at::empty({shape.window.table_rows(), shape.heads}));
  const std::int64_t tokens = shape.window.rows * shape.window.columns + 1;
  index_ = register_buffer("relative_position_index", at::empty({tokens, tokens}, at::kLong));
  qkv_ = add<Linear>("qkv", shape.width, 3 * shape.width, /*bias=*/false);
  projection_ = add<Linear>("proj", shape.width, shape.width);
}

void BeitAttention::reset(RandomKey /*key*/) {
  for (const at::Tensor& parameter : parameters(/*recurse=*/false)) parameter.zero_();
  index_.copy_(position_index(shape_.window));
}

at::Tensor BeitAttention::forward(const at::Tensor& tokens, PatchGrid grid,
                                  const ForwardContext& context) const {
  const at::Tensor bias = shape_.has_bias
                              ? at::cat({query_bias_, at::zeros_like(value_bias_), value_bias_})
                              : at::Tensor();
  const std::vector<at::Tensor> parts =
      qkv_->forward(tokens, bias, context).unflatten(2, {3, shape_.heads, -1}).unbind(2);
  const AttentionArguments arguments{parts[0].transpose(1, 2), parts[1].transpose(1, 2),
                                     parts[2].transpose(1, 2),
                                     spread_position_bias(table_, shape_.window, grid)};
  const double rate = is_training() ? shape_.attention_dropout : 0;
  const at::Tensor mixed = context.compute.tuned && rate == 0
                               ? attention_fused(arguments)
                               : attention_plain(arguments, rate, context.key.fold(qkv_->path()));
  return projection_->forward(context.output(*this, mixed.transpose(1, 2).flatten(2)), context);
}

BeitBlock::BeitBlock(const BeitShape& shape)
    : shape_(shape),
      attention_scale_(register_parameter("gamma_1", at::empty({shape.width}))),
      feed_forward_scale_(register_parameter("gamma_2", at::empty({shape.width}))),
      attention_norm_(add<LayerNorm>("ln1", shape.width, shape.norm_eps)),
      attention_(add<BeitAttention>("attn", shape)),
      feed_forward_norm_(add<LayerNorm>("ln2", shape.width, shape.norm_eps)),
      feed_forward_(add<Layer>("ffn")) {
  const auto layers = feed_forward_->add<Layer>("layers");
  widen_ = layers->add<Layer>("0")->add<Linear>("0", shape.width, shape.hidden_width);
  narrow_ = layers->add<Linear>("1", shape.hidden_width, shape.width);
}

void BeitBlock::reset(RandomKey /*key*/) {
  // Upstream rounds it to float32, whatever the model's precision.
  for (const at::Tensor& scale : parameters(/*recurse=*/false)) {
    scale.fill_(static_cast<float>(shape_.scale));
  }
}

at::Tensor BeitBlock::forward(at::Tensor tokens, PatchGrid grid,
                              const ForwardContext& context) const {
  // A branch is dropped through its scale, which is much the smaller tensor.
  const auto join = [&](const Layer& branch, at::Tensor scale, const at::Tensor& output) {
    if (is_training() && shape_.drop_path_rate > 0) {
      scale = drop_path(scale.expand({tokens.size(0), 1, -1}), shape_.drop_path_rate,
                        context.key.fold(branch.path()));
    }
    tokens = at::addcmul(tokens, output, scale);
  };
  join(*attention_, attention_scale_,
       attention_->forward(attention_norm_->forward(tokens, context), grid, context));
  const at::Tensor hidden = widen_->forward(feed_forward_norm_->forward(tokens, context), context);
  join(*feed_forward_, feed_forward_scale_, narrow_->forward(at::gelu(hidden), context));
  return context.output(*this, tokens);
}

}  // namespace keel
