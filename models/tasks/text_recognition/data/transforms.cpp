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
        divisor_(static_cast<double>(options.get_or<std::int64_t>("width_divisor", 1, kImageSide))),
        clamps_last_(options.get_or("clamp_after_rounding", false)),
        resampling_(read_resampling(options)) {
    options.supports_only("resize_type", "Resize");
  }

  void apply(Sample& sample, Random& /*random*/) const override {
    const Size size = size_of(image_of(sample));
    const double factor = static_cast<double>(height_) / static_cast<double>(size.height);
    const double wanted = std::ceil(factor * static_cast<double>(size.width));
    const double width = clamps_last_
                             ? std::clamp(rounded(wanted), least_, most_)
                             : std::max(rounded(std::clamp(wanted, least_, most_)), divisor_);
    resize_sample(sample, {height_, std::lround(width)}, resampling_);
  }

 private:
  // Python rounds halves to even, and so does rint.
  double rounded(double width) const { return std::rint(width / divisor_) * divisor_; }

  std::int64_t height_;
  double least_;
  double most_;
  double divisor_;
  bool clamps_last_;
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

// Cuts a few rows off the top or the bottom.
class CropHeight final : public Transform {
 public:
  explicit CropHeight(const Options& options)
      : least_(options.get_or<std::int64_t>("min_pixels", 1, {0, kImageSide.high})),
        most_(options.get_or<std::int64_t>("max_pixels", 8, kImageSide)) {
    if (most_ < least_) options.fail("max_pixels", "is less than min_pixels");
  }

  void apply(Sample& sample, Random& random) const override {
    const Size size = size_of(image_of(sample));
    const std::int64_t rows = std::min(least_ + random.below(most_ - least_ + 1), size.height - 1);
    crop_sample(sample, {random.below(2) * rows, 0, {size.height - rows, size.width}});
  }

 private:
  std::int64_t least_;
  std::int64_t most_;
};

// Slides the image down and to the right over itself, by up to a hundredth of its shorter side.
class ImageContentJitter final : public Transform {
 public:
  explicit ImageContentJitter(const Options& /*options*/) {}

  void apply(Sample& sample, Random& random) const override {
    at::Tensor& image = image_of(sample);
    const auto [height, width] = size_of(image);
    const auto shorter = static_cast<double>(std::min(height, width));
    const auto slides =
        shorter > 10 ? static_cast<std::int64_t>(random.uniform() * shorter / 100) : 0;
    for (std::int64_t i = 1; i < slides; ++i) {
      const at::Tensor before = std::exchange(image, image.clone());
      crop(image, {i, i, {height - i, width - i}})
          .copy_(crop(before, {0, 0, {height - i, width - i}}));
    }
  }
};

class ReversePixels final : public Transform {
 public:
  explicit ReversePixels(const Options& /*options*/) {}

  void apply(Sample& sample, Random& /*random*/) const override {
    image_of(sample) = 255 - image_of(sample);
  }
};

}  // namespace

void register_transforms(Registry& registry) {
  registry.add<Transform, RescaleToHeight>("mmocr.RescaleToHeight");
  registry.add<Transform, PadToWidth>("mmocr.PadToWidth");
  registry.add<Transform, CropHeight>("mmocr.CropHeight");
  registry.add<Transform, ImageContentJitter>("mmocr.ImageContentJitter");
  registry.add<Transform, ReversePixels>("mmocr.ReversePixels");
}

}  // namespace keel::text_recognition
