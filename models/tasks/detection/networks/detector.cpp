#include "models/tasks/detection/networks/detector.h"

#include "models/ops/boxes/boxes.h"
#include "models/tasks/detection/transforms/boxes.h"

namespace keel::detection {
namespace {

ImagePreprocessor read_detection_preprocessor(const Options& model, const Model::Context& context) {
  const Options options = preprocessor_section(model, context.data_preprocessor);
  options.inapplicable({"pad_seg", "seg_pad_value", "boxtype2tensor", "non_blocking"});
  options.supports_only("mask_pad_value", "0");
  return read_image_preprocessor(model, context,
                                 {"DetDataPreprocessor", "mmdet.DetDataPreprocessor"},
                                 /*reads_batch_augments=*/true);
}

// The outputs of an exported file. Those that pass their class's threshold come first.
Fields outputs_above(const Detections& found, const std::vector<double>& thresholds) {
  Fields outputs{
      {"boxes", found.boxes}, {"scores", found.scores}, {Deployment::kLabels, found.labels}};
  for (const auto& [name, masks] : found.masks) outputs[name] = masks;
  if (thresholds.empty()) return outputs;
  const at::Tensor least =
      at::embedding(at::tensor(thresholds, at::kFloat).unsqueeze(1), found.labels.clamp_min(0));
  const at::Tensor fails = found.scores < least.squeeze(2);
  outputs["boxes"] = found.boxes.masked_fill(fails.unsqueeze(2), 0);
  outputs["scores"] = found.scores.masked_fill(fails, 0);
  outputs[Deployment::kLabels] = found.labels.masked_fill(fails, -1);
  const at::Tensor order = outputs.at("scores").argsort(/*stable=*/true, 1, /*descending=*/true);
  for (auto& [name, output] : outputs) output = take_each(output, order);
  return outputs;
}

}  // namespace

Detector::Detector(const Options& options, const Context& context)
    : preprocessor_(read_detection_preprocessor(options, context)),
      pads_masks_(
          preprocessor_section(options, context.data_preprocessor).get_or("pad_mask", false)),
      init_(options),
      backbone_(
          adopt("backbone", context.registry.build<Backbone>(options.required_section("backbone"),
                                                             {image_channels(context.data)}))) {
  for (const Options& augment :
       preprocessor_section(options, context.data_preprocessor).sections("batch_augments")) {
    batch_augments_.push_back(context.registry.build<BatchAugment>(
        augment, {.has_boxes = true, .pad_value = preprocessor_.pad_value()}));
  }
  if (!options.has("neck")) return;
  neck_ = adopt("neck",
                context.registry.build<Neck>(options.section("neck"), {backbone_->out_channels()}));
}

std::vector<std::int64_t> Detector::channels() const {
  return neck_ ? neck_->out_channels() : backbone_->out_channels();
}

void Detector::add_targets(Sample& sample) const { drop_degenerate_boxes(sample); }

void Detector::augment_batch(Fields& batch, const BatchDraw& draw) const {
  for (const auto& augment : batch_augments_) augment->apply(batch, draw);
}

Fields Detector::collate(std::span<const Sample> samples) const {
  Fields batch = preprocessor_.collate(samples);
  ImageMetas::collate(samples, preprocessor_.pad_size_divisor(), extras(), pads_masks_, batch);
  return batch;
}

Features Detector::features(const Fields& batch, const ForwardContext& context) const {
  Features maps = backbone_->forward(preprocessor_.forward(batch, context.compute), context);
  return neck_ ? neck_->forward(std::move(maps), context) : maps;
}

Fields Detector::raw_outputs(const Fields& batch, const ForwardContext& context) const {
  return head_outputs(features(batch, context), ImageMetas::of(batch), context);
}

Fields Detector::loss(const Fields& batch, const ForwardContext& context) {
  const ImageMetas images = ImageMetas::of(batch);
  if (!images.objects.defined()) {
    throw InputError(
        "the training samples have no boxes\nAdd LoadAnnotations to train_dataloader's pipeline.");
  }
  if (extras().masks != ImageMetas::Extras::Masks::none && !images.masks.runs.defined()) {
    throw InputError(
        "the training samples have no masks\nSet with_mask to true in the LoadAnnotations of "
        "train_dataloader's pipeline.");
  }
  return head_losses(features(batch, context), images, context);
}

Predictions Detector::predict(const Fields& batch, const ForwardContext& context) {
  return {detect(features(batch, context), ImageMetas::of(batch), context).fields()};
}

Deployment Detector::deployment(const DeploymentOptions& options) const {
  const bool has_masks = !mask_notes().is_null();
  Deployment made =
      preprocessor_.deployment(has_masks ? "instance_segmentation" : "detection", options);
  made.rows_are_a_set = !options.is_raw;
  made.run = [this, options](const Fields& inputs, const ForwardContext& context) {
    const at::Tensor& images = inputs.at(Deployment::kImages);
    const Fields batch = preprocessor_.adopt(images);
    const Size input = ImagePreprocessor::input_size(batch);
    const ImageMetas metas = ImageMetas::in_exported_file(
        images.size(0), options.is_raw ? input : Size{images.size(1), images.size(2)}, input);
    const Features maps = features(batch, context);
    return options.is_raw ? head_outputs(maps, metas, context)
                          : outputs_above(detect(maps, metas, context), options.thresholds);
  };
  if (has_masks && !options.is_raw) made.notes.update(mask_notes());
  return made;
}

}  // namespace keel::detection
