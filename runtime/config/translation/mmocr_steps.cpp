// The steps of MMOCR 0.x's pipelines.
#include "runtime/config/translation/mmocr.h"

namespace keel::translation::mmocr {
namespace {

void translate_annotations(Draft& step) {
  const bool with_polygon = step.take_or("with_mask", false);
  if (step.take_or("poly2mask", true) && with_polygon) {
    step.lack("with poly2mask");
    return;
  }
  step.retype("LoadOCRAnnotations")
      .set("with_polygon", Json(with_polygon))
      .set("clip_polygons", Json(false))
      .drop({"with_bbox", "with_label"})
      .drop_if("with_seg", "false")
      .drop_if("use_img_shape", "false");
}

void translate_word_resize(Draft step, PipelineDraft& pipeline) {
  if (step.has("height.0")) {
    pipeline.steps.push_back(std::move(step.lack("with a height for each rank")));
    return;
  }
  Draft padding("PadToWidth", step.origin());
  // OpenCV takes a single value for the first channel alone.
  if (const double level = step.take_or("img_pad_value", 0.0, {0, 255}); level != 0)
    padding.set("pad_cfg.pad_val", Json::array({level, 0, 0}));
  padding.set("pad_cfg.padding_mode", step.take("padding_mode"));
  const double ratio = step.take_or("width_downsample_ratio", 1.0 / 16, {1e-4, 1});
  const auto width = step.get_or<std::int64_t>("max_width", 0, kCount);
  if (step.take_or("keep_aspect_ratio", true)) {
    step.retype("RescaleToHeight")
        .set("width_divisor", Json(static_cast<std::int64_t>(1 / ratio)))
        .set("clamp_after_rounding", Json(true));
    pipeline.steps.push_back(std::move(step));
    if (width > 0) pipeline.steps.push_back(padding.set("width", Json(width)));
    return;
  }
  const auto height = step.take_or<std::int64_t>("height", 0, kCount);
  step.retype("Resize")
      .set("scale", Json::array({width, height}))
      .set("keep_ratio", Json(false))
      .drop({"min_width", "max_width"});
  pipeline.steps.push_back(std::move(step));
}

// ToTensorOCR divides by 255, and NormalizeOCR's values are on that scale. Both keep BGR's order.
void translate_normalizing(Draft step, PipelineDraft& pipeline) {
  const bool is_divided = pipeline.normalize && pipeline.normalize->type() == "ToTensorOCR";
  if (step.type() == "NormalizeOCR" && !is_divided) {
    pipeline.steps.push_back(std::move(step.lack("without ToTensorOCR before it")));
    return;
  }
  for (const auto& [key, neutral] : {std::pair{"mean", 0.0}, std::pair{"std", 1.0}}) {
    auto levels = Options(step.node()).one_or_many<double>(key, {neutral}, {-1e6, 1e6});
    for (double& level : levels) level *= 255;
    step.set(key, Json(levels));
  }
  pipeline.normalize = step.set("to_rgb", Json(false));
}

// Keel lacks this wrapper. Its normalisation is still noted, so that it is not reported as well.
void note_inner_normalizing(Draft& wrapper, PipelineDraft& pipeline) {
  for (Draft& inner : wrapper.take_list("transforms")) {
    if (inner.type() == "Normalize") {
      pipeline.normalize = std::move(inner);
    } else if (is_one_of(inner.type(), {"ToTensorOCR", "NormalizeOCR"})) {
      translate_normalizing(std::move(inner), pipeline);
    }
  }
}

// The steps that stay one step.
void translate_in_place(Draft step, PipelineDraft& pipeline) {
  const std::string type = step.type();
  if (type == "LoadImageFromFile") step.drop_if("channel_order", "bgr");
  if (type == "LoadTextAnnotations") translate_annotations(step);
  if (type == "ColorJitter") step.retype("TorchVisionWrapper").set("op", Json(type));
  if (type == "MultiRotateAugOCR") note_inner_normalizing(step, pipeline);
  if (type == "ImgAug") {
    step.retype("ImgAugWrapper")
        .rename("clip_invalid_ploys", "clip_polygons")
        .set("allow_empty", Json(true));
  }
  if (is_one_of(type, {"ImgAug", "EastRandomCrop"})) {
    if (pipeline.normalize) step.set("pad_val", pipeline.colour_before_normalizing());
    if (pipeline.pad) step.lack("after the Pad that follows Normalize");
  }
  pipeline.steps.push_back(std::move(step));
}

}  // namespace

void translate_step(Draft step, PipelineDraft& pipeline) {
  const Named<void (*)(Draft, PipelineDraft&)> translators{{"Resize", translate_resize},
                                                           {"RandomFlip", translate_flip},
                                                           {"Pad", translate_pad},
                                                           {"ResizeOCR", translate_word_resize},
                                                           {"ToTensorOCR", translate_normalizing},
                                                           {"NormalizeOCR", translate_normalizing}};
  const auto* own = translators.find(step.type());
  (own ? *own : translate_in_place)(std::move(step), pipeline);
}

}  // namespace keel::translation::mmocr
