// Lin et al., 2017, "Focal Loss for Dense Object Detection". It matches MMDetection's RetinaHead.
#include "models/tasks/detection/networks/dense/dense_head.h"
#include "models/tasks/detection/networks/detector.h"
#include "models/tasks/detection/networks/tower.h"

namespace keel::detection {
namespace {

class RetinaHead final : public DenseHead {
 public:
  RetinaHead(const Options& options, const Context& context)
      : DenseHead(options, context, Defaults(kDefaults), kInit) {
    const auto depth = options.get_or<std::int64_t>("stacked_convs", 4, {0, 64});
    const auto norm = ConvModule::read_norm(options);
    const auto [in, hidden, logits, deltas] = channels();
    class_tower_ =
        add<Tower>("cls_convs", in, hidden, depth, ConvModuleConfig{norm, Activation::relu});
    box_tower_ =
        add<Tower>("reg_convs", in, hidden, depth, ConvModuleConfig{norm, Activation::relu});
    const std::int64_t width = class_tower_->out_channels();
    classes_ = add<Conv2d>("retina_cls", ConvShape{width, logits, 3}, ConvStyle{.bias = true});
    classes_->class_rows = logit_rows();
    boxes_ = add<Conv2d>("retina_reg", ConvShape{width, deltas, 3}, ConvStyle{.bias = true});
  }

 private:
  // Upstream has no default assigner. This is the one of its recipe for COCO.
  static constexpr const char* kDefaults = R"(
anchor_generator:
  {octave_base_scale: 4, scales_per_octave: 3, ratios: [0.5, 1, 2], strides: [8, 16, 32, 64, 128]}
assigner: {pos_iou_thr: 0.5, neg_iou_thr: 0.4}
loss_cls: {type: CrossEntropyLoss, use_sigmoid: true}
loss_bbox: {type: SmoothL1Loss, beta: 0.1111111111111111})";
  static constexpr const char* kInit = R"({type: Normal, layer: Conv2d, std: 0.01,
    override: {type: Normal, name: retina_cls, std: 0.01, bias_prob: 0.01}})";

  LevelMaps forward_level(const at::Tensor& map, std::size_t /*level*/,
                          const ForwardContext& context) const override {
    return {classes_->forward(class_tower_->forward(map, context), context),
            boxes_->forward(box_tower_->forward(map, context), context)};
  }

  std::shared_ptr<Tower> class_tower_;
  std::shared_ptr<Tower> box_tower_;
  std::shared_ptr<Conv2d> classes_;
  std::shared_ptr<Conv2d> boxes_;
};

}  // namespace

void register_retinanet(Registry& registry) {
  registry.add<DenseHead, RetinaHead>("mmdet.RetinaHead");
  add_single_stage_detector(registry, "mmdet.RetinaNet", "RetinaHead");
}

}  // namespace keel::detection
