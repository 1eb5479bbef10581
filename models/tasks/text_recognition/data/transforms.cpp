#include "models/augment/transforms.h"

#include <algorithm>
#include <cmath>

#include <ATen/ATen.h>

#include "models/tasks/text_recognition/parts.h"
#include "runtime/data/transform.h"

namespace keel::text_recognition {
namespace {

class RescaleToHeight final : public Transform {
 public:
  explicit RescaleToHeight(const Options& options)
      : height_(options.get<std::int64_t>("height", kImageSide)),
        least_(options.get_or("min_width", 1.0, kImageSide)),
        most_(options.get_or("max_width", kImageSide.high, {least_, kImageSide.high})),
        divisor_(options.get_or<std::int64_t>("width_divisor", 1, kImageSide)),
        resampling_(read_resampling(options)) {
    options.supports_only("resize_type", "Resize");
  }

  void apply(Sample& sample, Random& /*random*/) const override {
    const Size size = size_of(image_of(sample));
    const double factor = static_cast<double>(height_) / static_cast<double>(size.height);
    const double width =
        std::clamp(std::ceil(factor * static_cast<double>(size.width)), least_, most_);
    // Python rounds halves to even, and so does lrint.
    const std::int64_t steps = std::max(std::lrint(width / static_cast<double>(divisor_)), 1L);
    resize_sample(sample, {height_, steps * divisor_}, resampling_);
  }

 private:
  std::int64_t height_;
  double least_;
  double most_;
  std::int64_t divisor_;
  Resampling resampling_;
};

class PadToWidth final : public Transform {
 public:
  explicit PadToWidth(const Options& options)
      : width_(options.get<std::int64_t>("width", kImageSide)) {
    const Options padding = options.section("pad_cfg");
    padding.supports_only("type", "Pad");
    filling_ = {read_colour(padding, "pad_val"), read_padding_mode(padding)};
  }

  void apply(Sample& sample, Random& /*random*/) const override {
    const std::int64_t width = std::min(image_of(sample).size(1), width_);
    pad_sample(sample, {.right = width_ - width}, filling_);
    sample.fields[kValidRatio] =
        at::scalar_tensor(static_cast<double>(width) / static_cast<double>(width_), at::kDouble);
  }

 private:
  std::int64_t width_;
  Filling filling_;
};

}  // namespace

void register_transforms(Registry& registry) {
  registry.add<Transform, RescaleToHeight>("mmocr.RescaleToHeight");
  registry.add<Transform, PadToWidth>("mmocr.PadToWidth");
}

}  // namespace keel::text_recognition
