#include "models/tasks/detection/networks/regression.h"

#include <ATen/ATen.h>

#include "models/ops/boxes/measures.h"

namespace keel::detection {

Regression::Regression(const Options& head, const Defaults& defaults, const Registry& registry,
                       std::unique_ptr<BoxCoder> coder)
    : coder_(coder ? std::move(coder)
                   : registry.build<BoxCoder>(defaults.section(head, "bbox_coder"), {},
                                              "DeltaXYWHBBoxCoder")),
      loss_(registry.build<BoxLoss>(defaults.section(head, "loss_bbox"), {})),
      compares_boxes_(head.get_or("reg_decoded_bbox", loss_->needs_boxes())) {
  if (loss_->needs_boxes() && !compares_boxes_) {
    head.fail("reg_decoded_bbox", "must be true, since loss_bbox measures the overlap of boxes");
  }
}

at::Tensor Regression::loss(const at::Tensor& deltas, const Targets& targets,
                            const at::Tensor& count,
                            const std::optional<at::Tensor>& object_weights) const {
  const at::Tensor weights = object_weights.value_or(targets.is_object);
  if (compares_boxes_)
    return (*loss_)(coder_->decode(targets.priors, deltas), targets.boxes, weights, count);
  // A candidate without an object may have infinite targets, which a weight of 0 would not hide.
  const at::Tensor codes = coder_->encode(targets.priors, targets.boxes)
                               .masked_fill_(~targets.is_object.unsqueeze(2), 0);
  return (*loss_)(deltas, codes, weights, count);
}

at::Tensor Regression::overlaps(const at::Tensor& deltas, const Targets& targets) const {
  return iou_of(coder_->decode(targets.priors, deltas.detach()), targets.boxes)
      .squeeze(2)
      .masked_fill_(~targets.is_object, 0);
}

}  // namespace keel::detection
