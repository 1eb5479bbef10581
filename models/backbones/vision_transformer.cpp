#include "models/backbones/vision_transformer.h"

#include <cmath>
#include <ranges>

#include <ATen/ATen.h>

#include "models/backbones/staged_backbone.h"
#include "models/nn/branches.h"
#include "models/nn/fill.h"
#include "models/ops/random/dropout.h"
#include "runtime/core/timeline.h"
#include "runtime/model/recompute.h"
#include "runtime/model/tracing.h"

namespace keel {

namespace {

struct Architecture {
  std::int64_t width;
  std::int64_t depth;
  std::int64_t heads;
  std::int64_t hidden_width;
};

Architecture read_architecture(const Options& options) {
  if (has_own_architecture(options)) {
    const Options sizes = options.section("arch");
    const Architecture own{sizes.get<std::int64_t>("embed_dims", {1, 16384}),
                           sizes.get<std::int64_t>("num_layers", {1, 256}),
                           sizes.get<std::int64_t>("num_heads", kCount),
                           sizes.get<std::int64_t>("feedforward_channels", {1, 65536})};
    if (own.width % own.heads == 0) return own;
    sizes.fail("num_heads", fmt::format("must divide embed_dims, which is {}", own.width));
  }
  return read_named_architecture<Architecture>(
      options,
      {{"s small", {768, 8, 8, 2304}},
       {"b base deit-b deit-base", {768, 12, 12, 3072}},
       {"l large", {1024, 24, 16, 4096}},
       {"h huge", {1280, 32, 16, 5120}},
       {"eva-g eva-giant", {1408, 40, 16, 6144}},
       {"deit-t deit-tiny", {192, 12, 3, 768}},
       {"deit-s deit-small dinov2-s dinov2-small", {384, 12, 6, 1536}},
       {"dinov2-g dinov2-giant", {1536, 40, 24, 6144}}},
      "base");
}

}  // namespace

VisionTransformer::VisionTransformer(const Options& options, const Context& context,
                                     bool is_distilled)
    : init_(options),
      patch_size_(options.get_or<std::int64_t>("patch_size", 16, {1, 256})),
      output_(options.choice("out_type",
                             {{"cls_token", Output::class_token},
                              {"featmap", Output::map},
                              {"avg_featmap", Output::mean}},
                             Output::class_token)),
      is_bicubic_(options.one_of("interpolate_mode", {"bicubic", "bilinear"}) == "bicubic"),
      dropout_(options.get_or("drop_rate", 0.0, {0, 0.99})) {
  read_backbone_basics(options, context, init_);
  options.supports_only("patch_cfg", "{}");
  const auto sides = options.one_or_many<std::int64_t>("img_size", {224}, {1, 16384});
  if (sides.empty() || sides.size() > 2) options.fail("img_size", "needs one side or two");
  grid_ = {divide_up(sides.front(), patch_size_), divide_up(sides.back(), patch_size_)};

  const auto [width, depth, heads, hidden_width] = read_architecture(options);
  if (is_distilled || options.get_or("with_cls_token", true)) {
    tokens_.push_back(register_parameter("cls_token", at::empty({1, 1, width})));
  } else if (output_ == Output::class_token) {
    options.fail("with_cls_token", "must be true, since out_type is cls_token");
  }
  const std::int64_t length = extra_tokens() + (is_distilled ? 1 : 0) + grid_.rows * grid_.columns;
  positions_ = register_parameter("pos_embed", at::empty({1, length, width}));
  if (is_distilled) tokens_.push_back(register_parameter("dist_token", at::empty({1, 1, width})));
  const bool normalises_first = options.get_or("pre_norm", false);
  embedding_ =
      add<Layer>("patch_embed")
          ->add<Conv2d>("projection",
                        ConvShape{context.in_channels, width, patch_size_, patch_size_, 1, 0},
                        ConvStyle{.bias = !normalises_first});

  const double eps = read_layer_norm(options, 1e-6).eps;
  add_blocks(options, {width, heads, hidden_width, options.get_or("qkv_bias", true), eps}, depth);
  if (normalises_first) first_norm_ = add<LayerNorm>("pre_norm", width, eps);
  if (options.get_or("final_norm", true)) final_norm_ = add<LayerNorm>("ln1", width, eps);
  if (output_ == Output::mean) mean_norm_ = add<LayerNorm>("ln2", width, eps);

  const auto blocks = static_cast<double>(depth);
  out_indices_ = options.one_or_many<std::int64_t>("out_indices", {-1}, {-blocks, blocks - 1});
  if (out_indices_.empty()) options.fail("out_indices", "is empty");
  for (std::int64_t& index : out_indices_) index = (index + depth) % depth;
  frozen_stages_ = std::max(options.get_or<std::int64_t>("frozen_stages", 0, {-1, blocks}), 0L);
  if (frozen_stages_ > 0) freeze_stages();
}

void VisionTransformer::add_blocks(const Options& options, TransformerShape shape,
                                   std::int64_t depth) {
  shape.dropout = dropout_;
  if (const double scale = options.get_or("layer_scale_init_value", 0.0, kNonNegative); scale > 0)
    shape.layer_scale = scale;
  const Options own = options.section("layer_cfgs");
  shape.is_gated = own.one_of("ffn_type", {"origin", "swiglu_fused"}) == "swiglu_fused";
  shape.activation = read_activation(own, Activation::gelu);
  DepthRates rates(options, 0, depth);
  const auto layers = add<Layer>("layers");
  for (std::int64_t i = 0; i < depth; ++i) {
    shape.drop_path_rate = rates.next();
    blocks_.push_back(layers->add<TransformerBlock>(std::to_string(i), shape,
                                                    std::make_unique<SelfAttention>(shape)));
  }
}

void VisionTransformer::freeze_stages() const {
  if (frozen_stages_ == std::ssize(blocks_)) freeze();
  for (const at::Tensor& own : parameters(/*recurse=*/false)) own.set_requires_grad(false);
  embedding_->freeze();
  if (first_norm_) first_norm_->freeze();
  for (const auto& block : std::span(blocks_).first(frozen_stages_)) block->freeze();
}

void VisionTransformer::train(bool on) {
  Backbone::train(on);
  for (const auto& block : std::span(blocks_).first(frozen_stages_)) block->eval();
}

std::vector<std::int64_t> VisionTransformer::out_channels() const {
  std::vector<std::int64_t> channels(out_indices_.size(), positions_.size(2));
  return channels;
}

void VisionTransformer::reset(RandomKey /*key*/) {
  for (const at::Tensor& own : parameters(/*recurse=*/false)) own.zero_();
}

void VisionTransformer::initialize(const InitContext& context) {
  if (!init_.pretrained())
    fill_truncated_normal(positions_, 0, 0.02, -2, 2, context.key.fold("pos_embed"));
  if (extra_tokens() == 2)
    fill_truncated_normal(tokens_.back(), 0, 0.02, -2, 2, context.key.fold("dist_token"));
  init_.apply(*this, context);
  if (init_.pretrained()) return;
  // As in upstream, this initialisation comes after `init_cfg`, and so overrules it.
  const InitConfig xavier =
      InitConfig::from_yaml("{type: Xavier, layer: Linear, distribution: uniform}");
  for (const auto& block : blocks_) xavier.apply(block->feed_forward(), context);
}

std::vector<ResizableWeight> VisionTransformer::resizable_weights() const {
  const auto resize = [this](at::Tensor stored) {
    if (stored.dim() != 3) return stored;
    const std::int64_t side = std::lround(std::sqrt(stored.size(1) - extra_tokens()));
    // A model without a class token can load the position embeddings of a model that has one.
    if (extra_tokens() == 0 && stored.size(1) == side * side + 1) stored = stored.slice(1, 1);
    if (side == 0 || stored.size(1) != extra_tokens() + side * side) return stored;
    return resize_positions(stored.to(at::kFloat), {side, side}, grid_);
  };
  return {{positions_, resize}};
}

at::Tensor VisionTransformer::resize_positions(const at::Tensor& positions, PatchGrid from,
                                               PatchGrid to) const {
  if (from == to) return positions;
  const at::Tensor map = positions.slice(1, extra_tokens())
                             .unflatten(1, {from.rows, from.columns})
                             .permute({0, 3, 1, 2});
  const at::Tensor resized =
      is_bicubic_ ? at::upsample_bicubic2d(map, {to.rows, to.columns}, /*align_corners=*/false)
                  : at::upsample_bilinear2d(map, {to.rows, to.columns}, /*align_corners=*/false);
  return at::cat({positions.slice(1, 0, extra_tokens()), resized.flatten(2).mT()}, 1);
}

Features VisionTransformer::forward(const at::Tensor& images, const ForwardContext& context) const {
  const PatchGrid grid{divide_up(images.size(2), patch_size_),
                       divide_up(images.size(3), patch_size_)};
  const std::int64_t bottom = grid.rows * patch_size_ - images.size(2);
  const std::int64_t right = grid.columns * patch_size_ - images.size(3);
  const at::Tensor padded = bottom + right == 0 && !is_traced()
                                ? images
                                : at::constant_pad_nd(images, {0, right, 0, bottom});
  at::Tensor tokens = embedding_->forward(padded, context)
                          .permute({0, 2, 3, 1})
                          .flatten(1, 2)
                          .to(positions_.dtype());
  for (const at::Tensor& token : tokens_ | std::views::reverse)
    tokens = at::cat({token.expand({images.size(0), 1, -1}), tokens}, 1);
  tokens = tokens + resize_positions(positions_, grid_, grid);
  if (is_training() && frozen_stages_ == 0)
    tokens = dropout(tokens, dropout_, context.key.fold(path()));
  if (first_norm_) tokens = first_norm_->forward(tokens, context);

  Features features;
  for (std::int64_t i = 0; i < std::ssize(blocks_); ++i) {
    tokens = run_block(*blocks_[i], tokens, context, grid);
    if (final_norm_ && i + 1 == std::ssize(blocks_)) tokens = final_norm_->forward(tokens, context);
    if (const auto count = std::ranges::count(out_indices_, i))
      features.insert(features.end(), count, format(tokens, grid, context));
  }
  return features;
}

at::Tensor VisionTransformer::format(const at::Tensor& tokens, PatchGrid grid,
                                     const ForwardContext& context) const {
  if (output_ == Output::class_token)
    return extra_tokens() == 1 ? tokens.select(1, 0) : tokens.slice(1, 0, 2);
  const at::Tensor patches = tokens.slice(1, extra_tokens());
  if (output_ == Output::mean) return mean_norm_->forward(patches.mean(1), context);
  return patches.unflatten(1, {grid.rows, grid.columns}).permute({0, 3, 1, 2});
}

void register_vision_transformers(Registry& registry) {
  add_backbone<VisionTransformer>(registry, "mmpretrain.VisionTransformer", /*is_distilled=*/false);
  add_backbone<VisionTransformer>(registry, "mmpretrain.DistilledVisionTransformer",
                                  /*is_distilled=*/true);
}

}  // namespace keel
