// Tran et al., 2019, "Video Classification with Channel-Separated Convolutional Networks": a 3D
// ResNet whose 3 x 3 x 3 convolutions are depthwise. It matches MMAction2's ResNet3dCSN.

#include <map>

#include <ATen/ATen.h>

#include "models/nn/init_config.h"
#include "models/tasks/video/networks/clip_backbone.h"
#include "models/tasks/video/parts.h"
#include "runtime/model/recompute.h"

namespace keel::video {
namespace {

constexpr std::int64_t kExpansion = 4;

struct CsnBlockShape {
  std::int64_t in_channels;
  std::int64_t channels;
  Triple stride;
  // "ip" has a 1 x 1 x 1 convolution before the depthwise one, and "ir" has none.
  bool mixes;
};

class CsnBlock final : public Layer {
 public:
  CsnBlock(const CsnBlockShape& shape, const NormConfig& norm)
      : narrowing_(*add<Layer>("conv1"), {shape.in_channels, shape.channels}, norm) {
    const std::int64_t inner = shape.channels;
    const auto middle = add<Layer>("conv2");
    if (shape.mixes) mixing_.emplace(*middle->add<Layer>("0"), Conv3dShape{inner, inner}, norm);
    depthwise_.emplace(
        *middle->add<Layer>(shape.mixes ? "1" : "0"),
        Conv3dShape{inner, inner, {3, 3, 3}, shape.stride, Conv3dShape::Kind::depthwise}, norm);
    widening_.emplace(*add<Layer>("conv3"), Conv3dShape{inner, kExpansion * inner}, norm);
    if (shape.stride == Triple{1, 1, 1} && shape.in_channels == kExpansion * inner) return;
    shortcut_.emplace(*add<Layer>("downsample"),
                      Conv3dShape{shape.in_channels, kExpansion * inner, {1, 1, 1}, shape.stride},
                      norm);
  }

  at::Tensor forward(const at::Tensor& input, const ForwardContext& context) const {
    at::Tensor x = narrowing_.forward(input, context);
    if (mixing_) x = mixing_->forward(x, context, {});
    x = depthwise_->forward(x, context);
    return widening_->forward(
        x, context, {shortcut_ ? shortcut_->forward(input, context, {}) : input, Activation::relu});
  }

  void zero_last_norm() const {
    for (const at::Tensor& parameter : widening_->norm->parameters()) parameter.zero_();
  }

 private:
  Conv3dNorm narrowing_;
  std::optional<Conv3dNorm> mixing_;
  std::optional<Conv3dNorm> depthwise_;
  std::optional<Conv3dNorm> widening_;
  std::optional<Conv3dNorm> shortcut_;
};

class Csn final : public ClipBackbone {
 public:
  Csn(const Options& options, const Context& context)
      : init_(options, "{type: Kaiming, layer: Conv3d}"),
        channels_(options.get_or<std::int64_t>("base_channels", 64, {1, 1024})),
        halves_time_(options.get_or("with_pool2", true)),
        norm_eval_(options.get_or("norm_eval", false)),
        zero_init_residual_(options.get_or("zero_init_residual", true)),
        with_cp_(options.get_or("with_cp", false)) {
    read_backbone_basics(options, context, init_);
    if (options.get_or("pretrained2d", true) && init_.pretrained()) {
      options.fail("pretrained2d", "must be false: no 2D network has these layers");
    }
    options.supports_only("inflate_style", "3x3x3");
    options.supports_only("style", "pytorch");
    NormConfig norm = options.has("norm_cfg")
                          ? NormConfig::read_batch_norm(options.section("norm_cfg"))
                          : NormConfig{.eps = 1e-3};
    if (options.get_or("bn_frozen", false) && norm_eval_) norm.requires_grad = false;

    stem_ = add<ClipStem>("conv1", options, context.in_channels, channels_, norm);
    add_stages(options, norm);
    const auto frozen = options.get_or<std::int64_t>("frozen_stages", -1,
                                                     {-1, static_cast<double>(stages_.size())});
    if (frozen >= 0) frozen_.push_back(stem_);
    for (std::int64_t i = 0; i < frozen; ++i) {
      frozen_.insert(frozen_.end(), stages_[i].begin(), stages_[i].end());
    }
    for (const auto& layer : frozen_) layer->freeze();
  }

  void initialize(const InitContext& context) override {
    init_.apply(*this, context);
    if (!zero_init_residual_ || init_.pretrained()) return;
    for (const auto& stage : stages_) {
      for (const auto& block : stage) block->zero_last_norm();
    }
  }

  void train(bool on) override {
    Backbone::train(on && !norm_eval_);  // Only its BatchNorms have two modes.
    for (const auto& layer : frozen_) layer->eval();
  }

  std::vector<std::int64_t> out_channels() const override { return {channels_}; }

  Features forward(const at::Tensor& clips, const ForwardContext& outer) const override {
    const ForwardContext context = outer.recomputing_if(with_cp_);
    at::Tensor x = run_block(*stem_, clips, context);
    for (const auto& stage : stages_) {
      for (const auto& block : stage) x = run_block(*block, x, context);
      if (!halves_time_ || &stage != &stages_.front()) continue;
      if (x.size(2) < 2) throw InputError("the backbone's with_pool2 needs clips of more frames");
      x = at::maximum(x.slice(2, 0, -1, 2), x.slice(2, 1, {}, 2));
    }
    return {x};
  }

 private:
  void add_stages(const Options& options, const NormConfig& norm) {
    const std::map<std::int64_t, std::vector<std::int64_t>> depths{
        {50, {3, 4, 6, 3}}, {101, {3, 4, 23, 3}}, {152, {3, 8, 36, 3}}};
    const auto depth = depths.find(options.get<std::int64_t>("depth"));
    if (depth == depths.end()) options.fail("depth", "must be 50, 101 or 152");
    const auto count = options.get_or<std::int64_t>("num_stages", 4, {1, 4});
    const auto per_stage = [&](std::string_view key, std::vector<std::int64_t> standard,
                               double most) {
      standard.resize(count);
      return options.tuple(key, standard, {1, most});
    };
    const auto blocks = per_stage("stage_blocks", depth->second, 1000);
    const auto spatial = per_stage("spatial_strides", {1, 2, 2, 2}, 8);
    const auto temporal = per_stage("temporal_strides", {1, 2, 2, 2}, 8);
    per_stage("dilations", {1, 1, 1, 1}, 1);
    options.supports_only("out_indices", fmt::format("[{}]", count - 1));

    CsnBlockShape shape{
        channels_, channels_, {}, options.one_of("bottleneck_mode", {"ir", "ip"}) == "ip"};
    for (std::int64_t i = 0; i < count; ++i, shape.channels *= 2) {
      const auto list = add<Layer>(fmt::format("layer{}", i + 1));
      auto& stage = stages_.emplace_back();
      shape.stride = {temporal[i], spatial[i], spatial[i]};
      for (std::int64_t j = 0; j < blocks[i]; ++j) {
        stage.push_back(list->add<CsnBlock>(std::to_string(j), shape, norm));
        channels_ = shape.in_channels = kExpansion * shape.channels;
        shape.stride = {1, 1, 1};
      }
    }
  }

  InitConfig init_;
  std::int64_t channels_;
  bool halves_time_;
  bool norm_eval_;
  bool zero_init_residual_;
  bool with_cp_;
  std::shared_ptr<ClipStem> stem_;
  std::vector<std::vector<std::shared_ptr<CsnBlock>>> stages_;
  std::vector<std::shared_ptr<Layer>> frozen_;
};

}  // namespace

void register_csn(Registry& registry) { registry.add<Backbone, Csn>("mmaction.ResNet3dCSN"); }

}  // namespace keel::video
