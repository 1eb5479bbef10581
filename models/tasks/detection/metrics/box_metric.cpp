#include "models/tasks/detection/metrics/box_metric.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include <ATen/ATen.h>

#include "models/augment/instance_masks.h"
#include "models/tasks/detection/fields.h"
#include "runtime/engine/saved_predictions.h"

namespace keel::detection {
namespace {

GroundTruth read_truth(const Options& options, const Metric::Context& context,
                       const std::optional<std::string>& annotations, bool with_masks) {
  const auto masks = with_masks ? CocoFile::Masks::read : CocoFile::Masks::skipped;
  if (annotations) return {expand_home(*annotations), context, masks};
  if (!context.dataset) options.fail({}, "has no ann_file, so it needs a dataset that can be read");
  return {context, masks};
}

// What travels between ranks as bytes: a Detection, with the size of its mask if it has one.
struct SentDetection {
  std::int32_t image;
  std::int32_t label;
  CocoBox box;
  double score;
  Size size;
};

}  // namespace

BoxMetric::BoxMetric(const Options& options, const Context& context,
                     std::string_view default_prefix, const std::optional<std::string>& annotations,
                     MaskUse masks)
    : log_(context.log),
      prefix_(read_metric_prefix(options, default_prefix)),
      mask_use_(masks),
      truth_(read_truth(options, context, annotations, masks == MaskUse::scored)),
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
  const at::Tensor* runs = mask_use_ == MaskUse::dropped ? nullptr : predictions.find(kFoundMasks);
  if (mask_use_ == MaskUse::scored && !runs) {
    throw InputError(
        "the metric segm needs masks, and the model predicts none\nRemove it from the evaluator's "
        "metric.");
  }
  for (std::int64_t i = 0; i < batch.size(); ++i) {
    const std::int32_t image = truth_.image_of(batch.records[i]);
    if (seen_[image]) continue;
    seen_[image] = true;
    const auto masks = runs ? unpack_masks((*runs)[i], labels.size(1)) : std::vector<RunMask>();
    for (std::int64_t k = 0; k < labels.size(1) && labels[i][k] >= 0; ++k) {
      const auto corners = boxes[i][k];
      const CocoBox box = CocoBox::from({corners[0], corners[1], corners[2], corners[3]});
      // A model may have more classes than the data.
      if (labels[i][k] >= std::ssize(truth_.class_names())) continue;
      if (!box.is_finite() || !std::isfinite(scores[i][k])) continue;
      detections_.push_back({image, static_cast<std::int32_t>(labels[i][k]), box, scores[i][k]});
      if (!runs) continue;
      const auto sides = predictions.at(kFoundMaskSizes).accessor<std::int64_t, 2>()[i];
      detections_.back().mask = std::make_shared<const Segmentation>(
          Segmentation::encoding(masks[k], {sides[0], sides[1]}));
    }
  }
}

void BoxMetric::process_saved(const SavedPrediction& saved) {
  const auto [columns, entries] = saved.detections(4);
  Fields predictions{
      {kFoundBoxes, columns[0]}, {kFoundScores, columns[1]}, {kFoundLabels, columns[2]}};
  const Batch batch = saved.batch();
  if (mask_use_ == MaskUse::scored) {
    const Size size = image_record(batch.records[0]).size;
    std::vector<RunMask> masks;
    for (const Json* entry : entries) {
      const Json& mask = entry->at("mask");
      const Segmentation encoded{
          {}, {mask.at("size").at(0), mask.at("size").at(1)}, mask.at("counts")};
      if (encoded.size != size || !encoded.flaw_of_counts().empty()) {
        throw InputError("{}: a predicted mask is not one of an image of {} x {}", batch.names[0],
                         size.width, size.height);
      }
      masks.push_back(encoded.mask(size));
    }
    predictions[kFoundMasks] = pack_masks(masks).unsqueeze(0);
    predictions[kFoundMaskSizes] = at::tensor({size.height, size.width}).unsqueeze(0);
  }
  process(batch, predictions);
}

std::vector<Detection> BoxMetric::gather(ProcessGroup& group) const {
  std::vector<SentDetection> own;
  Json counts = Json::array();
  for (const auto& [image, label, box, score, mask] : detections_) {
    own.push_back({image, label, box, score, mask ? mask->size : Size{}});
    if (mask) counts.push_back(mask->counts);
  }
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(own.data());
  const std::vector<Json> shares = group.gather(Json::array(
      {Json::binary({bytes, bytes + own.size() * sizeof(SentDetection)}), std::move(counts)}));

  // A dataset wrapper may repeat an image on several ranks. Only one rank's detections count.
  std::vector<const Json*> owners(seen_.size());
  std::vector<Detection> all;
  for (const Json& share : shares) {
    const auto& packed = share[0].get_binary();
    for (std::size_t i = 0; i < packed.size() / sizeof(SentDetection); ++i) {
      SentDetection sent{};
      std::memcpy(&sent, packed.data() + i * sizeof sent, sizeof sent);
      const Json*& owner = owners[sent.image];
      if (!owner) owner = &share;
      if (owner != &share) continue;
      all.push_back({sent.image, sent.label, sent.box, sent.score});
      if (!share[1].empty())
        all.back().mask = std::make_shared<const Segmentation>(Outlines(), sent.size, share[1][i]);
    }
  }
  std::ranges::stable_sort(all, {}, &Detection::image);
  return all;
}

}  // namespace keel::detection
