// Radosavovic et al., 2020, "Designing Network Design Spaces". It matches MMDetection's RegNet.
#include <algorithm>
#include <cmath>
#include <map>

#include "models/backbones/backbones.h"
#include "models/backbones/residual_block.h"
#include "models/backbones/staged_backbone.h"

namespace keel {
namespace {

// The blocks' widths grow along a line, and are rounded to powers of `ratio`.
struct RegNetLine {
  double first;
  double slope;
  double ratio;
  std::int64_t group_width;
  std::int64_t depth;

  static RegNetLine read(const Options& options) {
    if (has_own_architecture(options)) {
      const Options own = options.section("arch");
      own.supports_only("bot_mul", "1");
      return {own.get<double>("w0", {8, 1024}), own.get<double>("wa", {0, 256}),
              own.get<double>("wm", {1, 16, true}), own.get<std::int64_t>("group_w", {1, 1024}),
              own.get<std::int64_t>("depth", {1, 64})};
    }
    return read_named_architecture<RegNetLine>(options,
                                               {{"regnetx_400mf", {24, 24.48, 2.54, 16, 22}},
                                                {"regnetx_800mf", {56, 35.73, 2.28, 16, 16}},
                                                {"regnetx_1.6gf", {80, 34.01, 2.25, 24, 18}},
                                                {"regnetx_3.2gf", {88, 26.31, 2.25, 48, 25}},
                                                {"regnetx_4.0gf", {96, 38.65, 2.43, 40, 23}},
                                                {"regnetx_6.4gf", {184, 60.83, 2.07, 56, 17}},
                                                {"regnetx_8.0gf", {80, 49.56, 2.88, 120, 23}},
                                                {"regnetx_12gf", {168, 73.36, 2.37, 112, 19}}},
                                               "");
  }

  /// The number of blocks of each width.
  std::map<std::int64_t, std::int64_t> stages() const {
    std::map<std::int64_t, std::int64_t> blocks;
    for (std::int64_t i = 0; i < depth; ++i) {
      const double growth = 1 + static_cast<double>(i) * slope / first;
      const double width = first * std::pow(ratio, std::rint(std::log(growth) / std::log(ratio)));
      ++blocks[8 * std::lrint(width / 8)];
    }
    return blocks;
  }
};

class RegNet final : public StagedBackbone {
 public:
  RegNet(const Options& options, const Context& context)
      : StagedBackbone(options, context, InitConfig::unless_given(options, kKaiming), true),
        zeroes_branches_(options.get_or("zero_init_residual", true) && !options.has("init_cfg")) {
    options.supports_only("conv_cfg", "null");
    options.supports_only("plugins", "null");
    const NormConfig norm = NormConfig::read(options.section("norm_cfg"));
    BlockShape block{.bottleneck = true,
                     .in_channels = options.get_or<std::int64_t>("stem_channels", 32, {1, 1024}),
                     .caffe_style = options.one_of("style", {"pytorch", "caffe"}) == "caffe"};
    stem_.emplace(*this, "conv1", norm.abbreviation() + "1",
                  ConvShape{context.in_channels, block.in_channels, 3, 2}, norm);

    const RegNetLine line = RegNetLine::read(options);
    const auto stages = line.stages();
    const auto strides = read_per_stage(options, "strides", {2, 2, 2, 2}, stages.size(), {1, 8});
    const auto dilations =
        read_per_stage(options, "dilations", {1, 1, 1, 1}, stages.size(), {1, 64});
    const auto deformations = read_deformations(options, stages.size());
    for (const auto& [width, count] : stages) {
      const std::int64_t i = stage_count();
      const std::int64_t group = std::min(line.group_width, width);
      block.groups = std::lrint(static_cast<double>(width) / static_cast<double>(group));
      block.mid_channels = block.out_channels = block.groups * group;
      block.dilation = dilations[i];
      block.deformation = deformations[i];
      const auto stage = add<MapLayers>(fmt::format("layer{}", i + 1));
      for (std::int64_t j = 0; j < count; ++j, block.in_channels = block.out_channels) {
        block.stride = j == 0 ? strides[i] : 1;
        blocks_.push_back(chain(stage->emplace<ResidualBlock>(block, norm)));
      }
      end_stage(block.out_channels);
    }
    choose_outputs(options, {0, 1, 2, 3});
    const std::int64_t frozen = read_frozen(options, -1, stage_count());
    if (frozen < 0) return;
    freeze_layer(*stem_->conv);
    freeze_layer(*stem_->norm);
    freeze_stages(frozen);
  }

  Features forward(const at::Tensor& images, const ForwardContext& context) const override {
    return StagedBackbone::forward(
        stem_->forward(images, context, {.activation = Activation::relu}), context);
  }

  void initialize(const InitContext& context) override {
    StagedBackbone::initialize(context);
    if (!zeroes_branches_ || init().pretrained()) return;
    for (const auto& block : blocks_) block->zero_last_norm();
  }

 private:
  bool zeroes_branches_;
  std::optional<ConvNorm> stem_;
  std::vector<std::shared_ptr<ResidualBlock>> blocks_;
};

}  // namespace

void register_regnet(Registry& registry) { registry.add<Backbone, RegNet>("mmdet.RegNet"); }

}  // namespace keel
