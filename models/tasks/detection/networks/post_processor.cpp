#include "models/tasks/detection/networks/post_processor.h"

#include <ATen/ATen.h>

#include "models/augment/instance_masks.h"
#include "models/ops/boxes/boxes.h"
#include "models/ops/boxes/measures.h"
#include "models/tasks/detection/fields.h"
#include "runtime/model/tracing.h"

namespace keel::detection {

void Detections::set_masks(const std::vector<std::vector<RunMask>>& images,
                           const at::Tensor& sizes) {
  std::vector<at::Tensor> runs;
  std::ranges::transform(images, std::back_inserter(runs), pack_masks);
  masks = {{kFoundMasks, at::pad_sequence(runs, /*batch_first=*/true, -1)},
           {kFoundMaskSizes, sizes}};
}

Detections Detections::scaled(const at::Tensor& factors) const {
  Detections result = *this;
  result.boxes = boxes * at::cat({factors, factors}, 1).unsqueeze(1).to(boxes.dtype());
  return result;
}

Fields Detections::fields() const {
  Fields all{{kFoundBoxes, boxes}, {kFoundScores, scores}, {kFoundLabels, labels}};
  for (const auto& [name, field] : masks) all[name] = field;
  return all;
}

PostProcessor::PostProcessor(const Options& options, Keys keys)
    : score_above_(keys.score_thr ? options.get_or("score_thr", 0.0, kFraction) : -1),
      side_above_(keys.min_bbox_size ? options.get_or("min_bbox_size", -1.0) : -1),
      most_(options.get_or<std::int64_t>("max_per_img", -1, {-1, 1e6})) {
  const Options nms = options.required_section("nms");
  const bool is_soft = nms.one_of("type", {"nms", "soft_nms"}) == "soft_nms";
  nms.supports_only("offset", "0");
  nms.inapplicable({"split_thr"});
  const char* limit = nms.has("iou_thr") ? "iou_thr" : "iou_threshold";
  overlap_limit_ = is_soft ? nms.get_or(limit, 0.3, kFraction) : nms.get<double>(limit, kFraction);
  across_labels_ = nms.get_or("class_agnostic", false);
  if (!is_soft) return;
  using Method = kernels::Softening::Method;
  softening_ = {
      nms.choice(
          "method",
          {{"linear", Method::linear}, {"gaussian", Method::gaussian}, {"naive", Method::naive}},
          Method::linear),
      overlap_limit_, nms.get_or("sigma", 0.5, kPositive),
      nms.get_or("min_score", 1e-3, kFraction)};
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

  const bool is_limited = most_ > 0 && (most_ < order.size(1) || is_traced());
  const std::int64_t most = is_limited ? most_ : order.size(1);
  const at::Tensor groups = across_labels_ ? labels.clamp_max(0) : labels;
  const auto [kept, lowered] =
      softening_ ? suppress_softly(boxes, scores, groups, *softening_, most)
                 : std::tuple{suppress_overlaps(boxes, groups, overlap_limit_, most), at::Tensor()};
  const at::Tensor none = kept.lt(0);
  const at::Tensor places = kept.clamp_min(0);
  return {.boxes = take_each(boxes, places).masked_fill_(none.unsqueeze(2), 0),
          .scores = softening_ ? lowered : take_each(scores, places).masked_fill_(none, 0),
          .labels = take_each(labels, places).masked_fill_(none, -1),
          .priors = found.priors.defined() ? take_each(found.priors, take_each(order, places))
                                           : at::Tensor()};
}

}  // namespace keel::detection
