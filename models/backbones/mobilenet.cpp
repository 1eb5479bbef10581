// Sandler et al., 2018, "MobileNetV2: Inverted Residuals and Linear Bottlenecks", and Howard et
// al., 2019, "Searching for MobileNetV3". They match each toolbox's MobileNetV2 and MobileNetV3.
#include <algorithm>
#include <array>

#include "models/backbones/backbones.h"
#include "models/backbones/inverted_residual.h"
#include "models/backbones/staged_backbone.h"

namespace keel {
namespace {

class MobileNetV2 final : public StagedBackbone {
 public:
  MobileNetV2(const Options& options, const Context& context, Toolbox toolbox)
      : StagedBackbone(options, context, InitConfig(options, kKaiming)) {
    const ConvModuleConfig convs =
        ConvModuleConfig{NormConfig{}, Activation::relu6}.overridden_by(options);
    const double widening = options.get_or("widen_factor", 1.0, {0.01, 8});
    std::int64_t channels = round_channels(32 * widening);
    const auto stem =
        chain(register_module("conv1", convs.make({context.in_channels, channels, 3, 2})));
    const std::vector<Layer*> stages = add_stages(options, toolbox, convs, widening, channels);
    if (toolbox != Toolbox::mmseg) {
      const auto last = static_cast<std::int64_t>(1280 * std::max(widening, 1.0));
      chain(register_module("conv2", convs.make_pointwise(channels, last)));
      end_stage(last);
    }
    choose_outputs(options, toolbox == Toolbox::mmpretrain
                                ? std::vector<std::int64_t>{-1}
                                : std::vector<std::int64_t>{1, 2, 4, -1});

    // As in upstream, the frozen stem's BatchNorm goes on taking each batch's statistics.
    const std::int64_t frozen = read_frozen(options, -1, std::ssize(stages));
    if (frozen >= 0) stem->freeze();
    for (std::int64_t i = 0; i < frozen; ++i) freeze_layer(*stages[i]);
    if (toolbox == Toolbox::mmdet) init().adapt_pretrained(with_named_layers);
  }

 private:
  std::vector<Layer*> add_stages(const Options& options, Toolbox toolbox,
                                 const ConvModuleConfig& convs, double widening,
                                 std::int64_t& channels) {
    constexpr std::array kChannelsOfStage{16, 24, 32, 64, 96, 160, 320};
    constexpr std::array kBlocksOfStage{1, 2, 3, 4, 3, 3, 1};
    const auto strides = options.tuple<std::int64_t>("strides", {1, 2, 2, 2, 1, 2, 1}, {1, 2});
    const auto dilations = options.tuple("dilations", std::vector<std::int64_t>(7, 1), {1, 64});
    using Form = InvertedShape::Form;
    std::vector<Layer*> stages;
    for (std::size_t i = 0; i < strides.size(); ++i) {
      const auto stage = add<MapLayers>(fmt::format("layer{}", i + 1));
      InvertedShape shape{toolbox == Toolbox::mmdet ? Form::named : Form::listed,
                          0,
                          0,
                          round_channels(kChannelsOfStage.at(i) * widening),
                          3,
                          strides[i],
                          dilations[i]};
      for (int j = 0; j < kBlocksOfStage.at(i); ++j, shape.stride = shape.dilation = 1) {
        shape.in_channels = std::exchange(channels, shape.out_channels);
        shape.mid_channels = shape.in_channels * (i == 0 ? 1 : 6);
        chain(stage->emplace<InvertedResidual>(shape, convs));
      }
      end_stage(channels);
      stages.push_back(stage.get());
    }
    return stages;
  }

  // MMDetection names the layers that the other toolboxes number.
  static TensorMap with_named_layers(const TensorMap& file) {
    constexpr std::array kNames{".expand_conv.", ".depthwise_conv.", ".linear_conv."};
    TensorMap result;
    for (const auto& [stored, tensor] : file) {
      std::string name = stored;
      const std::size_t first = name.starts_with("layer1.") ? 1 : 0;  // That stage does not expand.
      for (std::size_t i = first; i < kNames.size(); ++i) {
        const std::string number = fmt::format(".conv.{}.", i - first);
        if (const auto at = name.find(number); at != std::string::npos)
          name.replace(at, number.size(), kNames.at(i));
      }
      result[name] = tensor;
    }
    return result;
  }
};

struct MobileBlock {
  std::int64_t kernel_size;
  std::int64_t stride;
  bool excites;
  bool has_relu;
  std::int64_t mid_channels = 0;
  std::int64_t out_channels = 0;
};

std::vector<MobileBlock> read_mobile_blocks(const Options& options) {
  using Widths = std::vector<std::int64_t>;
  const auto fill = [](std::vector<MobileBlock> blocks, const Widths& mid, const Widths& out) {
    for (std::size_t i = 0; i < blocks.size(); ++i) {
      blocks[i].mid_channels = mid[i];
      blocks[i].out_channels = out[i];
    }
    return blocks;
  };
  const MobileBlock usual{5, 1, true, false};
  const MobileBlock halving{5, 2, true, false};
  const MobileBlock plain{3, 1, false, false};
  const std::vector<MobileBlock> small{{3, 2, true, true},
                                       {3, 2, false, true},
                                       {3, 1, false, true},
                                       halving,
                                       usual,
                                       usual,
                                       usual,
                                       usual,
                                       halving,
                                       usual,
                                       usual};
  const std::vector<MobileBlock> large{{3, 1, false, true},
                                       {3, 2, false, true},
                                       {3, 1, false, true},
                                       {5, 2, true, true},
                                       {5, 1, true, true},
                                       {5, 1, true, true},
                                       {3, 2, false, false},
                                       plain,
                                       plain,
                                       plain,
                                       {3, 1, true, false},
                                       {3, 1, true, false},
                                       halving,
                                       usual,
                                       usual};
  return read_named_architecture<std::vector<MobileBlock>>(
      options,
      {{"small", fill(small, {16, 72, 88, 96, 240, 240, 120, 144, 288, 576, 576},
                      {16, 24, 24, 40, 40, 40, 48, 48, 96, 96, 96})},
       {"small_075", fill(small, {16, 72, 88, 96, 192, 192, 96, 120, 240, 432, 432},
                          {16, 24, 24, 32, 32, 32, 40, 40, 72, 72, 72})},
       {"small_050", fill(small, {16, 40, 56, 64, 144, 144, 72, 72, 144, 288, 288},
                          {8, 16, 16, 24, 24, 24, 24, 24, 48, 48, 48})},
       {"large",
        fill(large, {16, 64, 72, 72, 120, 120, 240, 200, 184, 184, 480, 672, 672, 960, 960},
             {16, 24, 24, 40, 40, 40, 80, 80, 80, 80, 112, 112, 160, 160, 160})}},
      "small");
}

// MMSegmentation's form pads as TensorFlow does, and dilates in place of its last two strides.
class MobileNetV3 final : public StagedBackbone {
 public:
  MobileNetV3(const Options& options, const Context& context, Toolbox toolbox)
      : StagedBackbone(options, context, InitConfig(options, kKaiming)) {
    const bool is_dense = toolbox == Toolbox::mmseg;
    options.supports_only("reduction_factor", "1");
    const std::vector<MobileBlock> blocks = read_mobile_blocks(options);
    const NormConfig norm = ConvModule::read_norm(options).value_or(
        is_dense ? NormConfig{} : NormConfig{.eps = 1e-3, .momentum = 0.01});
    const auto add_stage = [&](std::shared_ptr<MapLayer> layer, std::int64_t channels) {
      chain(register_module(fmt::format("layer{}", stage_count()), std::move(layer)));
      end_stage(channels);
    };
    const ConvModuleConfig hard{norm, Activation::hardswish};
    InvertedShape shape{InvertedShape::Form::named, 0, 0, 16};
    add_stage(hard.make({context.in_channels, 16, 3, 2, 1, std::nullopt, 1, is_dense}), 16);
    for (std::int64_t stride = 2; const MobileBlock& block : blocks) {
      shape.in_channels = std::exchange(shape.out_channels, block.out_channels);
      shape.mid_channels = block.mid_channels;
      shape.kernel_size = block.kernel_size;
      stride *= block.stride;
      shape.dilation = is_dense ? std::max(stride / 8, 1L) : 1;
      shape.stride = shape.dilation > 1 ? 1 : block.stride;
      shape.pads_adaptively = is_dense;
      shape.excitation.reset();
      if (const std::int64_t quarter = block.mid_channels / 4; block.excites) {
        shape.excitation = {round_channels(static_cast<double>(quarter)), Activation::relu,
                            Activation::hardsigmoid};
      }
      const ConvModuleConfig convs{norm, block.has_relu ? Activation::relu : hard.activation};
      add_stage(std::make_shared<InvertedResidual>(shape, convs), shape.out_channels);
    }
    add_stage(hard.make_pointwise(shape.out_channels, shape.mid_channels), shape.mid_channels);
    choose_outputs(options,
                   is_dense ? std::vector<std::int64_t>{0, 1, 12} : std::vector<std::int64_t>{-1});
    freeze_stages(read_frozen(options, -1, stage_count() - 1) + 1);
  }
};

}  // namespace

void register_mobilenets(Registry& registry) {
  add_to_toolboxes<MobileNetV2>(registry, "MobileNetV2");
  add_to_toolboxes<MobileNetV3>(registry, "MobileNetV3", {Toolbox::mmpretrain, Toolbox::mmseg});
}

}  // namespace keel
