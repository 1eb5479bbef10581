// The two-stage detector of Ren et al., 2015, "Faster R-CNN: Towards Real-Time Object Detection
// with Region Proposal Networks". It matches MMDetection's TwoStageDetector, FasterRCNN,
// MaskRCNN and CascadeRCNN.
#include "models/tasks/detection/networks/dense/dense_head.h"
#include "models/tasks/detection/networks/detector.h"
#include "models/tasks/detection/networks/regions/roi_head.h"

namespace keel::detection {
namespace {

// Upstream has no defaults for these sections. These are the values of its recipe for COCO.
constexpr const char* kTwoStageTraining = R"(
rpn:
  sampler: {type: RandomSampler, num: 256, pos_fraction: 0.5}
rpn_proposal: {nms_pre: 2000, min_bbox_size: 0, nms: {iou_threshold: 0.7}, max_per_img: 1000}
rcnn:
  assigner: {pos_iou_thr: 0.5, neg_iou_thr: 0.5, match_low_quality: false}
  sampler: {type: RandomSampler, num: 512, pos_fraction: 0.25})";

constexpr const char* kTwoStageTesting = R"(
rpn: {nms_pre: 1000, min_bbox_size: 0, nms: {iou_threshold: 0.7}, max_per_img: 1000}
rcnn: {score_thr: 0.05, nms: {iou_threshold: 0.5}, max_per_img: 100})";

// The parts of a two-stage detector's `train_cfg` and `test_cfg`.
class Stages {
 public:
  explicit Stages(Options model) : model_(std::move(model)) {}

  Options training(std::string_view key) const {
    return training_.section(model_.section("train_cfg"), key);
  }
  // A cascade has a list.
  std::vector<Options> training_of_regions() const {
    const Options own = model_.section("train_cfg");
    return own.has("rcnn") ? own.one_or_many_sections("rcnn") : std::vector{training("rcnn")};
  }
  Options testing(std::string_view key) const {
    return testing_.section(model_.section("test_cfg"), key);
  }
  // The proposal settings for training. As upstream, a `train_cfg` that has `rpn` but no
  // `rpn_proposal` uses `test_cfg.rpn`.
  Options proposing() const {
    const Options own = model_.section("train_cfg");
    return own.has("rpn") && !own.has("rpn_proposal") ? testing("rpn") : training("rpn_proposal");
  }

 private:
  Options model_;
  Defaults training_{kTwoStageTraining};
  Defaults testing_{kTwoStageTesting};
};

// A dense head proposes regions, and an RoI head classifies each of them and corrects its box.
class TwoStageDetector final : public Detector {
 public:
  TwoStageDetector(const Options& options, const Context& context)
      : TwoStageDetector(options, context, Stages(options)) {}

  std::int64_t class_count() const override { return roi_head_->class_count(); }
  void check_data(const Dataset& dataset, const DataCheck& check) const override {
    rpn_->check_data(dataset, check);
  }

 private:
  static constexpr PostProcessor::Keys kProposalKeys{.score_thr = false, .min_bbox_size = true};

  TwoStageDetector(const Options& options, const Context& context, const Stages& stages)
      : Detector(options, context),
        rpn_(adopt("rpn_head", context.registry.build<DenseHead>(
                                   options.required_section("rpn_head"),
                                   {context.registry, channels(), Classes{.count = 1},
                                    stages.training("rpn"), stages.testing("rpn")},
                                   "RPNHead"))),
        roi_head_(adopt("roi_head", context.registry.build<RoiHead>(
                                        options.required_section("roi_head"),
                                        {context.registry, channels(), context.data.classes,
                                         stages.training_of_regions(), stages.testing("rcnn")},
                                        "StandardRoIHead"))),
        in_training_(stages.proposing(), kProposalKeys),
        in_testing_(stages.testing("rpn"), kProposalKeys) {
    options.section("rpn_head").supports_only("num_classes", "1");
  }

  ImageMetas::Extras extras() const override { return roi_head_->extras(); }
  Json mask_notes() const override { return roi_head_->mask_notes(); }

  // Proposals of different levels never suppress one another.
  Detections propose(const DenseHead::Output& output, const ImageMetas& images,
                     const TopCandidates& top) const {
    Detections best = rpn_->best(output, images, top.per_level, /*label_by_level=*/true);
    best.priors.reset();
    return top.post_processor.select(best);
  }

  Fields head_outputs(const Features& maps, const ImageMetas& images,
                      const ForwardContext& context) const override {
    const Detections proposals = propose(rpn_->forward(maps, context), images, in_testing_);
    Fields fields = roi_head_->raw_outputs(maps, proposals, images, context);
    fields["is_proposal"] = proposals.labels.ge(0);
    return fields;
  }

  Fields head_losses(const Features& maps, const ImageMetas& images,
                     const ForwardContext& context) const override {
    const DenseHead::Output output = rpn_->forward(maps, context);
    ImageMetas of_one_class = images;
    of_one_class.labels = images.labels.clamp_max(0);
    Fields losses;
    for (const auto& [name, loss] : rpn_->loss(output, of_one_class, context)) {
      losses["loss_rpn" + name.substr(name.find('_'))] = loss;
    }
    for (const auto& [name, loss] :
         roi_head_->loss(maps, propose(output, images, in_training_), images, context)) {
      losses[name] = loss;
    }
    return losses;
  }

  Detections detect(const Features& maps, const ImageMetas& images,
                    const ForwardContext& context) const override {
    const Detections proposals = propose(rpn_->forward(maps, context), images, in_testing_);
    return roi_head_->detect(maps, proposals, images, context);
  }

  std::shared_ptr<DenseHead> rpn_;
  std::shared_ptr<RoiHead> roi_head_;
  TopCandidates in_training_;
  TopCandidates in_testing_;
};

}  // namespace

void add_two_stage_detector(Registry& registry, std::string_view name) {
  registry.add<Model, TwoStageDetector>(name);
}

}  // namespace keel::detection
