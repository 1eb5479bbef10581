#include "models/tasks/detection/metrics/box_metric.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include <ATen/ATen.h>

#include "models/tasks/detection/fields.h"

namespace keel::detection {
namespace {

GroundTruth read_truth(const Options& options, const Metric::Context& context,
                       const std::optional<std::string>& annotations) {
  if (annotations) return {expand_home(*annotations), context};
  if (!context.dataset) options.fail({}, "has no ann_file, so it needs a dataset that can be read");
  return GroundTruth(context);
}

}  // namespace

BoxMetric::BoxMetric(const Options& options, const Context& context,
                     std::string_view default_prefix, const std::optional<std::string>& annotations)
    : log_(context.log),
      prefix_(read_metric_prefix(options, default_prefix)),
      truth_(read_truth(options, context, annotations)),
      seen_(truth_.images().size()) {
  options.inapplicable({"collect_device"});
}

std::string BoxMetric::full_name(std::string_view name) const {
  return prefix_ + std::string(name);
}

void BoxMetric::clear() {
  seen_.assign(seen_.size(), false);
  detections_.clear();
}

void BoxMetric::process(const Batch& batch, const Fields& predictions) {
  const at::Tensor all_boxes = predictions.at(kFoundBoxes).to(at::kDouble);
  const at::Tensor all_scores = predictions.at(kFoundScores).to(at::kDouble);
  const auto boxes = all_boxes.accessor<double, 3>();
  const auto scores = all_scores.accessor<double, 2>();
  const auto labels = predictions.at(kFoundLabels).accessor<std::int64_t, 2>();
  for (std::int64_t i = 0; i < batch.size(); ++i) {
    const std::int32_t image = truth_.image_of(batch.records[i]);
    if (seen_[image]) continue;
    seen_[image] = true;
    for (std::int64_t k = 0; k < labels.size(1) && labels[i][k] >= 0; ++k) {
      const auto corners = boxes[i][k];
      const CocoBox box = CocoBox::from({corners[0], corners[1], corners[2], corners[3]});
      // A model may have more classes than the data.
      if (labels[i][k] >= std::ssize(truth_.class_names())) continue;
      if (!box.is_finite() || !std::isfinite(scores[i][k])) continue;
      detections_.push_back({image, static_cast<std::int32_t>(labels[i][k]), box, scores[i][k]});
    }
  }
}

std::vector<Detection> BoxMetric::gather(ProcessGroup& group) const {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(detections_.data());
  const std::vector<Json> shares =
      group.gather(Json::binary({bytes, bytes + detections_.size() * sizeof(Detection)}));

  // A dataset wrapper may repeat an image on several ranks. Only one rank's detections count.
  std::vector<const Json*> owners(seen_.size());
  std::vector<Detection> all;
  for (const Json& share : shares) {
    const auto& packed = share.get_binary();
    for (std::size_t at = 0; at < packed.size(); at += sizeof(Detection)) {
      Detection detection{};
      std::memcpy(&detection, packed.data() + at, sizeof detection);
      const Json*& owner = owners[detection.image];
      if (!owner) owner = &share;
      if (owner == &share) all.push_back(detection);
    }
  }
  std::ranges::stable_sort(all, {}, &Detection::image);
  return all;
}

}  // namespace keel::detection
