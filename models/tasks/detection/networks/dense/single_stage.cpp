#include "models/tasks/detection/networks/dense/dense_head.h"
#include "models/tasks/detection/networks/detector.h"

namespace keel::detection {
namespace {

// A dense head whose best boxes, after non-maximum suppression, are the detections.
class SingleStageDetector final : public Detector {
 public:
  SingleStageDetector(const Options& options, const Context& context, std::string_view default_head)
      : SingleStageDetector(options, context, default_head,
                            Defaults(kDefaults).section(options, "test_cfg")) {}

  std::int64_t class_count() const override { return head_->class_count(); }

  void check_data(const Dataset& dataset, const DataCheck& check) const override {
    head_->check_data(dataset, check);
  }

 private:
  // Upstream has no default for this section. These are the values of RetinaNet's recipe for COCO.
  static constexpr const char* kDefaults = R"(
test_cfg:
  {nms_pre: 1000, min_bbox_size: 0, score_thr: 0.05, nms: {iou_threshold: 0.5}, max_per_img: 100})";

  SingleStageDetector(const Options& options, const Context& context, std::string_view default_head,
                      const Options& test_cfg)
      : Detector(options, context),
        head_(adopt("bbox_head", context.registry.build<DenseHead>(
                                     options.required_section("bbox_head"),
                                     {context.registry, channels(), context.data.classes,
                                      options.section("train_cfg"), test_cfg},
                                     default_head))),
        top_(test_cfg, {.score_thr = true, .min_bbox_size = true}) {}

  ImageMetas::Extras extras() const override { return head_->extras(); }

  Json mask_notes() const override { return head_->mask_notes(); }

  Fields head_outputs(const Features& maps, const ImageMetas& /*images*/,
                      const ForwardContext& context) const override {
    const DenseHead::Output output = head_->forward(maps, context);
    Fields fields{{"logits", output.logits}, {"deltas", output.deltas}};
    if (output.quality.defined()) fields["quality"] = output.quality;
    if (output.prototypes.defined()) {
      fields["kernels"] = output.extras;
      fields["prototypes"] = output.prototypes;
    }
    return fields;
  }

  Fields head_losses(const Features& maps, const ImageMetas& images,
                     const ForwardContext& context) const override {
    return head_->loss(head_->forward(maps, context), images, context);
  }

  Detections detect(const Features& maps, const ImageMetas& images,
                    const ForwardContext& context) const override {
    return head_->detect(head_->forward(maps, context), images, top_);
  }

  std::shared_ptr<DenseHead> head_;
  TopCandidates top_;
};

}  // namespace

void add_single_stage_detector(Registry& registry, std::string_view name,
                               std::string_view default_head) {
  registry.add<Model>(name, [head = std::string(default_head)](const Options& options,
                                                               const Model::Context& context) {
    return std::make_unique<SingleStageDetector>(options, context, head);
  });
}

}  // namespace keel::detection
