#include "models/data/image_task.h"

#include <ATen/ATen.h>

#include "models/augment/geometry.h"
#include "models/augment/preprocessor.h"
#include "models/augment/transforms.h"
#include "models/image/image_files.h"

namespace keel {

ImageTask::ImageTask(const DataInfo& data)
    : Task(data), decoding_{.grey = image_channels(data) == 1} {}

std::vector<Options> ImageTask::prepare(const Options& /*dataset*/, std::vector<Options> steps) {
  remove_steps(steps, {"LoadAnnotations", "LoadOCRAnnotations", "FilterAnnotations",
                       "FixInvalidPolygon", "RemoveIgnored"});
  for (const Options& loading : remove_steps(steps, {"LoadImageFromFile"})) {
    decoding_ = read_decoding(loading, "color_type");
    reads_files_ = true;
  }
  // LoadImageFromNDArray makes images grey in a way of its own.
  if (auto copy = steps; !remove_steps(copy, {"LoadImageFromNDArray"}).empty()) decoding_ = {};
  return steps;
}

std::vector<std::string_view> ImageTask::augmentations() const {
  return {"RandomFlip",
          "RandomApply",
          "RandomRotate",
          "RandomCrop",
          "MinIoURandomCrop",
          "Expand",
          "ColorJitter",
          "PhotoMetricDistortion",
          "TorchVisionWrapper",
          "ImgAugWrapper",
          "RandomAffine",
          "Mosaic",
          "MixUp",
          "CachedMosaic",
          "CachedMixUp",
          "CopyPaste",
          "YOLOXHSVRandomAug",
          "AutoAugment",
          "RandAugment",
          "RandomErasing",
          "AutoContrast",
          "Equalize",
          "Invert",
          "Posterize",
          "Solarize",
          "SolarizeAdd",
          "ColorTransform",
          "Contrast",
          "Brightness",
          "Sharpness",
          "Shear",
          "Translate",
          "Rotate",
          "Cutout"};
}

std::vector<std::string> ImageTask::find_inputs(const fs::path& folder) const {
  return find_images(folder);
}

Sample ImageTask::open(const fs::path& input) const {
  Sample sample = adopt({{kImage, decode_image(read_file(input, kGibibyte), decoding_)}});
  sample.name = input.string();
  return sample;
}

Sample ImageTask::adopt(Fields input) const {
  const at::Tensor given = checked_image(input);
  at::Tensor image = given;
  if (decoding_.grey && given.size(2) == 3) image = bgr_to_grey(given);
  if (!decoding_.grey && given.size(2) == 1) image = given.expand({-1, -1, 3}).contiguous();
  return {.name = "the image",
          .fields = {{kImage, image}, {kOriginalSize, at::tensor(image.sizes().slice(0, 2))}},
          .source = given};
}

Picture ImageTask::canvas(const Sample& sample, const Showing& showing) const {
  const auto* kept = std::any_cast<at::Tensor>(&sample.source);
  if (kept) return {*kept, data().classes.names, showing.longest_side};
  const at::Tensor image = sample.fields.at(kImage).clamp(0, 255).to(at::kByte);
  const auto [across, down] = scale_factor_of(sample);
  at::Tensor original = resize(image, scale_size(size_of(image), 1 / down, 1 / across), {});
  if (const at::Tensor* size = sample.fields.find(kOriginalSize)) {
    for (const int axis : {0, 1}) original = original.slice(axis, 0, (*size)[axis].item<long>());
  }
  return {original, data().classes.names, showing.longest_side};
}

Json describe_class(const Task& task, std::int64_t label, float score) {
  return {{"label", label}, {"class", task.class_name(label)}, {"score", float_to_json(score)}};
}

Json describe_ranking(const Task& task, const at::Tensor& scores) {
  const auto [best, labels] = scores.topk(std::min<std::int64_t>(scores.size(0), 5));
  Json top = Json::array();
  for (std::int64_t i = 0; i < best.size(0); ++i) {
    top.push_back(describe_class(task, labels[i].item<std::int64_t>(), best[i].item<float>()));
  }
  Json summary = top.front();
  summary["top"] = top;
  return summary;
}

double review_ranking(const at::Tensor& scores, std::int64_t label, Review& review) {
  const at::Tensor as_doubles = scores.to(at::kDouble).contiguous();
  const std::span all(as_doubles.const_data_ptr<double>(), as_doubles.numel());
  ++review.confusions[{label, std::ranges::max_element(all) - all.begin()}];
  ++review.scores[label].annotated;
  for (std::int64_t other = 0; other < std::ssize(all); ++other) {
    if (all[other] * ScoreCounts::kSteps >= 1) review.scores[other].add(all[other], other == label);
  }
  return 1 - all[label];
}

at::Tensor checked_image(const Fields& fields) {
  const at::Tensor* image = fields.find(kImage);
  if (!image) throw InputError("the sample has no '{}', only {}", kImage, fields.names());
  if (image->dim() != 3 || image->scalar_type() != at::kByte || image->numel() == 0 ||
      (image->size(2) != 1 && image->size(2) != 3)) {
    throw InputError("'{}' is {} of {}, and must be [height, width, 1 or 3] of uint8", kImage,
                     image->sizes(), c10::toString(image->scalar_type()));
  }
  check_image_size(size_of(*image));
  return image->cpu().contiguous();
}

}  // namespace keel
