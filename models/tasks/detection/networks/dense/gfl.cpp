// Li et al., 2020, "Generalized Focal Loss: Learning Qualified and Distributed Bounding Boxes for
// Dense Object Detection". It matches MMDetection's GFLHead.
#include "models/ops/boxes/measures.h"
#include "models/tasks/detection/networks/dense/scaled_towers.h"
#include "models/tasks/detection/networks/detector.h"

namespace keel::detection {
namespace {

// The mean of a distribution over 0, 1, 2 and so on. Upstream's weights have those numbers too.
class Integral final : public Layer {
 public:
  explicit Integral(std::int64_t bins) : values_(register_buffer("project", at::empty({bins}))) {}

  void reset(RandomKey /*key*/) override { values_.copy_(at::arange(values_.size(0))); }
  at::Tensor forward(const at::Tensor& logits) const {
    return (logits.softmax(-1) * values_).sum(-1);
  }

 private:
  at::Tensor values_;
};

// A class's score is the IoU of its box. Each side's distance is a distribution over whole strides.
class GflHead final : public ScaledTowersHead {
 public:
  GflHead(const Options& options, const Context& context)
      : GflHead(options, context, Defaults(kDefaults)) {}

  Fields loss(const Output& output, const ImageMetas& images,
              const ForwardContext& context) const override {
    const Targets targets = targets_for(output, images, context);
    const at::Tensor deltas = targets.sampled.take(output.deltas);
    const at::Tensor scores = output.logits.detach().amax(2).to(deltas.dtype()).sigmoid();
    const at::Tensor weights = targets.sampled.take(scores) * targets.is_object;
    const at::Tensor total = weights.sum().clamp_min_(1);

    const at::Tensor strides = targets.sampled.take(output.priors.strides.expand_as(scores));
    const at::Tensor wanted =
        (regression().coder().encode(targets.priors.to(deltas.dtype()), targets.boxes) /
         strides.unsqueeze(2))
            .clamp_(0, static_cast<double>(bins_) - 1.1);
    const at::Tensor distributions = targets.sampled.take(output.extras).unflatten(2, {4, bins_});
    return {{"loss_cls", class_loss(output, targets, target_builder().normalizer(targets),
                                    regression().overlaps(deltas, targets))},
            {"loss_bbox", regression().loss(deltas, targets, total, weights)},
            {"loss_dfl",
             (*distribution_loss_)(distributions, wanted, weights.unsqueeze(2), 4 * total)}};
  }

 private:
  // These are the values of upstream's recipe for COCO.
  static constexpr const char* kDefaults = R"(
anchor_generator:
  {octave_base_scale: 8, scales_per_octave: 1, ratios: [1], strides: [8, 16, 32, 64, 128]}
assigner: {type: ATSSAssigner, topk: 9}
bbox_coder: {type: DistancePointBBoxCoder}
loss_cls: {type: QualityFocalLoss}
loss_bbox: {type: GIoULoss, loss_weight: 2}
loss_dfl: {type: DistributionFocalLoss, loss_weight: 0.25})";
  static constexpr const char* kInit = R"({type: Normal, layer: Conv2d, std: 0.01,
    override: {type: Normal, name: gfl_cls, std: 0.01, bias_prob: 0.01}})";

  GflHead(const Options& options, const Context& context, const Defaults& defaults)
      : ScaledTowersHead(options, context, defaults, kInit),
        bins_(options.get_or<std::int64_t>("reg_max", 16, {1, 1024}) + 1),
        distribution_loss_(
            context.registry.build<DistributionLoss>(defaults.section(options, "loss_dfl"), {})) {
    require_quality_loss(options);
    defaults.section(options, "bbox_coder").one_of("type", {"DistancePointBBoxCoder"});
    if (priors().per_cell() != 1)
      options.fail("anchor_generator", "must give one anchor in each cell");
    add_layers(options, {.prefix = "gfl_", .outputs_per_side = bins_});
    integral_ = add<Integral>("integral", bins_);
  }

  LevelMaps forward_level(const at::Tensor& map, std::size_t level,
                          const ForwardContext& context) const override {
    LevelMaps maps = ScaledTowersHead::forward_level(map, level, context);
    maps.extras = maps.deltas;
    const at::Tensor sides = maps.extras.permute({0, 2, 3, 1}).unflatten(3, {4, bins_});
    maps.deltas = (integral_->forward(sides) * priors().strides()[level]).permute({0, 3, 1, 2});
    return maps;
  }

  std::int64_t bins_;
  std::unique_ptr<DistributionLoss> distribution_loss_;
  std::shared_ptr<Integral> integral_;
};

}  // namespace

void register_gfl(Registry& registry) {
  registry.add<DenseHead, GflHead>("mmdet.GFLHead");
  add_single_stage_detector(registry, "mmdet.GFL", "GFLHead");
}

}  // namespace keel::detection
