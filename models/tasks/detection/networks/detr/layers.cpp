#include "models/tasks/detection/networks/detr/layers.h"

#include <ATen/ATen.h>

#include "models/nn/fill.h"
#include "runtime/model/recompute.h"

namespace keel::detection {
namespace {

void require_width(const Options& section, std::int64_t width) {
  if (section.get_or<std::int64_t>("embed_dims", 256) == width) return;
  section.fail("embed_dims", fmt::format("must be {}, the channels of the neck's maps", width));
}

std::unique_ptr<Attention> make_attention(const Options& options, AttentionKind kind,
                                          std::int64_t levels) {
  if (kind == AttentionKind::dense) return std::make_unique<MultiheadAttention>(options);
  auto attention = std::make_unique<DeformableAttention>(options);
  if (attention->levels() != levels)
    options.fail("num_levels", fmt::format("must be {}, the number of the neck's maps", levels));
  return attention;
}

}  // namespace

DetrLayer::DetrLayer(const Options& options, const std::vector<AttentionKind>& kinds,
                     std::int64_t width, std::int64_t levels) {
  for (const AttentionKind kind : kinds) {
    const std::string name = attentions_.empty() ? "self_attn" : "cross_attn";
    const Options section = options.section(name + "_cfg");
    require_width(section, width);
    attentions_.push_back(adopt(name, make_attention(section, kind, levels)));
  }
  const Options ffn = options.section("ffn_cfg");
  require_width(ffn, width);
  ffn.supports_only("num_fcs", "2");
  feed_forward_ = add<FeedForward>(
      "ffn", TransformerShape{
                 .width = width,
                 .heads = 0,
                 .hidden_width = ffn.get_or<std::int64_t>("feedforward_channels", 1024, {1, 65536}),
                 .dropout = ffn.get_or("ffn_drop", 0.0, {0, 0.99}),
                 .activation = read_activation(ffn, Activation::relu),
                 .drop = dropout_in_parallel});
  const Options norm = options.section("norm_cfg");
  norm.one_of("type", {"LN"});
  const auto norms = add<Layer>("norms");
  while (norms_.size() <= kinds.size()) {
    norms_.push_back(norms->add<LayerNorm>(std::to_string(norms_.size()), width,
                                           norm.get_or("eps", 1e-5, kPositive)));
  }
}

at::Tensor DetrLayer::forward(const Queries& queries, const Keys& among, const Keys& memory,
                              const ForwardContext& context) const {
  Queries now = queries;
  const Keys own{queries.tokens, queries.positions, among.visible, among.map_sizes};
  for (std::size_t i = 0; i < attentions_.size(); ++i) {
    now.tokens = norms_[i]->forward(
        now.tokens + attentions_[i]->forward(now, i == 0 ? own : memory, context), context);
  }
  return norms_.back()->forward(now.tokens + feed_forward_->forward(now.tokens, context), context);
}

DetrStack::DetrStack(const Options& options, const std::vector<AttentionKind>& kinds,
                     std::int64_t width, std::int64_t levels) {
  options.supports_only("init_cfg", "null");
  const auto depth = options.get_or<std::int64_t>("num_layers", 6, {1, 64});
  if (kinds.size() == 1) {
    recomputed_ = options.get_or<std::int64_t>("num_cp", -1, {-1, static_cast<double>(depth)});
  } else {
    options.supports_only("return_intermediate", "true");
  }
  const auto layers = add<Layer>("layers");
  for (std::int64_t i = 0; i < depth; ++i) {
    layers_.push_back(layers->add<DetrLayer>(std::to_string(i), options.section("layer_cfg"), kinds,
                                             width, levels));
  }
}

void DetrStack::initialize(const InitContext& context) {
  for (const auto& weight : named_parameters()) {
    if (weight.value().dim() > 1)
      fill_xavier(weight.value(), context.key.fold(path()).fold(weight.key()));
  }
  Layer::initialize(context);
}

at::Tensor DetrStack::run_layer(std::size_t number, const Queries& queries, const Keys& among,
                                const Keys& memory, const ForwardContext& context) const {
  std::vector<at::Tensor> inputs{queries.tokens, queries.positions};
  if (memory.tokens.defined()) inputs.push_back(memory.tokens);
  const DetrLayer& layer = *layers_[number];
  const Segment segment = [&layer, references = queries.references, among, memory](
                              at::TensorList given, const ForwardContext& inner) {
    Keys image = memory;
    if (given.size() > 2) image.tokens = given[2];
    return layer.forward({given[0], given[1], references}, among, image, inner);
  };
  return run_segment(layer, std::move(inputs),
                     context.recomputing_if(std::cmp_less(number, recomputed_)), segment);
}

Keys DetrStack::encode(Keys image, const at::Tensor& references,
                       const ForwardContext& context) const {
  const Keys among{{}, {}, image.visible, image.map_sizes};
  for (std::size_t i = 0; i < depth(); ++i) {
    image.tokens = run_layer(i, {image.tokens, image.positions, references}, among, {}, context);
  }
  return image;
}

at::Tensor Perceptron::forward(const at::Tensor& tokens, const ForwardContext& context) const {
  at::Tensor x = layers_.front()->forward(tokens, context);
  for (std::size_t i = 1; i < layers_.size(); ++i) x = layers_[i]->forward(x.relu(), context);
  return x.to(context.compute.weight_dtype());
}

}  // namespace keel::detection
