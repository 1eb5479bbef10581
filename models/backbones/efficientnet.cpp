// Tan and Le, 2019, "EfficientNet: Rethinking Model Scaling for Convolutional Neural Networks", and
// 2021, "EfficientNetV2: Smaller Models and Faster Training". They match MMPreTrain's EfficientNet
// and EfficientNetV2, and MMDetection's EfficientNet.
#include <algorithm>
#include <cmath>

#include "models/backbones/backbones.h"
#include "models/backbones/inverted_residual.h"
#include "models/backbones/staged_backbone.h"
#include "models/nn/branches.h"

namespace keel {
namespace {

// Blocks of one kind, of which the first has the stride.
struct EfficientRun {
  enum class Kind : std::uint8_t { plain, fused, depthwise, excited };

  Kind kind;
  std::int64_t expansion;
  std::int64_t kernel_size;
  std::int64_t stride;
  std::int64_t channels;
  std::int64_t blocks;
};

struct EfficientPlan {
  std::int64_t stem_channels = 0;
  std::vector<EfficientRun> runs{};
  std::int64_t last_channels = 0;
};

EfficientPlan scaled(EfficientPlan plan, double width, double depth) {
  const auto widen = [width](std::int64_t& channels) {
    channels = round_channels(static_cast<double>(channels) * width);
  };
  widen(plan.stem_channels);
  widen(plan.last_channels);
  for (EfficientRun& run : plan.runs) {
    widen(run.channels);
    run.blocks = std::lround(std::ceil(depth * static_cast<double>(run.blocks)));
  }
  return plan;
}

EfficientPlan read_first_version(const Options& options) {
  using enum EfficientRun::Kind;
  const EfficientPlan b0{32,
                         {{excited, 1, 3, 1, 16, 1},
                          {excited, 6, 3, 2, 24, 2},
                          {excited, 6, 5, 2, 40, 2},
                          {excited, 6, 3, 2, 80, 3},
                          {excited, 6, 5, 1, 112, 3},
                          {excited, 6, 5, 2, 192, 4},
                          {excited, 6, 3, 1, 320, 1}},
                         1280};
  const EfficientPlan edge{32,
                           {{fused, 3, 3, 1, 24, 1},
                            {fused, 8, 3, 2, 32, 2},
                            {fused, 8, 3, 2, 48, 4},
                            {depthwise, 8, 5, 2, 96, 5},
                            {depthwise, 8, 5, 1, 144, 4},
                            {depthwise, 8, 5, 2, 192, 2}},
                           1280};
  return read_named_architecture<EfficientPlan>(options,
                                                {{"b0", b0},
                                                 {"b1", scaled(b0, 1, 1.1)},
                                                 {"b2", scaled(b0, 1.1, 1.2)},
                                                 {"b3", scaled(b0, 1.2, 1.4)},
                                                 {"b4", scaled(b0, 1.4, 1.8)},
                                                 {"b5", scaled(b0, 1.6, 2.2)},
                                                 {"b6", scaled(b0, 1.8, 2.6)},
                                                 {"b7", scaled(b0, 2, 3.1)},
                                                 {"b8", scaled(b0, 2.2, 3.6)},
                                                 {"l2", scaled(b0, 4.3, 5.3)},
                                                 {"es", edge},
                                                 {"em", scaled(edge, 1, 1.1)},
                                                 {"el", scaled(edge, 1.2, 1.4)}},
                                                "b0");
}

EfficientPlan read_second_version(const Options& options) {
  using enum EfficientRun::Kind;
  using Numbers = std::vector<std::int64_t>;
  const auto plan = [](std::int64_t stem, const Numbers& channels, const Numbers& blocks) {
    std::vector<EfficientRun> runs{{plain, 1, 3, 1, 0, 0},   {fused, 4, 3, 2, 0, 0},
                                   {fused, 4, 3, 2, 0, 0},   {excited, 4, 3, 2, 0, 0},
                                   {excited, 6, 3, 1, 0, 0}, {excited, 6, 3, 2, 0, 0},
                                   {excited, 6, 3, 1, 0, 0}};
    runs.resize(channels.size());
    for (std::size_t i = 0; i < runs.size(); ++i) {
      runs[i].channels = channels[i];
      runs[i].blocks = blocks[i];
    }
    return EfficientPlan{stem, runs, 1280};
  };
  return read_named_architecture<EfficientPlan>(
      options,
      {{"s small", plan(24, {24, 48, 64, 128, 160, 256}, {2, 4, 4, 6, 9, 15})},
       {"m medium", plan(24, {24, 48, 80, 160, 176, 304, 512}, {3, 5, 5, 7, 14, 18, 5})},
       {"l large", plan(32, {32, 64, 96, 192, 224, 384, 640}, {4, 7, 7, 10, 19, 25, 7})},
       {"xl", plan(32, {32, 64, 96, 192, 256, 512, 640}, {4, 8, 8, 16, 24, 32, 8})},
       {"b0", plan(32, {16, 32, 48, 96, 112, 192}, {1, 2, 2, 3, 5, 8})},
       {"b1", plan(32, {16, 32, 48, 96, 112, 192}, {2, 3, 3, 4, 6, 9})},
       {"b2", {32, plan(0, {16, 32, 56, 104, 120, 208}, {2, 3, 3, 4, 6, 10}).runs, 1408}},
       {"b3", {40, plan(0, {16, 40, 56, 112, 136, 232}, {2, 3, 3, 5, 7, 12}).runs, 1536}}},
      "s");
}

// The second version's first blocks: one convolution, with its input added after the activation.
class SkippedConv final : public ConvModule {
 public:
  SkippedConv(const InvertedShape& shape, const ConvModuleConfig& convs)
      : ConvModule({shape.in_channels, shape.out_channels, 3}, convs.norm, convs.activation),
        drop_path_rate_(shape.drop_path_rate) {}

  at::Tensor forward(const at::Tensor& maps, const ForwardContext& context) const override {
    const at::Tensor output = ConvModule::forward(maps, context);
    return output.is_same_size(maps) ? add_branch(maps, {*this, output, drop_path_rate_}, context)
                                     : output;
  }

 private:
  double drop_path_rate_;
};

class EfficientNet final : public StagedBackbone {
 public:
  enum class Version : std::uint8_t { first, first_of_mmdet, second };

  EfficientNet(const Options& options, const Context& context, Version version)
      : StagedBackbone(options, context, InitConfig(options, kKaiming)),
        convs_{options.has("norm_cfg") ? NormConfig::read(options.section("norm_cfg"))
                                       : NormConfig{.eps = 1e-3},
               read_activation(options, Activation::silu)},
        pads_adaptively_(
            !options.is_set_to_null("conv_cfg") &&
            options.section("conv_cfg").one_of("type", {"Conv2dAdaptivePadding", "Conv2d"}) !=
                "Conv2d") {
    const bool is_second = version == Version::second;
    const EfficientPlan plan =
        is_second ? read_second_version(options) : read_first_version(options);
    const auto layers = add<MapLayers>("layers");
    std::int64_t channels = plan.stem_channels;
    chain(layers->append(
        convs_.make({context.in_channels, channels, 3, 2, 1, std::nullopt, 1, pads_adaptively_})));

    std::int64_t blocks = 0;
    for (const EfficientRun& run : plan.runs) blocks += run.blocks;
    DepthRates rates(options, 0, blocks);
    std::shared_ptr<Sequential> stage;
    for (const EfficientRun& run : plan.runs) {
      // In the first version, a run without a stride belongs to the stage before it.
      if (!stage || is_second || run.stride > 1) {
        end_stage(channels);
        stage = layers->emplace<Sequential>();
      }
      for (std::int64_t i = 0; i < run.blocks; ++i)
        chain(
            stage->append(make_block(run, i, std::exchange(channels, run.channels), rates.next())));
    }
    end_stage(channels);

    // MMDetection leaves out the last layer unless it is an output.
    const auto outputs = options.one_or_many<std::int64_t>("out_indices", {-1});
    if (version != Version::first_of_mmdet || std::ranges::count(outputs, -1) > 0 ||
        std::ranges::count(outputs, stage_count()) > 0) {
      chain(layers->append(convs_.make_pointwise(channels, plan.last_channels)));
      end_stage(plan.last_channels);
    }
    choose_outputs(options, {-1});
    freeze_stages(read_frozen(options, 0, stage_count()));
  }

 private:
  std::shared_ptr<MapLayer> make_block(const EfficientRun& run, std::int64_t number,
                                       std::int64_t in_channels, double drop_path_rate) const {
    using Kind = EfficientRun::Kind;
    using Form = InvertedShape::Form;
    // After its first block, the first run of the Edge TPU's networks is wider, and adds no input.
    const bool is_odd = run.expansion == 3 && number > 0;
    InvertedShape shape{.form = run.kind == Kind::fused ? Form::fused : Form::named,
                        .in_channels = in_channels,
                        .mid_channels = in_channels * (is_odd ? 4 : run.expansion),
                        .out_channels = run.channels,
                        .kernel_size = run.kernel_size,
                        .stride = number == 0 ? run.stride : 1,
                        .pads_adaptively = pads_adaptively_,
                        .drop_path_rate = drop_path_rate,
                        .may_add_input = !is_odd};
    if (run.kind == Kind::plain) return std::make_shared<SkippedConv>(shape, convs_);
    if (run.kind == Kind::excited) shape.excitation = {in_channels / 4, convs_.activation};
    return std::make_shared<InvertedResidual>(shape, convs_);
  }

  ConvModuleConfig convs_;
  bool pads_adaptively_;
};

}  // namespace

void register_efficientnets(Registry& registry) {
  using Version = EfficientNet::Version;
  add_backbone<EfficientNet>(registry, "mmpretrain.EfficientNet", Version::first);
  add_backbone<EfficientNet>(registry, "mmdet.EfficientNet", Version::first_of_mmdet);
  add_backbone<EfficientNet>(registry, "mmpretrain.EfficientNetV2", Version::second);
}

}  // namespace keel
