// The backbone of Xie et al., 2021, "SegFormer: Simple and Efficient Design for Semantic
// Segmentation with Transformers". It matches MMSegmentation's MixVisionTransformer.
#include <cmath>

#include <ATen/ATen.h>

#include "models/backbones/backbones.h"
#include "models/backbones/staged_backbone.h"
#include "models/nn/fill.h"
#include "models/nn/multihead_attention.h"
#include "models/nn/patch_embedding.h"
#include "models/nn/transformer.h"

namespace keel {
namespace {

// Every pixel attends to a map that is `reduction` times smaller along each side.
class ReducedAttention final : public Layer {
 public:
  ReducedAttention(const TransformerShape& shape, std::int64_t reduction)
      : shape_(shape),
        attention_(add<PackedAttention>("attn", shape.width, shape.heads, shape.has_qkv_bias)) {
    if (reduction == 1) return;
    reduction_ = add<Conv2d>("sr", ConvShape{shape.width, shape.width, reduction, reduction, 1, 0},
                             ConvStyle{.bias = true});
    norm_ = add<LayerNorm>("norm", shape.width, shape.norm_eps);
  }

  at::Tensor forward(const at::Tensor& pixels, const ForwardContext& context) const {
    const at::Tensor queries = pixels.flatten(1, 2);
    const at::Tensor keys =
        reduction_
            ? norm_->forward(as_tokens(reduction_->forward(as_maps(pixels), context)), context)
            : queries;
    const at::Tensor mixed =
        attention_->forward({queries, keys, keys}, {}, shape_.attention_dropout, context);
    return drop_in(*attention_->output(), mixed, shape_.dropout, context).view_as(pixels);
  }

 private:
  TransformerShape shape_;
  std::shared_ptr<PackedAttention> attention_;
  std::shared_ptr<Conv2d> reduction_;
  std::shared_ptr<LayerNorm> norm_;
};

// A feed-forward layer whose depthwise convolution tells the network where each pixel is.
class MixFeedForward final : public Layer {
 public:
  explicit MixFeedForward(const TransformerShape& shape) : dropout_(shape.dropout) {
    const std::int64_t hidden = shape.hidden_width;
    const auto layers = add<Layer>("layers");
    widen_ = layers->add<Conv2d>("0", ConvShape{shape.width, hidden, 1}, ConvStyle{.bias = true});
    mix_ = layers->add<Conv2d>("1", ConvShape{hidden, hidden, 3, 1, 1, 1, hidden},
                               ConvStyle{.bias = true, .activation = shape.activation});
    narrow_ = layers->add<Conv2d>("4", ConvShape{hidden, shape.width, 1}, ConvStyle{.bias = true});
  }

  at::Tensor forward(const at::Tensor& pixels, const ForwardContext& context) const {
    at::Tensor x = mix_->forward(widen_->forward(as_maps(pixels), context), context);
    x = narrow_->forward(drop_in(*mix_, x, dropout_, context), context);
    return as_pixels(drop_in(*narrow_, x, dropout_, context));
  }

 private:
  double dropout_;
  std::shared_ptr<Conv2d> widen_;
  std::shared_ptr<Conv2d> mix_;
  std::shared_ptr<Conv2d> narrow_;
};

class MixBlock final : public MapLayer {
 public:
  MixBlock(const TransformerShape& shape, std::int64_t reduction)
      : drop_path_rate_(shape.drop_path_rate),
        attention_norm_(add<LayerNorm>("norm1", shape.width, shape.norm_eps)),
        attention_(add<ReducedAttention>("attn", shape, reduction)),
        feed_forward_norm_(add<LayerNorm>("norm2", shape.width, shape.norm_eps)),
        feed_forward_(add<MixFeedForward>("ffn", shape)) {}

  at::Tensor forward(const at::Tensor& maps, const ForwardContext& context) const override {
    at::Tensor x = as_pixels(maps);
    const at::Tensor mixed =
        attention_->forward(attention_norm_->forward_for_products(x, context), context);
    x = add_branch(x, {*attention_, mixed, drop_path_rate_}, context);
    const at::Tensor fed =
        feed_forward_->forward(feed_forward_norm_->forward_for_products(x, context), context);
    x = add_branch(x, {*feed_forward_, fed, drop_path_rate_}, context);
    return context.output(*this, as_maps(x));
  }

 private:
  double drop_path_rate_;
  std::shared_ptr<LayerNorm> attention_norm_;
  std::shared_ptr<ReducedAttention> attention_;
  std::shared_ptr<LayerNorm> feed_forward_norm_;
  std::shared_ptr<MixFeedForward> feed_forward_;
};

class MixStage final : public MapLayer {
 public:
  MixStage(const ConvShape& patches, double norm_eps)
      : embedding_(add<PatchEmbedding>("0", patches, norm_eps)),
        blocks_(add<MapLayers>("1")),
        norm_(add<LayerNorm>("2", patches.out_channels, norm_eps)) {}

  MapLayers& blocks() { return *blocks_; }

  at::Tensor forward(const at::Tensor& maps, const ForwardContext& context) const override {
    at::Tensor x = embedding_->forward(maps, context);
    for (const auto& block : blocks_->steps()) x = block->forward(x, context);
    return norm_->forward(x, context, {});
  }

 private:
  std::shared_ptr<PatchEmbedding> embedding_;
  std::shared_ptr<MapLayers> blocks_;
  std::shared_ptr<LayerNorm> norm_;
};

class MixTransformer final : public StagedBackbone {
 public:
  MixTransformer(const Options& options, const Context& context)
      : StagedBackbone(
            options, context,
            InitConfig::unless_given(options, "{type: TruncNormal, layer: Linear, std: 0.02}")),
        has_own_init_(options.has("init_cfg")) {
    const auto count = options.get_or<std::int64_t>("num_stages", 4, {1, 4});
    const auto depths = read_per_stage(options, "num_layers", {3, 4, 6, 3}, count, {1, 256});
    const auto heads = read_per_stage(options, "num_heads", {1, 2, 4, 8}, count, {1, 64});
    const auto patches = read_per_stage(options, "patch_sizes", {7, 3, 3, 3}, count, {1, 64});
    const auto strides = read_per_stage(options, "strides", {4, 2, 2, 2}, count, {1, 64});
    const auto reductions = read_per_stage(options, "sr_ratios", {8, 4, 2, 1}, count, {1, 64});
    const auto head_width = options.get_or<std::int64_t>("embed_dims", 64, {1, 1024});
    const auto widening = options.get_or<std::int64_t>("mlp_ratio", 4, {1, 16});

    TransformerShape shape{context.in_channels, 0, 0, options.get_or("qkv_bias", true),
                           read_layer_norm(options, 1e-6).eps};
    shape.attention_dropout = options.get_or("attn_drop_rate", 0.0, kDropRate);
    shape.dropout = options.get_or("drop_rate", 0.0, kDropRate);
    shape.activation = read_activation(options, Activation::gelu);
    DepthRates rates(options, 0, c10::sum_integers(depths));
    const auto stages = add<MapLayers>("layers");
    for (std::int64_t i = 0; i < count; ++i) {
      if (patches[i] <= strides[i]) options.fail("patch_sizes", "must be larger than the strides");
      const std::int64_t in = std::exchange(shape.width, head_width * heads[i]);
      shape.heads = heads[i];
      shape.hidden_width = widening * shape.width;
      const auto stage = chain(stages->emplace<MixStage>(
          ConvShape{in, shape.width, patches[i], strides[i]}, shape.norm_eps));
      for (std::int64_t j = 0; j < depths[i]; ++j) {
        shape.drop_path_rate = rates.next();
        stage->blocks().emplace<MixBlock>(shape, reductions[i]);
      }
      end_stage(shape.width);
    }
    choose_outputs(options, {0, 1, 2, 3});
  }

  // Kaiming's initialisation, in which each group of a convolution counts on its own.
  void initialize(const InitContext& context) override {
    for (const Layer* layer : descendants()) {
      if (has_own_init_ || !dynamic_cast<const Conv2d*>(layer)) continue;
      const TensorMap own = layer->weights();
      const at::Tensor& weight = own.at("weight");
      const bool is_depthwise = layer->path().ends_with("ffn.layers.1");
      fill_normal(weight, 0, std::sqrt(2 / (is_depthwise ? fan_in(weight) : fan_out(weight))),
                  context.key.fold(layer->path()));
      own.at("bias").zero_();
    }
    StagedBackbone::initialize(context);
  }

 private:
  bool has_own_init_;
};

}  // namespace

void register_mix_transformer(Registry& registry) {
  registry.add<Backbone, MixTransformer>("mmseg.MixVisionTransformer");
}

}  // namespace keel
