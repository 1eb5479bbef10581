// The second stage of Girshick, 2015, "Fast R-CNN". It matches MMDetection's StandardRoIHead.
#include "models/nn/init_config.h"
#include "models/tasks/detection/networks/box_head.h"
#include "models/tasks/detection/networks/detector.h"
#include "models/tasks/detection/networks/roi_extractor.h"
#include "models/tasks/detection/networks/roi_head.h"

namespace keel::detection {
namespace {

class StandardRoiHead final : public RoiHead {
 public:
  StandardRoiHead(const Options& options, const Context& context)
      : init_(options),
        target_builder_(
            context.registry.build<Assigner>(context.train_cfg.required_section("assigner"),
                                             {.for_proposals = true}, "MaxIoUAssigner"),
            context.train_cfg, context.registry, {.for_proposals = true}),
        extractor_(
            context.registry.build<RoiExtractor>(options.required_section("bbox_roi_extractor"),
                                                 {context.in_channels}, "SingleRoIExtractor")),
        box_head_(adopt("bbox_head", context.registry.build<BoxHead>(
                                         options.section("bbox_head"),
                                         {context.registry, extractor_->shape(), context.classes},
                                         "Shared2FCBBoxHead"))) {
    for (const char* key : {"shared_head", "mask_roi_extractor", "mask_head"}) {
      options.supports_only(key, "null");
    }
  }

  std::int64_t class_count() const override { return box_head_->class_count(); }
  void initialize(const InitContext& context) override { init_.apply(*this, context); }

  Fields raw_outputs(const Features& maps, const Detections& proposals,
                     const ForwardContext& context) const override {
    const auto [logits, deltas] =
        box_head_->forward(regions(maps, proposals.boxes, context), context);
    const at::IntArrayRef shape = proposals.labels.sizes();
    return {{"logits", logits.unflatten(0, shape)}, {"deltas", deltas.unflatten(0, shape)}};
  }

  Fields loss(const Features& maps, const Detections& proposals, const ImageMetas& images,
              const ForwardContext& context) const override {
    const Targets targets = target_builder_.build({proposals.boxes, proposals.labels.ge(0)}, images,
                                                  class_count(), context.key.fold(path()));
    return box_head_->loss(regions(maps, targets.priors, context), targets, context);
  }

  Detections detect(const Features& maps, const Detections& proposals, const ImageMetas& images,
                    const ForwardContext& context) const override {
    return box_head_->detect(regions(maps, proposals.boxes, context), proposals, images, context);
  }

 private:
  at::Tensor regions(const Features& maps, const at::Tensor& boxes,
                     const ForwardContext& context) const {
    return context.output(*this, extractor_->extract(maps, boxes));
  }

  InitConfig init_;
  TargetBuilder target_builder_;
  std::unique_ptr<RoiExtractor> extractor_;
  std::shared_ptr<BoxHead> box_head_;
};

}  // namespace

void register_standard_roi_head(Registry& registry) {
  registry.add<RoiExtractor, RoiExtractor>("mmdet.SingleRoIExtractor");
  registry.add<BoxHead, BoxHead>("mmdet.Shared2FCBBoxHead");
  registry.add<RoiHead, StandardRoiHead>("mmdet.StandardRoIHead");
}

}  // namespace keel::detection
