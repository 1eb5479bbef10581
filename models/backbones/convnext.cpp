// Liu et al., 2022, "A ConvNet for the 2020s", and Woo et al., 2023, "ConvNeXt V2: Co-designing and
// Scaling ConvNets with Masked Autoencoders". It matches MMPreTrain's ConvNeXt.
#include <ATen/ATen.h>

#include "models/backbones/backbones.h"
#include "models/backbones/staged_backbone.h"
#include "models/nn/branches.h"
#include "models/nn/conv2d.h"
#include "models/nn/linear.h"

namespace keel {
namespace {

// Version 2's global response normalisation, which makes the channels compete.
class ResponseNorm final : public Layer {
 public:
  explicit ResponseNorm(std::int64_t channels)
      : gamma_(register_parameter("gamma", at::empty({channels}))),
        beta_(register_parameter("beta", at::empty({channels}))) {}

  void reset(RandomKey /*key*/) override {
    gamma_.zero_();
    beta_.zero_();
  }

  at::Tensor forward(const at::Tensor& pixels, const ForwardContext& context) const {
    const at::Tensor norms =
        at::linalg_vector_norm(pixels, 2, {{1, 2}}, true, gamma_.scalar_type());
    const at::Tensor gains = gamma_ * norms / (norms.mean(3, true) + 1e-6) + 1;
    return context.output(*this, at::addcmul(beta_, pixels, gains));
  }

 private:
  at::Tensor gamma_;
  at::Tensor beta_;
};

struct ConvNextStyle {
  NormConfig norm;
  Activation activation;
  double layer_scale;
  bool has_response_norm;
};

class ConvNextBlock final : public MapLayer {
 public:
  ConvNextBlock(std::int64_t channels, const ConvNextStyle& style, double drop_path_rate)
      : style_(style),
        drop_path_rate_(drop_path_rate),
        depthwise_(add<Conv2d>("depthwise_conv",
                               ConvShape{channels, channels, 7, 1, 1, 3, channels},
                               ConvStyle{.bias = true})),
        norm_(adopt("norm", FeatureNorm::make(channels, style.norm))),
        widen_(add<Linear>("pointwise_conv1", channels, 4 * channels)),
        narrow_(add<Linear>("pointwise_conv2", 4 * channels, channels)) {
    if (style.has_response_norm) response_norm_ = add<ResponseNorm>("grn", 4 * channels);
    if (style.layer_scale > 0) scale_ = register_parameter("gamma", at::empty({channels}));
  }

  void reset(RandomKey /*key*/) override {
    if (scale_.defined()) scale_.fill_(static_cast<float>(style_.layer_scale));
  }

  at::Tensor forward(const at::Tensor& maps, const ForwardContext& context) const override {
    at::Tensor x = as_pixels(norm_->forward(depthwise_->forward(maps, context), context, {}));
    if (response_norm_) {
      x = activate(widen_->forward(x, context), style_.activation);
      x = narrow_->forward(response_norm_->forward(x, context), context);
    } else {
      x = narrow_->forward_after(*widen_, style_.activation, x, context);
    }
    const Branch branch{*this, x, drop_path_rate_, scale_};
    return context.output(*this, as_maps(add_branch(as_pixels(maps), branch, context)));
  }

 private:
  ConvNextStyle style_;
  double drop_path_rate_;
  std::shared_ptr<Conv2d> depthwise_;
  std::shared_ptr<FeatureNorm> norm_;
  std::shared_ptr<Linear> widen_;
  std::shared_ptr<Linear> narrow_;
  std::shared_ptr<ResponseNorm> response_norm_;
  at::Tensor scale_;
};

// A strided convolution. Its normalisation comes after it in the stem, and before it elsewhere.
class ConvNextDownsampling final : public MapLayer {
 public:
  ConvNextDownsampling(const ConvShape& shape, const NormConfig& norm, bool is_stem)
      : is_stem_(is_stem),
        conv_(add<Conv2d>(is_stem ? "0" : "1", shape, ConvStyle{.bias = true})),
        norm_(adopt(is_stem ? "1" : "0",
                    FeatureNorm::make(is_stem ? shape.out_channels : shape.in_channels, norm))) {}

  at::Tensor forward(const at::Tensor& maps, const ForwardContext& context) const override {
    return is_stem_ ? norm_->forward(conv_->forward(maps, context), context, {})
                    : conv_->forward(norm_->forward(maps, context, {}), context);
  }

 private:
  bool is_stem_;
  std::shared_ptr<Conv2d> conv_;
  std::shared_ptr<FeatureNorm> norm_;
};

class ConvNext final : public StagedBackbone {
 public:
  ConvNext(const Options& options, const Context& context)
      : StagedBackbone(
            options, context,
            InitConfig(options, "{type: TruncNormal, layer: [Conv2d, Linear], std: 0.02}")),
        pools_(options.get_or("gap_before_final_norm", true)) {
    options.supports_only("linear_pw_conv", "true");
    const auto [depths, channels] = read_architecture(options);
    const ConvNextStyle style{read_layer_norm(options, 1e-6),
                              read_activation(options, Activation::gelu),
                              options.get_or("layer_scale_init_value", 1e-6, kNonNegative),
                              options.get_or("use_grn", false)};
    const auto patch = options.get_or<std::int64_t>("stem_patch_size", 4, {1, 64});
    DepthRates rates(options, 0, c10::sum_integers(depths));
    const auto downsampling = add<MapLayers>("downsample_layers");
    const auto stages = add<Layer>("stages");
    for (std::size_t i = 0; i < depths.size(); ++i) {
      const std::int64_t side = i == 0 ? patch : 2;
      const ConvShape shape{
          i == 0 ? context.in_channels : channels[i - 1], channels[i], side, side, 1, 0};
      chain(downsampling->emplace<ConvNextDownsampling>(shape, style.norm, i == 0));
      const auto blocks = stages->add<MapLayers>(std::to_string(i));
      for (std::int64_t j = 0; j < depths[i]; ++j)
        chain(blocks->emplace<ConvNextBlock>(channels[i], style, rates.next()));
      end_stage(channels[i]);
    }
    choose_outputs(options, {-1});
    normalize_outputs(style.norm);
    freeze_stages(read_frozen(options, 0, stage_count()));
  }

  Features forward(const at::Tensor& images, const ForwardContext& context) const override {
    Features features = StagedBackbone::forward(images, context);
    for (at::Tensor& maps : features) maps = pools_ ? maps.flatten(1) : maps;
    return features;
  }

 private:
  struct Architecture {
    std::vector<std::int64_t> depths;
    std::vector<std::int64_t> channels;
  };

  static Architecture read_architecture(const Options& options) {
    if (has_own_architecture(options)) {
      const Options own = options.section("arch");
      const auto depths = own.get<std::vector<std::int64_t>>("depths", {1, 256});
      if (depths.empty()) own.fail("depths", "is empty");
      return {depths, read_per_stage(own, "channels", {}, depths.size(), {1, 16384})};
    }
    const auto doubling = [](std::int64_t depth, std::int64_t third, std::int64_t width) {
      return Architecture{{depth, depth, third, depth}, {width, 2 * width, 4 * width, 8 * width}};
    };
    return read_named_architecture<Architecture>(options,
                                                 {{"atto", doubling(2, 6, 40)},
                                                  {"femto", doubling(2, 6, 48)},
                                                  {"pico", doubling(2, 6, 64)},
                                                  {"nano", doubling(2, 8, 80)},
                                                  {"tiny", doubling(3, 9, 96)},
                                                  {"small", doubling(3, 27, 96)},
                                                  {"base", doubling(3, 27, 128)},
                                                  {"large", doubling(3, 27, 192)},
                                                  {"xlarge", doubling(3, 27, 256)},
                                                  {"huge", doubling(3, 27, 352)}},
                                                 "tiny");
  }

  at::Tensor output_of(const at::Tensor& maps) const override {
    return pools_ ? maps.mean({2, 3}, /*keepdim=*/true) : maps;
  }

  bool pools_;
};

}  // namespace

void register_convnext(Registry& registry) {
  registry.add<Backbone, ConvNext>("mmpretrain.ConvNeXt");
}

}  // namespace keel
