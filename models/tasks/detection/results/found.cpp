#include "models/tasks/detection/results/found.h"

#include <algorithm>

#include <ATen/ATen.h>

#include "models/augment/instance_masks.h"
#include "models/tasks/detection/fields.h"

namespace keel::detection {

std::vector<Found> found_in(const Fields& prediction, const Showing& showing) {
  const at::Tensor all_boxes = prediction.at(kFoundBoxes).to(at::kDouble);
  const at::Tensor all_scores = prediction.at(kFoundScores).to(at::kFloat);
  const auto boxes = all_boxes.accessor<double, 2>();
  const auto scores = all_scores.accessor<float, 1>();
  const auto labels = prediction.at(kFoundLabels).accessor<std::int64_t, 1>();
  const at::Tensor* runs = prediction.find(kFoundMasks);
  std::vector<RunMask> masks = runs ? unpack_masks(*runs, labels.size(0)) : std::vector<RunMask>();
  std::vector<Found> found;
  for (std::int64_t i = 0; i < labels.size(0) && labels[i] >= 0; ++i) {
    if (!(scores[i] >= showing.least_score(labels[i]))) continue;
    found.push_back({{boxes[i][0], boxes[i][1], boxes[i][2], boxes[i][3]}, labels[i], scores[i]});
    if (runs) found.back().mask = std::move(masks[i]);
  }
  return found;
}

Fields prediction_of(std::span<const Found> all, Size image, bool has_masks) {
  std::vector<double> boxes;
  std::vector<float> scores;
  std::vector<std::int64_t> labels;
  std::vector<RunMask> masks;
  for (const auto& [box, label, score, mask] : all) {
    boxes.insert(boxes.end(), {box.left, box.top, box.right, box.bottom});
    scores.push_back(score);
    labels.push_back(label);
    masks.push_back(mask.value_or(RunMask()));
  }
  Fields prediction{{kFoundBoxes, at::tensor(boxes, at::kFloat).view({std::ssize(all), 4})},
                    {kFoundScores, at::tensor(scores)},
                    {kFoundLabels, at::tensor(labels)}};
  if (!has_masks) return prediction;
  prediction[kFoundMasks] = pack_masks(masks);
  prediction[kFoundMaskSizes] = at::tensor({image.height, image.width});
  return prediction;
}

double shared_area(const Corners& a, const Corners& b) {
  return std::max(std::min(a.right, b.right) - std::max(a.left, b.left), 0.0) *
         std::max(std::min(a.bottom, b.bottom) - std::max(a.top, b.top), 0.0);
}

double overlap_of(const Corners& a, const Corners& b) {
  const double shared = shared_area(a, b);
  return shared > 0 ? shared / (a.width() * a.height() + b.width() * b.height() - shared) : 0;
}

Json encoded_mask(const RunMask& mask, Size image) {
  return {{"size", {image.height, image.width}},
          {"counts", Segmentation::encoding(mask, image).counts}};
}

}  // namespace keel::detection
