#include "models/tasks/detection/networks/anchor_head.h"
#include "models/tasks/detection/networks/detector.h"
#include "models/tasks/detection/networks/tower.h"

namespace keel::detection {
namespace {

// Upstream has no defaults for these sections. These are the values of its recipe for COCO.
constexpr const char* kOneStageDefaults = R"(
train_cfg: {assigner: {pos_iou_thr: 0.5, neg_iou_thr: 0.4}}
test_cfg: {nms_pre: 1000, min_bbox_size: 0, score_thr: 0.05, nms: {iou_threshold: 0.5}, max_per_img: 100})";

class RetinaHead final : public AnchorHead {
 public:
  RetinaHead(const Options& options, const Context& context)
      : AnchorHead(options, context,
                   "{octave_base_scale: 4, scales_per_octave: 3, ratios: [0.5, 1, 2], "
                   "strides: [8, 16, 32, 64, 128]}",
                   "{type: Normal, layer: Conv2d, std: 0.01, "
                   "override: {type: Normal, name: retina_cls, std: 0.01, bias_prob: 0.01}}") {
    const auto depth = options.get_or<std::int64_t>("stacked_convs", 4, {0, 64});
    const auto norm = ConvModule::read_norm(options);
    const auto [in, hidden, logits, deltas] = channels();
    class_tower_ = add<Tower>("cls_convs", in, hidden, depth, norm);
    box_tower_ = add<Tower>("reg_convs", in, hidden, depth, norm);
    classes_ = add<Conv2d>("retina_cls", ConvShape{depth > 0 ? hidden : in, logits, 3},
                           ConvStyle{.bias = true});
    classes_->class_rows = logit_rows();
    boxes_ = add<Conv2d>("retina_reg", ConvShape{depth > 0 ? hidden : in, deltas, 3},
                         ConvStyle{.bias = true});
  }

 private:
  std::pair<at::Tensor, at::Tensor> forward_level(const at::Tensor& map,
                                                  const ForwardContext& context) const override {
    return {classes_->forward(class_tower_->forward(map, context), context),
            boxes_->forward(box_tower_->forward(map, context), context)};
  }

  std::shared_ptr<Tower> class_tower_;
  std::shared_ptr<Tower> box_tower_;
  std::shared_ptr<Conv2d> classes_;
  std::shared_ptr<Conv2d> boxes_;
};

class RetinaNet final : public Detector {
 public:
  RetinaNet(const Options& options, const Context& context,
            const Defaults& defaults = Defaults(kOneStageDefaults))
      : Detector(options, context),
        head_(adopt("bbox_head", context.registry.build<AnchorHead>(
                                     options.required_section("bbox_head"),
                                     {context.registry, channels(), context.data.classes,
                                      defaults.section(options, "train_cfg")},
                                     "RetinaHead"))),
        shortlist_(defaults.section(options, "test_cfg"),
                   {.score_thr = true, .min_bbox_size = true}) {}

  std::int64_t class_count() const override { return head_->class_count(); }
  void check_data(const Dataset& dataset, const DataCheck& check) const override {
    head_->check_data(dataset, check);
  }

 private:
  Fields head_losses(const Features& maps, const ImageMetas& images,
                     const ForwardContext& context) const override {
    const auto [of_classes, of_boxes] = head_->loss(head_->forward(maps, context), images, context);
    return {{"loss_cls", of_classes}, {"loss_bbox", of_boxes}};
  }

  Detections detect(const Features& maps, const ImageMetas& images,
                    const ForwardContext& context) const override {
    const Detections best = head_->best(head_->forward(maps, context), images, shortlist_.per_level,
                                        /*label_by_level=*/false);
    return shortlist_.selection.select(best.scaled(images.to_original));
  }

  std::shared_ptr<AnchorHead> head_;
  Shortlist shortlist_;
};

}  // namespace

void register_retinanet(Registry& registry) {
  registry.add<AnchorHead, RetinaHead>("mmdet.RetinaHead");
  registry.add<Model, RetinaNet>("mmdet.RetinaNet");
}

}  // namespace keel::detection
