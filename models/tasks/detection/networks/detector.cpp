#include "models/tasks/detection/networks/detector.h"

#include "models/tasks/detection/transforms/boxes.h"

namespace keel::detection {
namespace {

ImagePreprocessor read_detection_preprocessor(const Options& model, const Model::Context& context) {
  preprocessor_section(model, context.data_preprocessor)
      .inapplicable({"pad_mask", "mask_pad_value", "pad_seg", "seg_pad_value", "boxtype2tensor",
                     "non_blocking"});
  return read_image_preprocessor(model, context,
                                 {"DetDataPreprocessor", "mmdet.DetDataPreprocessor"},
                                 /*reads_batch_augments=*/true);
}

}  // namespace

Detector::Detector(const Options& options, const Context& context)
    : preprocessor_(read_detection_preprocessor(options, context)),
      init_(options),
      backbone_(
          adopt("backbone", context.registry.build<Backbone>(options.required_section("backbone"),
                                                             {image_channels(context.data)}))) {
  for (const Options& augment :
       preprocessor_section(options, context.data_preprocessor).sections("batch_augments")) {
    batch_augments_.push_back(context.registry.build<BatchAugment>(augment, {.has_boxes = true}));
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
  ImageMetas::collate(samples, preprocessor_.pad_size_divisor(), batch);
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
  return head_losses(features(batch, context), images, context);
}

Predictions Detector::predict(const Fields& batch, const ForwardContext& context) {
  return {detect(features(batch, context), ImageMetas::of(batch), context).fields()};
}

}  // namespace keel::detection
