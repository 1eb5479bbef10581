#include "models/tasks/detection/networks/anchor_head.h"
#include "models/tasks/detection/networks/detector.h"
#include "models/tasks/detection/networks/roi_head.h"
#include "models/tasks/detection/networks/tower.h"

namespace keel::detection {
namespace {

// Upstream has no defaults for these sections. These are the values of its recipe for COCO.
constexpr const char* kTwoStageTraining = R"(
rpn:
  assigner: {pos_iou_thr: 0.7, neg_iou_thr: 0.3, min_pos_iou: 0.3}
  sampler: {type: RandomSampler, num: 256, pos_fraction: 0.5}
rpn_proposal: {nms_pre: 2000, min_bbox_size: 0, nms: {iou_threshold: 0.7}, max_per_img: 1000}
rcnn:
  assigner: {pos_iou_thr: 0.5, neg_iou_thr: 0.5, match_low_quality: false}
  sampler: {type: RandomSampler, num: 512, pos_fraction: 0.25})";

constexpr const char* kTwoStageTesting = R"(
rpn: {nms_pre: 1000, min_bbox_size: 0, nms: {iou_threshold: 0.7}, max_per_img: 1000}
rcnn: {score_thr: 0.05, nms: {iou_threshold: 0.5}, max_per_img: 100})";

class RpnHead final : public AnchorHead {
 public:
  RpnHead(const Options& options, const Context& context)
      : AnchorHead(options, context,
                   "{scales: [8, 16, 32], ratios: [0.5, 1, 2], strides: [4, 8, 16, 32, 64]}",
                   "{type: Normal, layer: Conv2d, std: 0.01}") {
    const auto [in, hidden, logits, deltas] = channels();
    if (const auto depth = options.get_or<std::int64_t>("num_convs", 1, {1, 64}); depth > 1) {
      tower_ = add<Tower>("rpn_conv", in, hidden, depth, std::nullopt);
    } else {
      conv_ =
          add<Conv2d>("rpn_conv", ConvShape{in, hidden, 3}, ConvStyle{.bias = true, .relu = true});
    }
    classes_ = add<Conv2d>("rpn_cls", ConvShape{hidden, logits, 1}, ConvStyle{.bias = true});
    boxes_ = add<Conv2d>("rpn_reg", ConvShape{hidden, deltas, 1}, ConvStyle{.bias = true});
  }

 private:
  std::pair<at::Tensor, at::Tensor> forward_level(const at::Tensor& map,
                                                  const ForwardContext& context) const override {
    const at::Tensor hidden = tower_ ? tower_->forward(map, context) : conv_->forward(map, context);
    return {classes_->forward(hidden, context), boxes_->forward(hidden, context)};
  }

  // One or the other, since upstream names their weights differently.
  std::shared_ptr<Tower> tower_;
  std::shared_ptr<Conv2d> conv_;
  std::shared_ptr<Conv2d> classes_;
  std::shared_ptr<Conv2d> boxes_;
};

// The parts of a two-stage detector's `train_cfg` and `test_cfg`.
class Stages {
 public:
  explicit Stages(Options model) : model_(std::move(model)) {}

  Options training(std::string_view key) const {
    return training_.section(model_.section("train_cfg"), key);
  }
  Options testing(std::string_view key) const {
    return testing_.section(model_.section("test_cfg"), key);
  }
  // As upstream, a config that says how to train the RPN, and not how it proposes then, has it
  // propose as in testing.
  Options proposing() const {
    const Options own = model_.section("train_cfg");
    return own.has("rpn") && !own.has("rpn_proposal") ? testing("rpn") : training("rpn_proposal");
  }

 private:
  Options model_;
  Defaults training_{kTwoStageTraining};
  Defaults testing_{kTwoStageTesting};
};

class FasterRcnn final : public Detector {
 public:
  FasterRcnn(const Options& options, const Context& context)
      : FasterRcnn(options, context, Stages(options)) {}

  std::int64_t class_count() const override { return roi_head_->class_count(); }
  void check_data(const Dataset& dataset, const DataCheck& check) const override {
    rpn_->check_data(dataset, check);
  }

 private:
  static constexpr PostProcessor::Keys kProposalKeys{.score_thr = false, .min_bbox_size = true};

  FasterRcnn(const Options& options, const Context& context, const Stages& stages)
      : Detector(options, context),
        rpn_(adopt("rpn_head",
                   context.registry.build<AnchorHead>(
                       options.required_section("rpn_head"),
                       {context.registry, channels(), Classes{.count = 1}, stages.training("rpn")},
                       "RPNHead"))),
        roi_head_(adopt("roi_head", context.registry.build<RoiHead>(
                                        options.required_section("roi_head"),
                                        {context.registry, channels(), context.data.classes,
                                         stages.training("rcnn")},
                                        "StandardRoIHead"))),
        in_training_(stages.proposing(), kProposalKeys),
        in_testing_(stages.testing("rpn"), kProposalKeys),
        selection_(stages.testing("rcnn"), {.score_thr = true, .min_bbox_size = false}) {
    options.section("rpn_head").supports_only("num_classes", "1");
  }

  // Proposals of different levels never suppress one another.
  Detections propose(const AnchorHead::Output& output, const ImageMetas& images,
                     const Shortlist& shortlist) const {
    return shortlist.selection.select(
        rpn_->best(output, images, shortlist.per_level, /*label_by_level=*/true));
  }

  Fields head_losses(const Features& maps, const ImageMetas& images,
                     const ForwardContext& context) const override {
    const AnchorHead::Output output = rpn_->forward(maps, context);
    ImageMetas of_one_class = images;
    of_one_class.labels = images.labels.clamp_max(0);
    const auto [of_classes, of_boxes] = rpn_->loss(output, of_one_class, context);
    Fields losses{{"loss_rpn_cls", of_classes}, {"loss_rpn_bbox", of_boxes}};
    for (const auto& [name, loss] :
         roi_head_->loss(maps, propose(output, images, in_training_), images, context)) {
      losses[name] = loss;
    }
    return losses;
  }

  Detections detect(const Features& maps, const ImageMetas& images,
                    const ForwardContext& context) const override {
    const Detections proposals = propose(rpn_->forward(maps, context), images, in_testing_);
    return selection_.select(
        roi_head_->detect(maps, proposals, images, context).scaled(images.to_original));
  }

  std::shared_ptr<AnchorHead> rpn_;
  std::shared_ptr<RoiHead> roi_head_;
  Shortlist in_training_;
  Shortlist in_testing_;
  PostProcessor selection_;
};

}  // namespace

void register_faster_rcnn(Registry& registry) {
  registry.add<AnchorHead, RpnHead>("mmdet.RPNHead");
  registry.add<RoiExtractor, RoiExtractor>("mmdet.SingleRoIExtractor");
  registry.add<BoxHead, BoxHead>("mmdet.Shared2FCBBoxHead");
  registry.add<RoiHead, RoiHead>("mmdet.StandardRoIHead");
  registry.add<Model, FasterRcnn>("mmdet.FasterRCNN");
}

}  // namespace keel::detection
