#include "models/tasks/detection/networks/post_processor.h"

#include <ATen/ATen.h>

#include "models/ops/boxes/boxes.h"
#include "models/ops/boxes/measures.h"
#include "models/tasks/detection/fields.h"

namespace keel::detection {

Detections Detections::scaled(const at::Tensor& factors) const {
  return {boxes * at::cat({factors, factors}, 1).unsqueeze(1).to(boxes.dtype()), scores, labels,
          score_factors};
}

Fields Detections::fields() const {
  return {{kFoundBoxes, boxes}, {kFoundScores, scores}, {kFoundLabels, labels}};
}

PostProcessor::PostProcessor(const Options& options, Keys keys)
    : score_above_(keys.score_thr ? options.get_or("score_thr", 0.0, kFraction) : -1),
      side_above_(keys.min_bbox_size ? options.get_or("min_bbox_size", -1.0) : -1),
      most_(options.get<std::int64_t>("max_per_img", {-1, 1e6})) {
  const Options nms = options.required_section("nms");
  nms.one_of("type", {"nms"});
  nms.supports_only("offset", "0");
  nms.inapplicable({"split_thr"});
  overlap_limit_ = nms.get<double>(nms.has("iou_thr") ? "iou_thr" : "iou_threshold", kFraction);
  across_labels_ = nms.get_or("class_agnostic", false);
}

Detections PostProcessor::select(const Detections& found) const {
  // A NaN fails these comparisons, so its box is dropped.
  at::Tensor sound = found.labels.ge(0) & found.scores.gt(score_above_) &
                     sides_of(found.boxes).amin(2).gt(side_above_);
  at::Tensor final_scores = found.scores;
  if (found.score_factors.defined()) {
    final_scores = final_scores * found.score_factors;
    sound &= final_scores.ge(0);
  }
  const auto [scores, order] =
      at::where(sound, final_scores, -1).sort(/*stable=*/true, 1, /*descending=*/true);
  const at::Tensor boxes = take_each(found.boxes, order);
  const at::Tensor labels = take_each(found.labels, order).masked_fill_(scores.lt(0), -1);

  const std::int64_t most = most_ > 0 ? std::min(most_, order.size(1)) : order.size(1);
  const at::Tensor kept =
      suppress_overlaps(boxes, across_labels_ ? labels.clamp_max(0) : labels, overlap_limit_, most);
  const at::Tensor none = kept.lt(0);
  const at::Tensor places = kept.clamp_min(0);
  return {take_each(boxes, places).masked_fill_(none.unsqueeze(2), 0),
          take_each(scores, places).masked_fill_(none, 0),
          take_each(labels, places).masked_fill_(none, -1)};
}

}  // namespace keel::detection
