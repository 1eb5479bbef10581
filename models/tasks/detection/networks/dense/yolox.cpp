// Ge et al., 2021, "YOLOX: Exceeding YOLO Series in 2021". It matches MMDetection's YOLOXHead and
// YOLOXModeSwitchHook.
#include <limits>

#include "models/nn/csp_layer.h"
#include "models/nn/fill.h"
#include "models/ops/boxes/measures.h"
#include "models/tasks/detection/networks/dense/dense_head.h"
#include "models/tasks/detection/networks/detector.h"
#include "models/tasks/detection/networks/tower.h"
#include "runtime/data/transform.h"
#include "runtime/engine/hook.h"

namespace keel::detection {
namespace {

// Each prior is its own cell.
class CellGenerator final : public PriorGenerator {
 public:
  CellGenerator(const Options& options, const Context& context)
      : PriorGenerator(options, context, {8, 16, 32}) {
    for (const double stride : strides())
      add_level(at::tensor({0.0, 0.0, stride, stride}, at::kFloat).unsqueeze(0));
  }
};

// The box's centre from the cell's corner, and the logarithms of its sides, all in cells.
class CellCoder final : public BoxCoder {
 public:
  explicit CellCoder(double most_exponent)
      : BoxCoder(/*clips=*/false), most_exponent_(most_exponent) {}

  at::Tensor encode(const at::Tensor& priors, const at::Tensor& boxes) const override {
    const at::Tensor cell = sides_of(priors);
    return at::cat(
        {(centres_of(boxes) - top_left(priors)) / cell, (sides_of(boxes) / cell + 1e-8).log_()},
        -1);
  }

  at::Tensor decode(const at::Tensor& priors, const at::Tensor& deltas) const override {
    const at::Tensor cell = sides_of(priors);
    return from_centred(at::cat({deltas.narrow(-1, 0, 2) * cell + top_left(priors),
                                 deltas.narrow(-1, 2, 2).clamp_max(most_exponent_).exp() * cell},
                                -1));
  }

 private:
  double most_exponent_;
};

// Every level has layers of its own. An output's `quality` is its objectness.
class YoloxHead final : public DenseHead {
 public:
  YoloxHead(const Options& options, const Context& context)
      : YoloxHead(options, context, Defaults(kDefaults)) {}

  void add_l1_loss_from(std::int64_t step) { first_step_with_l1_ = step; }

  // Each loss is reduced as its config says, and is then divided by the number of positives.
  Fields loss(const Output& output, const ImageMetas& images,
              const ForwardContext& context) const override {
    const Targets all = targets_for(output, images, context);
    const at::Tensor count = all.is_object.sum().clamp_min_(1);
    const at::Tensor objectness = all.sampled.take(output.quality);
    Targets objects = objects_among(all, images);
    objects.weights = objects.is_object.to(objectness.dtype());
    const at::Tensor deltas = objects.sampled.take(output.deltas);
    Fields losses{
        {"loss_cls", class_loss(output, objects, count * class_count(),
                                regression().overlaps(deltas, objects))},
        {"loss_bbox", regression().loss(deltas, objects, count)},
        {"loss_obj", (*objectness_loss_)(objectness, all.is_object.to(objectness.dtype()),
                                         all.weights, at::full_like(count, objectness.numel()))}};
    if (context.step >= first_step_with_l1_) {
      const at::Tensor codes = regression().coder().encode(objects.priors.to(deltas.dtype()),
                                                           objects.boxes.to(deltas.dtype()));
      losses["loss_l1"] = (*l1_loss_)(deltas, codes, objects.is_object, 4 * count);
    }
    for (auto& [name, loss] : losses) loss = loss / count;
    return losses;
  }

  // A prior stands only for its best class, and the threshold applies to its score times its
  // objectness.
  Detections detect(const Output& output, const ImageMetas& images,
                    const TopCandidates& top) const override {
    const auto [logits, labels] = output.logits.max(2);
    const Detections all{regression().coder().decode(output.priors.boxes, output.deltas),
                         logits.to(output.quality.dtype()).sigmoid() * output.quality.sigmoid(),
                         labels};
    return top.post_processor.select(all.scaled(images.to_original));
  }

 private:
  static constexpr const char* kDefaults = R"(
assigner: {type: SimOTAAssigner}
loss_cls: {type: CrossEntropyLoss, use_sigmoid: true, reduction: sum}
loss_bbox: {type: IoULoss, mode: square, eps: 1e-16, reduction: sum, loss_weight: 5}
loss_obj: {type: CrossEntropyLoss, use_sigmoid: true, reduction: sum}
loss_l1: {type: L1Loss, reduction: sum})";

  YoloxHead(const Options& options, const Context& context, const Defaults& defaults)
      : DenseHead(options, context, defaults, CspStyle::kInit,
                  {.priors = std::make_unique<CellGenerator>(
                       options, PriorGenerator::Context{std::ssize(context.in_channels)}),
                   .coder = std::make_unique<CellCoder>(kMostExponent)}),
        objectness_loss_(
            context.registry.build<ScoreLoss>(defaults.section(options, "loss_obj"), {})),
        l1_loss_(context.registry.build<BoxLoss>(defaults.section(options, "loss_l1"), {})) {
    require_overlap_loss(options);
    require_quality_loss(options);
    options.supports_only("dcn_on_last_conv", "false");
    context.test_cfg.inapplicable({"nms_pre"});
    ConvModuleConfig convs = CspStyle::read(options, CspFamily::darknet).convs;
    convs.bias = read_conv_bias(options, "conv_bias");
    const auto depth = options.get_or<std::int64_t>("stacked_convs", 2, {1, 64});
    const auto [in, hidden, logits, deltas] = channels();
    for (std::size_t level = 0; level < priors().strides().size(); ++level) {
      class_towers_->emplace<Tower>(in, hidden, depth, convs);
      box_towers_->emplace<Tower>(in, hidden, depth, convs);
      classes_->emplace<Conv2d>(ConvShape{hidden, logits, 1}, ConvStyle{.bias = true})->class_rows =
          logit_rows();
      boxes_->emplace<Conv2d>(ConvShape{hidden, deltas, 1}, ConvStyle{.bias = true});
      objectness_->emplace<Conv2d>(ConvShape{hidden, 1, 1}, ConvStyle{.bias = true});
    }
  }

  void set_starting_biases() const override {
    fill_biases(*classes_, kRareClassBias);
    fill_biases(*objectness_, kRareClassBias);
  }

  // As upstream, the priors in a batch's padding take part too.
  at::Tensor usable(const Priors& priors, const ImageMetas& images) const override {
    return images.sizes.new_ones({images.sizes.size(0), priors.boxes.size(0)}, at::kBool);
  }

  LevelMaps forward_level(const at::Tensor& map, std::size_t level,
                          const ForwardContext& context) const override {
    const at::Tensor for_boxes = box_towers_->at(level).forward(map, context);
    return {classes_->at(level).forward(class_towers_->at(level).forward(map, context), context),
            boxes_->at(level).forward(for_boxes, context),
            objectness_->at(level).forward(for_boxes, context)};
  }

  std::unique_ptr<ScoreLoss> objectness_loss_;
  std::unique_ptr<BoxLoss> l1_loss_;
  std::int64_t first_step_with_l1_ = std::numeric_limits<std::int64_t>::max();
  std::shared_ptr<MapLayers> class_towers_ = add<MapLayers>("multi_level_cls_convs");
  std::shared_ptr<MapLayers> box_towers_ = add<MapLayers>("multi_level_reg_convs");
  std::shared_ptr<MapLayers> classes_ = add<MapLayers>("multi_level_conv_cls");
  std::shared_ptr<MapLayers> boxes_ = add<MapLayers>("multi_level_conv_reg");
  std::shared_ptr<MapLayers> objectness_ = add<MapLayers>("multi_level_conv_obj");
};

// For the last epochs, it leaves the strong augmentations out and adds the head's L1 loss.
class YoloxModeSwitchHook final : public Hook {
 public:
  YoloxModeSwitchHook(const Options& options, const Context& context)
      : skipped_(options.get_or<std::vector<std::string>>("skip_type_keys",
                                                          {"Mosaic", "RandomAffine", "MixUp"})) {
    const auto last_epochs = options.get_or<std::int64_t>("num_last_epochs", 15, kCountOrZero);
    if (!context.train_dataset) return;
    if (!context.timeline.by_epoch)
      options.fail("num_last_epochs", "counts epochs, and train_cfg counts iterations");
    // As upstream, the switch comes one epoch sooner than `num_last_epochs` says.
    const std::int64_t epochs_before =
        std::max(context.timeline.max_epochs() - last_epochs - 1, 0L);
    change_.first_step = epochs_before * context.timeline.steps_per_epoch + 1;

    Options dataset = *context.train_dataset;
    while (!dataset.has("pipeline") && dataset.has("dataset")) dataset = dataset.section("dataset");
    if (!dataset.has("pipeline"))
      options.fail({},
                   "needs a training dataset with one pipeline, such as a MultiImageMixDataset");
    std::vector<Options> steps = dataset.sections("pipeline");
    remove_steps(steps, {skipped_.begin(), skipped_.end()});
    change_.pipeline = std::make_shared<Pipeline>(steps, *context.registry);
    change_.tell_model = [step = change_.first_step](Model& model) {
      for (Layer* layer : model.descendants()) {
        if (auto* head = dynamic_cast<YoloxHead*>(layer)) head->add_l1_loss_from(step);
      }
    };
  }

  bool allows_working_ahead() const override { return true; }
  std::vector<Switch> switches() const override { return {change_}; }

  void before_train_epoch(Run& run) override {
    if (run.step + 1 != change_.first_step) return;
    run.log.info("Switching off {}, and adding the L1 loss", fmt::join(skipped_, ", "));
  }

 private:
  std::vector<std::string> skipped_;
  Switch change_{};
};

// Upstream averages BatchNorm's statistics over the ranks before a validation. Keel does so in
// every step, which leaves this hook nothing to do.
class SyncNormHook final : public Hook {
 public:
  explicit SyncNormHook(const Options& /*options*/) {}
  bool allows_working_ahead() const override { return true; }
};

}  // namespace

void register_yolox(Registry& registry) {
  registry.add<DenseHead, YoloxHead>("mmdet.YOLOXHead");
  add_single_stage_detector(registry, "mmdet.YOLOX", "YOLOXHead");
  registry.add<Hook, YoloxModeSwitchHook>("mmdet.YOLOXModeSwitchHook");
  registry.add<Hook, SyncNormHook>("mmdet.SyncNormHook");
}

}  // namespace keel::detection
