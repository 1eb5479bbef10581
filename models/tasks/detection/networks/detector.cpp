#include "models/tasks/detection/networks/detector.h"

namespace keel::detection {
namespace {

ImagePreprocessor read_preprocessor(const Options& model, const Model::Context& context) {
  preprocessor_section(model, context.data_preprocessor)
      .inapplicable({"pad_mask", "mask_pad_value", "pad_seg", "seg_pad_value", "boxtype2tensor",
                     "non_blocking"});
  return read_image_preprocessor(model, context,
                                 {"DetDataPreprocessor", "mmdet.DetDataPreprocessor"});
}

}  // namespace

Detector::Detector(const Options& options, const Context& context)
    : preprocessor_(read_preprocessor(options, context)),
      init_(options),
      backbone_(
          adopt("backbone", context.registry.build<Backbone>(options.required_section("backbone"),
                                                             {image_channels(context.data)}))) {
  if (!options.has("neck")) return;
  neck_ = adopt("neck",
                context.registry.build<Neck>(options.section("neck"), {backbone_->out_channels()}));
}

std::vector<std::int64_t> Detector::channels() const {
  return neck_ ? neck_->out_channels() : backbone_->out_channels();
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
