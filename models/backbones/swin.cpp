// Liu et al., 2021, "Swin Transformer: Hierarchical Vision Transformer using Shifted Windows". It
// matches the SwinTransformer of MMPreTrain, of MMDetection and of MMSegmentation.
#include <algorithm>

#include <ATen/ATen.h>

#include "models/backbones/backbones.h"
#include "models/backbones/staged_backbone.h"
#include "models/nn/fill.h"
#include "models/nn/patch_embedding.h"
#include "models/nn/window_attention.h"
#include "runtime/model/tracing.h"

namespace keel {
namespace {

struct SwinWindows {
  std::int64_t side;
  WindowAttention::Resizing resizing;
  /// MMPreTrain does not shift the windows of a map that is only one window high or wide.
  bool shifts_small_maps;
};

class SwinBlock final : public MapLayer {
 public:
  SwinBlock(const TransformerShape& shape, const SwinWindows& windows, bool shifts)
      : drop_path_rate_(shape.drop_path_rate),
        windows_(windows),
        shifts_(shifts),
        attention_norm_(add<LayerNorm>("norm1", shape.width, shape.norm_eps)),
        shifting_(add<Layer>("attn")),
        attention_(shifting_->add<WindowAttention>("w_msa", shape, windows.side, windows.resizing)),
        feed_forward_norm_(add<LayerNorm>("norm2", shape.width, shape.norm_eps)),
        feed_forward_(add<FeedForward>("ffn", shape)) {}

  const at::Tensor& bias_table() const { return attention_->table(); }

  at::Tensor forward(const at::Tensor& maps, const ForwardContext& context) const override {
    at::Tensor x = as_pixels(maps);
    const bool is_small = std::min(x.size(1), x.size(2)) <= windows_.side;
    if (!windows_.shifts_small_maps) note_choice_by_size();
    const bool shifts = shifts_ && (windows_.shifts_small_maps || !is_small);
    const at::Tensor mixed = attention_->forward(attention_norm_->forward_for_products(x, context),
                                                 shifts ? windows_.side / 2 : 0, context);
    x = add_branch(x, {*shifting_, mixed, drop_path_rate_}, context);
    const at::Tensor fed =
        feed_forward_->forward(feed_forward_norm_->forward_for_products(x, context), context);
    x = add_branch(x, {*feed_forward_, fed, drop_path_rate_}, context);
    return context.output(*this, as_maps(x));
  }

 private:
  double drop_path_rate_;
  SwinWindows windows_;
  bool shifts_;
  std::shared_ptr<LayerNorm> attention_norm_;
  std::shared_ptr<Layer> shifting_;
  std::shared_ptr<WindowAttention> attention_;
  std::shared_ptr<LayerNorm> feed_forward_norm_;
  std::shared_ptr<FeedForward> feed_forward_;
};

// Makes one pixel of each four, with twice their channels.
class PatchMerging final : public MapLayer {
 public:
  PatchMerging(std::int64_t channels, std::optional<double> norm_eps)
      : reduction_(add<Linear>("reduction", 4 * channels, 2 * channels, /*bias=*/false)),
        norm_(norm_eps ? add<LayerNorm>("norm", 4 * channels, *norm_eps) : nullptr) {}

  // As in upstream, the four values of a channel are neighbours.
  at::Tensor forward(const at::Tensor& maps, const ForwardContext& context) const override {
    const at::Tensor merged = pad_to_multiple(as_pixels(maps), 2)
                                  .unflatten(2, {-1, 2})
                                  .unflatten(1, {-1, 2})
                                  .permute({0, 1, 3, 5, 2, 4})
                                  .flatten(3);
    return as_maps(
        reduction_->forward(norm_ ? norm_->forward_for_products(merged, context) : merged, context)
            .to(maps.dtype()));
  }

 private:
  std::shared_ptr<Linear> reduction_;
  std::shared_ptr<LayerNorm> norm_;
};

struct SwinArchitecture {
  std::int64_t width = 96;
  std::vector<std::int64_t> depths{2, 2, 6, 2};
  std::vector<std::int64_t> heads{3, 6, 12, 24};

  static SwinArchitecture read_sizes(const Options& options) {
    SwinArchitecture own;
    own.width = options.get_or("embed_dims", own.width, {1, 2048});
    own.depths = options.get_or("depths", own.depths, {1, 256});
    if (own.depths.empty() || own.depths.size() > 6) options.fail("depths", "needs 1 to 6 stages");
    own.heads = read_per_stage(options, "num_heads", own.heads, own.depths.size(), kCount);
    for (std::int64_t width = own.width; const std::int64_t heads : own.heads) {
      if (std::exchange(width, 2 * width) % heads != 0)
        options.fail("num_heads", "must each divide their stage's channels");
    }
    return own;
  }

  static SwinArchitecture read_classifiers(const Options& options) {
    if (has_own_architecture(options)) return read_sizes(options.section("arch"));
    const std::vector<std::int64_t> deep{2, 2, 18, 2};
    return read_named_architecture<SwinArchitecture>(options,
                                                     {{"t tiny", {}},
                                                      {"s small", {96, deep}},
                                                      {"b base", {128, deep, {4, 8, 16, 32}}},
                                                      {"l large", {192, deep, {6, 12, 24, 48}}}},
                                                     "tiny");
  }
};

class Swin final : public StagedBackbone {
 public:
  Swin(const Options& options, const Context& context, Toolbox toolbox)
      : StagedBackbone(options, context,
                       toolbox == Toolbox::mmpretrain
                           ? InitConfig(options)
                           : InitConfig::unless_given(
                                 options, "{type: TruncNormal, layer: Linear, std: 0.02}")),
        is_classifiers_(toolbox == Toolbox::mmpretrain) {
    const SwinArchitecture architecture = is_classifiers_
                                              ? SwinArchitecture::read_classifiers(options)
                                              : SwinArchitecture::read_sizes(options);
    const NormConfig norm = read_layer_norm(options, 1e-5);
    const auto patch = options.get_or<std::int64_t>("patch_size", 4, {1, 64});
    const auto patch_eps =
        options.get_or("patch_norm", true) ? std::optional(norm.eps) : std::nullopt;
    refuse_variants(options, patch, architecture.depths.size());
    const auto embedding = chain(add<PatchEmbedding>(
        "patch_embed", ConvShape{context.in_channels, architecture.width, patch, patch, 1, 0},
        patch_eps));
    const std::vector<Layer*> stages = add_stages(options, architecture, norm.eps, patch_eps);
    choose_outputs(options, is_classifiers_ ? std::vector<std::int64_t>{-1}
                                            : std::vector<std::int64_t>{0, 1, 2, 3});
    normalize_outputs(norm);

    // MMPreTrain's 0 freezes the first stage too.
    const std::int64_t extra = is_classifiers_ ? 1 : 0;
    if (const auto frozen = read_frozen(options, -1, stage_count() - extra); frozen >= 0) {
      freeze_layer(*embedding);
      for (Layer* stage : std::span(stages).first(frozen + extra)) freeze_layer(*stage);
      freeze_output_norms(frozen + extra);
    }
    if (!is_classifiers_) adapt_weights(options.get_or("convert_weights", false));
  }

  // Outside MMPreTrain, the tables start at zero.
  void initialize(const InitContext& context) override {
    for (const auto& block : blocks_) {
      if (is_classifiers_)
        fill_truncated_normal(block->bias_table(), 0, 0.02, -2, 2, context.key.fold(block->path()));
    }
    StagedBackbone::initialize(context);
  }

 private:
  static void refuse_variants(const Options& options, std::int64_t patch, std::size_t stages) {
    std::vector<std::int64_t> strides(stages, 2);
    strides.front() = patch;
    options.supports_only("strides", fmt::format("{}", strides));
    options.supports_only("use_abs_pos_embed", "false");
    options.supports_only("out_after_downsample", "false");
    options.supports_only("qk_scale", "null");
    options.supports_only("drop_rate", "0");
    options.supports_only("patch_cfg", "{}");
    options.inapplicable({"img_size", "pretrain_img_size", "interpolate_mode"});
  }

  SwinWindows read_windows(const Options& options) const {
    constexpr Bounds kSide{1, 64};
    const auto side = options.get_or<std::int64_t>("window_size", 7, kSide);
    if (!is_classifiers_) return {side, WindowAttention::Resizing::bicubic, true};
    return {options.section("stage_cfgs").section("block_cfgs").get_or("window_size", side, kSide),
            WindowAttention::Resizing::splines, options.get_or("pad_small_map", false)};
  }

  // A stage's output is taken before its patches are merged.
  std::vector<Layer*> add_stages(const Options& options, const SwinArchitecture& architecture,
                                 double eps, std::optional<double> patch_eps) {
    const SwinWindows windows = read_windows(options);
    const double widening = options.get_or("mlp_ratio", 4.0, {0.25, 16});
    DepthRates rates(options, 0.1, c10::sum_integers(architecture.depths));
    TransformerShape shape{architecture.width, 0, 0, options.get_or("qkv_bias", true), eps};
    shape.attention_dropout = options.get_or("attn_drop_rate", 0.0, kDropRate);
    shape.activation = read_activation(options, Activation::gelu);
    const auto list = add<Layer>("stages");
    std::vector<Layer*> stages;
    for (std::size_t i = 0; i < architecture.depths.size(); ++i, shape.width *= 2) {
      shape.heads = architecture.heads[i];
      shape.hidden_width = static_cast<std::int64_t>(widening * static_cast<double>(shape.width));
      Layer& stage = *stages.emplace_back(list->add<Layer>(std::to_string(i)).get());
      const auto blocks = stage.add<MapLayers>("blocks");
      for (std::int64_t j = 0; j < architecture.depths[i]; ++j) {
        shape.drop_path_rate = rates.next();
        blocks_.push_back(chain(blocks->emplace<SwinBlock>(shape, windows, j % 2 == 1)));
      }
      end_stage(shape.width);
      if (i + 1 < architecture.depths.size())
        chain(stage.add<PatchMerging>("downsample", shape.width, patch_eps));
    }
    return stages;
  }

  // These toolboxes take a whole model's file without a `prefix`. From the authors' files, which
  // `convert_weights` announces, they leave out the classifier's last normalisation.
  void adapt_weights(bool is_authors) {
    init().adapt_pretrained([is_authors](const TensorMap& file) {
      constexpr std::string_view kOwn = "backbone.";
      TensorMap result;
      for (const auto& [name, tensor] : file) {
        const std::string own = name.starts_with(kOwn) ? name.substr(kOwn.size()) : name;
        if (!is_authors || !own.starts_with("norm")) result[own] = tensor;
      }
      return result;
    });
  }

  bool is_classifiers_;
  std::vector<std::shared_ptr<SwinBlock>> blocks_;
};

}  // namespace

void register_swin(Registry& registry) { add_to_toolboxes<Swin>(registry, "SwinTransformer"); }

}  // namespace keel
