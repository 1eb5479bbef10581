// The parts of MMCV 1.x configs that several toolboxes write alike.
#include <algorithm>
#include <cmath>

#include "runtime/config/translation/toolbox.h"

namespace keel::translation {
namespace {

using Sides = std::vector<std::int64_t>;

// An `img_scale` is one (width, height), or a list of them.
bool lists_several_scales(const Node& scale) {
  const Node* first = scale.child("0");
  return first && first->get_if<Node::List>();
}

}  // namespace

Json PipelineDraft::colour_before_normalizing(const std::vector<double>& values) const {
  const Options options(normalize.value().node());
  auto colour = options.one_or_many<double>("mean", {0});
  const auto deviations = options.one_or_many<double>("std", {1});
  for (std::size_t i = 0; i < colour.size() && !deviations.empty() && !values.empty(); ++i) {
    const double value = values[i % values.size()];
    colour[i] =
        std::clamp(std::round(colour[i] + value * deviations[i % deviations.size()]), 0.0, 255.0);
  }
  if (options.get_or("to_rgb", true)) std::ranges::reverse(colour);
  return colour;
}

bool Toolbox::may_follow_normalize(std::string_view type) const {
  return is_one_of(type, {"Pad", "Resize", "RandomFlip", "CenterCrop"});
}

Draft normalizing_preprocessor(std::string_view type, const PipelineDraft& pipeline,
                               std::string_view swap_key, const Origin& origin) {
  if (!pipeline.normalize) return {type, origin};
  Draft preprocessor = *pipeline.normalize;
  preprocessor.retype(type).set_default("to_rgb", true).rename("to_rgb", swap_key);
  return preprocessor;
}

Draft padding_preprocessor(std::string_view type, const PipelineDraft& pipeline,
                           const Origin& origin) {
  Draft preprocessor = normalizing_preprocessor(type, pipeline, "bgr_to_rgb", origin);
  if (pipeline.pad) preprocessor.set("pad_size_divisor", Draft(*pipeline.pad).take("size_divisor"));
  return preprocessor;
}

void translate_resize(Draft step, PipelineDraft& pipeline) {
  step.set_default("keep_ratio", true)
      .rename("bbox_clip_border", "clip_object_border")
      .drop({"override"});
  const auto mode = step.take_or<std::string>("multiscale_mode", "range");
  Node scale = step.take("img_scale");
  if (pipeline.test_aug) {
    // The wrapper's scale wins over the step's own.
    step.drop({"ratio_range"});
    scale = Draft(*pipeline.test_aug).take("img_scale");
    if (scale.is_null()) return;
  }
  if (lists_several_scales(scale) && !scale.child("1")) scale = Node(*scale.child("0"));

  if (scale.is_null()) {
    step.lack("without img_scale");
  } else if (step.has("ratio_range")) {
    step.retype("RandomResize").set("scale", scale);
  } else if (!lists_several_scales(scale)) {
    step.set("scale", scale);
  } else if (mode == "value") {
    step.retype("RandomChoiceResize").set("scales", scale);
  } else {
    // The long side is drawn first and becomes the width, in whichever order the sides are written.
    auto ends = step.set("scale", scale).get_or<std::vector<Sides>>("scale", {});
    for (Sides& sides : ends) std::ranges::sort(sides, std::greater());
    step.retype("RandomResize").set("scale", Json(ends));
  }
  pipeline.steps.push_back(std::move(step));
}

void translate_flip(Draft step, PipelineDraft& pipeline) {
  step.rename("flip_ratio", "prob");
  if (step.has("prob") && !pipeline.test_aug) pipeline.steps.push_back(std::move(step));
}

// The preprocessor pads a normalised batch with exact zeros. Any other padding stays in the
// pipeline.
void translate_pad(Draft step, PipelineDraft& pipeline) {
  step.drop_if("pad_to_square", "false")
      .drop_if("pad_val", "0")
      .drop_if("pad_val", "{img: 0, masks: 0, seg: 255}");
  if (pipeline.normalize && !step.has("size") && !step.has("pad_to_square") &&
      !step.has("pad_val")) {
    pipeline.pad = std::move(step);
    return;
  }
  const Node written = step.take("pad_val");
  Draft values = written.get_if<Node::Map>() ? Draft(written)
                                             : Draft(Node{{}, step.origin()}).set("img", written);
  auto colour = Options(values.node()).one_or_many<double>("img", {0});
  // MMCV 1.x gives a single number to the first channel alone.
  if (colour.size() == 1) colour.resize(3);
  values.set("img", pipeline.normalize ? pipeline.colour_before_normalizing(colour) : Json(colour));
  step.set("pad_val", values.set("seg", step.take("seg_pad_val")));
  pipeline.steps.push_back(std::move(step.reverse("size")));
}

bool translate_common_step(const Draft& step, PipelineDraft& pipeline) {
  const std::string type = step.type();
  if (type == "Resize") translate_resize(step, pipeline);
  if (type == "RandomFlip") translate_flip(step, pipeline);
  if (type == "Pad") translate_pad(step, pipeline);
  return is_one_of(type, {"Resize", "RandomFlip", "Pad"});
}

void move_pretrained(Draft& model, std::string_view backbone) {
  Node file = model.take("pretrained");
  model.edit(backbone, [&](Draft& part) {
    if (file.is_null()) file = part.take("pretrained");
    if (!file.is_null())
      part.set("init_cfg", Draft("Pretrained", file.origin).set("checkpoint", file));
  });
}

void move_classes(Draft& dataset) { dataset.rename("classes", "metainfo.classes"); }

}  // namespace keel::translation
