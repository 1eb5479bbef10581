// Feichtenhofer et al., 2019, "SlowFast Networks for Video Recognition". It matches MMAction2's
// ResNet3dSlowFast.
#include <map>

#include <ATen/ATen.h>

#include "models/backbones/staged_backbone.h"
#include "models/tasks/video/networks/clip_backbone.h"
#include "models/tasks/video/parts.h"
#include "runtime/model/recompute.h"

namespace keel::video {
namespace {

// A bottleneck whose first convolution may reach along time, and whose second reaches along space.
class Bottleneck3d final : public Layer {
 public:
  struct Shape {
    std::int64_t in_channels;
    std::int64_t channels;
    std::int64_t frames;
    Triple stride;
  };

  Bottleneck3d(const Shape& shape, const NormConfig& norm)
      : temporal_(*add<Layer>("conv1"), {shape.in_channels, shape.channels, {shape.frames, 1, 1}},
                  norm),
        spatial_(*add<Layer>("conv2"), {shape.channels, shape.channels, {1, 3, 3}, shape.stride},
                 norm),
        widening_(*add<Layer>("conv3"), {shape.channels, 4 * shape.channels}, norm) {
    if (shape.stride == Triple{1, 1, 1} && shape.in_channels == 4 * shape.channels) return;
    shortcut_.emplace(*add<Layer>("downsample"),
                      Conv3dShape{shape.in_channels, 4 * shape.channels, {1, 1, 1}, shape.stride},
                      norm);
  }

  at::Tensor forward(const at::Tensor& input, const ForwardContext& context) const {
    const at::Tensor x = spatial_.forward(temporal_.forward(input, context), context);
    return widening_.forward(
        x, context, {shortcut_ ? shortcut_->forward(input, context, {}) : input, Activation::relu});
  }

  void zero_last_norm() const {
    for (const at::Tensor& parameter : widening_.norm->parameters()) parameter.zero_();
  }

 private:
  Conv3dNorm temporal_;
  Conv3dNorm spatial_;
  Conv3dNorm widening_;
  std::optional<Conv3dNorm> shortcut_;
};

// A 3D ResNet. The slow one also has the convolutions that bring it the fast one's maps.
class Pathway final : public Layer {
 public:
  static constexpr std::size_t kStages = 4;

  /// `fast` is null for the fast pathway itself, which has `speed_ratio` times as many frames.
  Pathway(const Options& options, std::int64_t in_channels, const Pathway* fast,
          std::int64_t speed_ratio)
      : norm_eval_(options.get_or("norm_eval", false)),
        with_cp_(options.get_or("with_cp", false)),
        zero_init_residual_(options.get_or("zero_init_residual", true)),
        base_channels_(options.get_or<std::int64_t>("base_channels", 64, {1, 1024})) {
    options.one_of("type", {"resnet3d"});
    options.supports_only("pretrained", "null");
    options.supports_only("dilations", "[1, 1, 1, 1]");
    options.supports_only("lateral", fast ? "true" : "false");
    const NormConfig norm = NormConfig::read_batch_norm(options.section("norm_cfg"));
    stem_ = add<ClipStem>("conv1", options, in_channels, base_channels_, norm);

    const std::map<std::int64_t, std::vector<std::int64_t>> depths{
        {50, {3, 4, 6, 3}}, {101, {3, 4, 23, 3}}, {152, {3, 8, 36, 3}}};
    const auto depth = depths.find(options.get_or<std::int64_t>("depth", 50));
    if (depth == depths.end()) options.fail("depth", "must be 50, 101 or 152");
    const auto blocks = read_per_stage(options, "stage_blocks", depth->second, kStages, {1, 1000});
    const auto strides = read_per_stage(options, "spatial_strides", {1, 2, 2, 2}, kStages, {1, 8});
    const auto inflated = read_per_stage(options, "inflate", {1, 1, 1, 1}, kStages, {0, 1});
    for (std::size_t i = 0; i < kStages; ++i) {
      Bottleneck3d::Shape shape{channels_before(i),
                                channels_before(i + 1) / 4,
                                1 + 2 * inflated[i],
                                {1, strides[i], strides[i]}};
      if (fast) shape.in_channels += 2 * fast->channels_before(i);
      const auto list = add<Layer>(fmt::format("layer{}", i + 1));
      for (std::int64_t j = 0; j < blocks[i]; ++j) {
        stages_.at(i).push_back(list->add<Bottleneck3d>(std::to_string(j), shape, norm));
        shape.in_channels = 4 * shape.channels;
        shape.stride = {1, 1, 1};
      }
    }
    if (fast) add_laterals(options, *fast, speed_ratio);
  }

  /// The channels that reach a stage, or that leave the last.
  std::int64_t channels_before(std::size_t stage) const {
    return stage == 0 ? base_channels_ : base_channels_ * static_cast<std::int64_t>(2U << stage);
  }

  void initialize(const InitContext& context) override {
    InitConfig::from_yaml("{type: Kaiming, layer: Conv3d}").apply(*this, context);
    for (const auto& stage : stages_) {
      for (const auto& block : stage) {
        if (zero_init_residual_) block->zero_last_norm();
      }
    }
  }

  void train(bool on) override {
    Layer::train(on && !norm_eval_);
  }  // Only BatchNorm has two modes.

  at::Tensor start(const at::Tensor& clips, const ForwardContext& context) const {
    return run_block(*stem_, clips, context.recomputing_if(with_cp_));
  }

  at::Tensor run_stage(std::size_t stage, at::Tensor maps, const ForwardContext& context) const {
    for (const auto& block : stages_.at(stage))
      maps = run_block(*block, maps, context.recomputing_if(with_cp_));
    return maps;
  }

  at::Tensor join(std::size_t stage, const at::Tensor& slow, const at::Tensor& fast,
                  const ForwardContext& context) const {
    return at::cat({slow, laterals_[stage]->forward(fast, context)}, 1);
  }

 private:
  void add_laterals(const Options& options, const Pathway& fast, std::int64_t speed_ratio) {
    const auto frames = options.get_or<std::int64_t>("fusion_kernel", 5, {1, 31});
    if (frames % 2 == 0) options.fail("fusion_kernel", "must be odd");
    options.inapplicable({"speed_ratio", "channel_ratio"});  // The backbone's own take their place.
    for (std::size_t i = 0; i < kStages; ++i) {
      const std::int64_t channels = fast.channels_before(i);
      laterals_.push_back(
          add<Layer>(i == 0 ? "conv1_lateral" : fmt::format("layer{}_lateral", i))
              ->add<Conv3d>(
                  "conv",
                  Conv3dShape{channels, 2 * channels, {frames, 1, 1}, {speed_ratio, 1, 1}}));
    }
  }

  bool norm_eval_;
  bool with_cp_;
  bool zero_init_residual_;
  std::int64_t base_channels_;
  std::shared_ptr<ClipStem> stem_;
  std::array<std::vector<std::shared_ptr<Bottleneck3d>>, kStages> stages_;
  std::vector<std::shared_ptr<Conv3d>> laterals_;
};

class SlowFast final : public ClipBackbone {
 public:
  SlowFast(const Options& options, const Context& context)
      : init_(options), slow_step_(options.get_or<std::int64_t>("resample_rate", 8, {1, 256})) {
    read_backbone_basics(options, context, init_);
    const auto speed_ratio = options.get_or<std::int64_t>("speed_ratio", 8, {1, 256});
    if (slow_step_ % speed_ratio != 0) options.fail("speed_ratio", "must divide resample_rate");
    fast_step_ = slow_step_ / speed_ratio;
    auto fast = std::make_unique<Pathway>(options.required_section("fast_pathway"),
                                          context.in_channels, nullptr, 1);
    slow_ = add<Pathway>("slow_path", options.required_section("slow_pathway"), context.in_channels,
                         fast.get(), speed_ratio);
    fast_ = adopt("fast_path", std::move(fast));
    const auto ratio = options.get_or<std::int64_t>("channel_ratio", 8, kCount);
    if (slow_->channels_before(0) != ratio * fast_->channels_before(0))
      options.fail("channel_ratio", "must be the ratio of the two pathways' base_channels");
  }

  void initialize(const InitContext& context) override { init_.apply(*this, context); }

  std::vector<std::int64_t> out_channels() const override {
    return {fast_->channels_before(Pathway::kStages), slow_->channels_before(Pathway::kStages)};
  }

  /// The fast maps come first, as the head's weights have them.
  Features forward(const at::Tensor& clips, const ForwardContext& context) const override {
    if (clips.size(2) % slow_step_ != 0) {
      throw InputError("clips of {} frames are no multiple of the backbone's resample_rate, {}",
                       clips.size(2), slow_step_);
    }
    at::Tensor slow = slow_->start(clips.slice(2, 0, {}, slow_step_), context);
    at::Tensor fast = fast_->start(clips.slice(2, 0, {}, fast_step_), context);
    for (std::size_t i = 0; i < Pathway::kStages; ++i) {
      slow = slow_->run_stage(i, slow_->join(i, slow, fast, context), context);
      fast = fast_->run_stage(i, fast, context);
    }
    return {fast, slow};
  }

 private:
  InitConfig init_;
  std::int64_t slow_step_;
  std::int64_t fast_step_ = 1;
  std::shared_ptr<Pathway> slow_;
  std::shared_ptr<Pathway> fast_;
};

}  // namespace

void register_slowfast(Registry& registry) {
  registry.add<Backbone, SlowFast>("mmaction.ResNet3dSlowFast");
}

}  // namespace keel::video
