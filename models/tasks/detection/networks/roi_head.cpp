#include "models/tasks/detection/networks/roi_head.h"

namespace keel::detection {

RoiHead::RoiHead(const Options& options, const Context& context)
    : init_(options),
      teacher_(context.train_cfg, context.registry, {.for_proposals = true}),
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

at::Tensor RoiHead::regions(const Features& maps, const at::Tensor& boxes,
                            const ForwardContext& context) const {
  return context.output(*this, extractor_->extract(maps, boxes));
}

Fields RoiHead::loss(const Features& maps, const Detections& proposals, const ImageMetas& images,
                     const ForwardContext& context) const {
  const Targets targets = teacher_.teach(proposals.boxes, proposals.labels.ge(0), images,
                                         class_count(), context.key.fold(path()));
  return box_head_->loss(regions(maps, targets.priors, context), targets, context);
}

Detections RoiHead::detect(const Features& maps, const Detections& proposals, const ImageMetas& images,
                           const ForwardContext& context) const {
  return box_head_->detect(regions(maps, proposals.boxes, context), proposals, images, context);
}

}  // namespace keel::detection
