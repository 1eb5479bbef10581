// Ding et al., 2021, "RepVGG: Making VGG-style ConvNets Great Again". It matches MMPreTrain's
// RepVGG.
#include <algorithm>

#include "models/backbones/backbones.h"
#include "models/backbones/staged_backbone.h"
#include "models/nn/conv_norm.h"
#include "models/nn/squeeze_excite.h"

namespace keel {
namespace {

struct RepVggStyle {
  NormConfig norm;
  Activation activation;
  bool excites;
  /// The branches have been folded into one convolution.
  bool is_folded;
};

// The sum of a 3x3 convolution, a 1x1 one and the input, each normalised.
class RepVggBlock final : public MapLayer {
 public:
  RepVggBlock(ConvShape shape, const RepVggStyle& style) : activation_(style.activation) {
    if (style.is_folded) {
      folded_ = add<Conv2d>("branch_reparam", shape, ConvStyle{.bias = true});
    } else {
      if (shape.in_channels == shape.out_channels && shape.stride == 1)
        input_norm_ = adopt("branch_norm", FeatureNorm::make(shape.in_channels, style.norm));
      wide_.emplace(*add<Layer>("branch_3x3"), "conv", "norm", shape, style.norm);
      shape.kernel_size = 1;
      narrow_.emplace(*add<Layer>("branch_1x1"), "conv", "norm", shape, style.norm);
    }
    if (!style.excites) return;
    excitation_ = add<SqueezeExcite>("se_layer", shape.out_channels,
                                     SqueezeExcite::Shape{std::max(shape.out_channels / 16, 1L)});
  }

  at::Tensor forward(const at::Tensor& maps, const ForwardContext& context) const override {
    const Activation last = excitation_ ? Activation::none : activation_;
    at::Tensor sum;
    if (folded_) {
      sum = activate(folded_->forward(maps, context), last);
    } else {
      if (input_norm_) sum = input_norm_->forward(maps, context, {});
      sum = wide_->forward(maps, context, {narrow_->forward(maps, context, {sum}), last});
    }
    return excitation_ ? activate(excitation_->forward(sum, context), activation_) : sum;
  }

 private:
  Activation activation_;
  std::shared_ptr<Conv2d> folded_;
  std::shared_ptr<FeatureNorm> input_norm_;
  std::optional<ConvNorm> wide_;
  std::optional<ConvNorm> narrow_;
  std::shared_ptr<SqueezeExcite> excitation_;
};

class RepVgg final : public StagedBackbone {
 public:
  RepVgg(const Options& options, const Context& context)
      : StagedBackbone(options, context, InitConfig(options, kKaiming)) {
    options.supports_only("conv_cfg", "null");
    options.supports_only("add_ppf", "false");
    const Architecture architecture = read_architecture(options);
    const RepVggStyle style{NormConfig::read(options.section("norm_cfg")),
                            read_activation(options, Activation::relu), architecture.excites,
                            options.get_or("deploy", false)};
    const auto strides = read_per_stage(options, "strides", {2, 2, 2, 2}, 4, {1, 8});
    const auto dilations = read_per_stage(options, "dilations", {1, 1, 1, 1}, 4, {1, 64});
    const auto base = options.get_or<std::int64_t>("base_channels", 64, {4, 1024});
    if (base % 4 != 0) options.fail("base_channels", "must be a multiple of 4");
    const auto width_of = [&](std::size_t stage) {
      const double factor = stage < 3 ? architecture.width : architecture.last_width;
      return static_cast<std::int64_t>(static_cast<double>(base << stage) * factor);
    };
    std::int64_t channels = std::min(width_of(0), 64L);
    const auto stem =
        chain(add<RepVggBlock>("stem", ConvShape{context.in_channels, channels, 3, 2}, style));
    for (std::size_t i = 0, number = 1; i < strides.size(); ++i) {
      const auto stage = add<MapLayers>(fmt::format("stage_{}", i + 1));
      for (std::int64_t j = 0; j < architecture.blocks[i]; ++j, ++number) {
        const std::int64_t groups = number % 2 == 0 ? architecture.groups : 1;
        const ConvShape shape{channels,     width_of(i),  3,     j == 0 ? strides[i] : 1,
                              dilations[i], std::nullopt, groups};
        chain(stage->emplace<RepVggBlock>(shape, style));
        channels = shape.out_channels;
      }
      end_stage(channels);
    }
    choose_outputs(options, {-1});
    const std::int64_t frozen = read_frozen(options, -1, stage_count());
    if (frozen >= 0) freeze_layer(*stem);
    freeze_stages(frozen);
  }

 private:
  struct Architecture {
    std::vector<std::int64_t> blocks;
    double width;
    double last_width;
    /// The groups of every second block.
    std::int64_t groups = 1;
    bool excites = false;
  };

  static Architecture read_architecture(const Options& options) {
    const std::vector<std::int64_t> a{2, 4, 14, 1};
    const std::vector<std::int64_t> b{4, 6, 16, 1};
    return read_named_architecture<Architecture>(options,
                                                 {{"A0", {a, 0.75, 2.5}},
                                                  {"A1", {a, 1, 2.5}},
                                                  {"A2", {a, 1.5, 2.75}},
                                                  {"B0", {b, 1, 2.5}},
                                                  {"B1", {b, 2, 4}},
                                                  {"B1g2", {b, 2, 4, 2}},
                                                  {"B1g4", {b, 2, 4, 4}},
                                                  {"B2", {b, 2.5, 5}},
                                                  {"B2g2", {b, 2.5, 5, 2}},
                                                  {"B2g4", {b, 2.5, 5, 4}},
                                                  {"B3", {b, 3, 5}},
                                                  {"B3g2", {b, 3, 5, 2}},
                                                  {"B3g4", {b, 3, 5, 4}},
                                                  {"D2se", {{8, 14, 24, 1}, 2.5, 5, 1, true}}},
                                                 "");
  }
};

}  // namespace

void register_repvgg(Registry& registry) { registry.add<Backbone, RepVgg>("mmpretrain.RepVGG"); }

}  // namespace keel
