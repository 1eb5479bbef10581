#include <algorithm>
#include <ranges>

#include <ATen/ATen.h>

#include "models/augment/instance_masks.h"
#include "models/data/image_task.h"
#include "models/tasks/detection/data/record.h"
#include "models/tasks/detection/fields.h"
#include "models/tasks/detection/parts.h"

namespace keel::detection {
namespace {

// The least score of a detection that the confusion matrix counts, and the least IoU of a match.
constexpr double kCountedScore = 0.3;
constexpr double kCountedOverlap = 0.5;

struct FoundBox {
  Corners box;
  std::int64_t label;
  double score;
};

std::vector<FoundBox> boxes_above(const Fields& prediction, double min_score) {
  const at::Tensor all_boxes = prediction.at(kFoundBoxes).to(at::kDouble);
  const at::Tensor all_scores = prediction.at(kFoundScores).to(at::kDouble);
  const auto boxes = all_boxes.accessor<double, 2>();
  const auto scores = all_scores.accessor<double, 1>();
  const auto labels = prediction.at(kFoundLabels).accessor<std::int64_t, 1>();
  std::vector<FoundBox> found;
  for (std::int64_t i = 0; i < labels.size(0) && labels[i] >= 0 && scores[i] >= min_score; ++i) {
    found.push_back({{boxes[i][0], boxes[i][1], boxes[i][2], boxes[i][3]}, labels[i], scores[i]});
  }
  return found;
}

// The masks of the first `count` detections, or none for a model without masks.
std::vector<RunMask> first_masks(const Fields& prediction, std::size_t count) {
  const at::Tensor* runs = prediction.find(kFoundMasks);
  std::vector<RunMask> masks = runs ? unpack_masks(*runs) : std::vector<RunMask>();
  if (runs) masks.resize(count);
  return masks;
}

double overlap_of(const Corners& a, const Corners& b) {
  const double shared = std::max(std::min(a.right, b.right) - std::max(a.left, b.left), 0.0) *
                        std::max(std::min(a.bottom, b.bottom) - std::max(a.top, b.top), 0.0);
  return shared / (a.width() * a.height() + b.width() * b.height() - shared);
}

// From the best down, each detection takes the free object that it overlaps most, of any class.
void count_image(std::vector<Instance> free, const std::vector<FoundBox>& detections,
                 Confusions& confusions) {
  for (const FoundBox& found : detections) {
    const auto overlap = [&](const Instance& object) { return overlap_of(object.box, found.box); };
    const auto best = std::ranges::max_element(free, {}, overlap);
    if (best == free.end() || !(overlap(*best) >= kCountedOverlap)) {
      ++confusions[{kNoClass, found.label}];
    } else if (!best->ignored) {
      ++confusions[{best->label, found.label}];
      free.erase(best);
    }
  }
  for (const Instance& missed : free) {
    if (!missed.ignored) ++confusions[{missed.label, kNoClass}];
  }
}

class Detecting final : public ImageTask {
 public:
  using ImageTask::ImageTask;

  Json describe(const Fields& prediction, const Showing& showing) const override {
    Json all = Json::array();
    for (const FoundBox& found : boxes_above(prediction, showing.min_score)) {
      const std::int64_t i = std::ssize(all);
      all.push_back(describe_class(*this, found.label, prediction.at(kFoundScores)[i]));
      all.back()["box"] = tensor_to_json(prediction.at(kFoundBoxes)[i]);
    }
    for (std::size_t i = 0; const RunMask& mask : first_masks(prediction, all.size())) {
      const auto sides = prediction.at(kFoundMaskSizes).accessor<std::int64_t, 1>();
      all[i++]["mask"] = {{"size", {sides[0], sides[1]}},
                          {"counts", Segmentation::encoding(mask, {sides[0], sides[1]}).counts}};
    }
    return {{"detections", all}};
  }

  std::string draw(const Sample& sample, const Fields& prediction,
                   const Showing& showing) const override {
    Picture picture = canvas(sample, showing);
    const std::vector<FoundBox> all = boxes_above(prediction, showing.min_score);
    for (std::size_t i = 0; const RunMask& mask : first_masks(prediction, all.size()))
      picture.shade(mask, all[i++].label);
    for (const auto& [box, label, score] : all) {
      picture.frame({box.left, box.top}, {box.right, box.bottom}, label);
    }
    for (const auto& [box, label, score] : all | std::views::reverse) {
      picture.caption_with_score({box.left, box.top}, label, score);
    }
    return picture.to_png();
  }

  void count(const Batch& batch, const Fields& predictions, Confusions& confusions) const override {
    for (std::int64_t i = 0; i < batch.size(); ++i) {
      const auto* image = std::any_cast<const ImageRecord*>(&batch.records[i]);
      if (!image) continue;
      count_image((*image)->instances, boxes_above(row_of(predictions, i), kCountedScore),
                  confusions);
    }
  }
};

}  // namespace

std::unique_ptr<Task> make_task(const DataInfo& data) { return std::make_unique<Detecting>(data); }

}  // namespace keel::detection
