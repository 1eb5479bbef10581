// Yu et al., 2022, "MetaFormer Is Actually What You Need for Vision", and Wang et al., 2023,
// "RIFormer: Keep Your Vision Backbone Effective But Removing Token Mixer". They match MMPreTrain's
// PoolFormer and RIFormer, which differ in how a block mixes its pixels.
#include <array>

#include <ATen/ATen.h>

#include "models/backbones/backbones.h"
#include "models/backbones/staged_backbone.h"
#include "models/nn/branches.h"
#include "models/nn/conv2d.h"

namespace keel {
namespace {

struct MetaFormerStyle {
  /// RIFormer's mixer only scales and shifts each channel, and may be folded into its norm.
  enum class Mixer : std::uint8_t { pooling, affine, folded };

  Mixer mixer;
  std::int64_t pool_size;
  NormConfig norm;
  Activation activation;
  double dropout;
  double layer_scale;
};

class MetaFormerBlock final : public MapLayer {
 public:
  MetaFormerBlock(std::int64_t channels, const MetaFormerStyle& style, double drop_path_rate)
      : style_(style),
        drop_path_rate_(drop_path_rate),
        scales_{register_parameter("layer_scale_1", at::empty({channels})),
                register_parameter("layer_scale_2", at::empty({channels}))},
        mixer_norm_(adopt(style.mixer == MetaFormerStyle::Mixer::folded ? "norm_reparam" : "norm1",
                          FeatureNorm::make(channels, style.norm))) {
    if (style.mixer == MetaFormerStyle::Mixer::affine) {
      affine_ = add<Layer>("token_mixer")
                    ->add<Conv2d>("affine", ConvShape{channels, channels, 1, 1, 1, 0, channels},
                                  ConvStyle{.bias = true});
    }
    feed_forward_norm_ = adopt("norm2", FeatureNorm::make(channels, style.norm));
    const auto layers = add<Layer>("mlp");
    widen_ = layers->add<Conv2d>("fc1", ConvShape{channels, 4 * channels, 1},
                                 ConvStyle{.bias = true, .activation = style.activation});
    narrow_ =
        layers->add<Conv2d>("fc2", ConvShape{4 * channels, channels, 1}, ConvStyle{.bias = true});
  }

  void reset(RandomKey /*key*/) override {
    for (const at::Tensor& scale : scales_) scale.fill_(static_cast<float>(style_.layer_scale));
  }

  at::Tensor forward(const at::Tensor& maps, const ForwardContext& context) const override {
    const auto join = [&](const at::Tensor& input, const Layer& layer, const at::Tensor& output,
                          const at::Tensor& scale) {
      return add_branch(input, {layer, output, drop_path_rate_, scale.view({-1, 1, 1})}, context);
    };
    const at::Tensor x =
        join(maps, *mixer_norm_, mix(mixer_norm_->forward(maps, context, {}), context), scales_[0]);
    at::Tensor fed = widen_->forward(feed_forward_norm_->forward(x, context, {}), context);
    fed = narrow_->forward(drop_in(*widen_, fed, style_.dropout, context), context);
    fed = drop_in(*narrow_, fed, style_.dropout, context);
    return context.output(*this, join(x, *feed_forward_norm_, fed, scales_[1]));
  }

 private:
  at::Tensor mix(const at::Tensor& maps, const ForwardContext& context) const {
    if (style_.mixer == MetaFormerStyle::Mixer::folded) return maps;
    if (affine_) return affine_->forward(maps, context) - maps;
    return at::avg_pool2d(maps, style_.pool_size, 1, style_.pool_size / 2, /*ceil_mode=*/false,
                          /*count_include_pad=*/false) -
           maps;
  }

  MetaFormerStyle style_;
  double drop_path_rate_;
  std::array<at::Tensor, 2> scales_;
  std::shared_ptr<FeatureNorm> mixer_norm_;
  std::shared_ptr<Conv2d> affine_;
  std::shared_ptr<FeatureNorm> feed_forward_norm_;
  std::shared_ptr<Conv2d> widen_;
  std::shared_ptr<Conv2d> narrow_;
};

// Upstream counts the convolutions between the groups of blocks as stages too.
class MetaFormer final : public StagedBackbone {
 public:
  MetaFormer(const Options& options, const Context& context, bool pools)
      : StagedBackbone(options, context, InitConfig(options)) {
    const auto [depths, channels, layer_scale] = read_architecture(options);
    const MetaFormerStyle style{read_mixer(options, pools),
                                pools ? options.get_or<std::int64_t>("pool_size", 3, {1, 31}) : 1,
                                options.has("norm_cfg")
                                    ? NormConfig::read(options.section("norm_cfg"))
                                    : NormConfig{.kind = NormConfig::Kind::group},
                                read_activation(options, Activation::gelu),
                                options.get_or("drop_rate", 0.0, kDropRate),
                                layer_scale};
    if (style.pool_size % 2 == 0) options.fail("pool_size", "must be odd");
    const auto embedding = [&](const std::string& place, std::int64_t in, std::int64_t out,
                               std::int64_t patch, std::int64_t stride) {
      const ConvShape shape{in,
                            out,
                            options.get_or(place + "_patch_size", patch, {1, 64}),
                            options.get_or(place + "_stride", stride, {1, 64}),
                            1,
                            options.get_or(place + "_pad", stride / 2, {0, 64})};
      const auto layer = std::make_shared<Sequential>();
      layer->append(std::make_shared<Conv2d>(shape, ConvStyle{.bias = true}), "proj");
      return chain(layer);
    };
    const auto stem =
        register_module("patch_embed", embedding("in", context.in_channels, channels[0], 7, 4));
    DepthRates rates(options, 0, c10::sum_integers(depths));
    const auto network = add<MapLayers>("network");
    for (std::size_t i = 0; i < depths.size(); ++i) {
      if (i > 0 && channels[i] != channels[i - 1]) {
        network->append(embedding("down", channels[i - 1], channels[i], 3, 2));
        end_stage(channels[i]);
      }
      const auto blocks = network->emplace<Sequential>();
      for (std::int64_t j = 0; j < depths[i]; ++j)
        chain(blocks->emplace<MetaFormerBlock>(channels[i], style, rates.next()));
      end_stage(channels[i]);
    }
    choose_outputs(options, {-1});
    normalize_outputs(style.norm);

    // PoolFormer's stem is frozen by default, and RIFormer's 0 freezes the first stage too.
    const std::int64_t extra = pools ? 0 : 1;
    const std::int64_t frozen = read_frozen(options, -extra, stage_count() - extra);
    if (frozen < 0) return;
    freeze_layer(*stem);
    freeze_stages(frozen + extra);
    freeze_output_norms(frozen + extra);
  }

 private:
  struct Architecture {
    std::vector<std::int64_t> depths;
    std::vector<std::int64_t> channels;
    double layer_scale;
  };

  static MetaFormerStyle::Mixer read_mixer(const Options& options, bool pools) {
    using Mixer = MetaFormerStyle::Mixer;
    if (pools) return Mixer::pooling;
    return options.get_or("deploy", false) ? Mixer::folded : Mixer::affine;
  }

  static Architecture read_architecture(const Options& options) {
    if (has_own_architecture(options)) {
      const Options own = options.section("arch");
      const auto depths = own.get<std::vector<std::int64_t>>("layers", {1, 256});
      if (depths.empty()) own.fail("layers", "is empty");
      own.supports_only("mlp_ratios", "[4, 4, 4, 4]");
      return {depths, read_per_stage(own, "embed_dims", {}, depths.size(), {1, 8192}),
              own.get_or("layer_scale_init_value", 1e-5, kNonNegative)};
    }
    const std::vector<std::int64_t> small{64, 128, 320, 512};
    const std::vector<std::int64_t> medium{96, 192, 384, 768};
    return read_named_architecture<Architecture>(options,
                                                 {{"s12", {{2, 2, 6, 2}, small, 1e-5}},
                                                  {"s24", {{4, 4, 12, 4}, small, 1e-5}},
                                                  {"s36", {{6, 6, 18, 6}, small, 1e-6}},
                                                  {"m36", {{6, 6, 18, 6}, medium, 1e-6}},
                                                  {"m48", {{8, 8, 24, 8}, medium, 1e-6}}},
                                                 "s12");
  }
};

}  // namespace

void register_poolformers(Registry& registry) {
  add_backbone<MetaFormer>(registry, "mmpretrain.PoolFormer", /*pools=*/true);
  add_backbone<MetaFormer>(registry, "mmpretrain.RIFormer", /*pools=*/false);
}

}  // namespace keel
