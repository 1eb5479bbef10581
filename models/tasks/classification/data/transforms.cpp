// MMPreTrain's own transforms. Those that every toolbox shares are in models/augment.

#include "models/augment/transforms.h"

#include <algorithm>
#include <cmath>

#include "models/augment/colour_jitter.h"
#include "models/tasks/classification/parts.h"
#include "runtime/data/transform.h"

namespace keel::classification {
namespace {

class RandomResizedCrop final : public Transform {
 public:
  explicit RandomResizedCrop(const Options& options)
      : size_(read_size(options, "scale", Order::height_first)),
        area_(read_range(options, "crop_ratio_range", {0.08, 1}, {0, 100})),
        aspect_(read_range(options, "aspect_ratio_range", {3.0 / 4, 4.0 / 3}, {1e-3, 1e3})),
        attempts_(options.get_or<std::int64_t>("max_attempts", 10, {0, 10'000})),
        resampling_(read_resampling(options)) {}

  void apply(Sample& sample, Random& random) const override {
    crop_sample(sample, choose(size_of(image_of(sample)), random));
    resize_sample(sample, size_, resampling_);
  }

 private:
  Box choose(Size whole, Random& random) const {
    if (const auto box = draw_crop(whole, area_, aspect_, attempts_, random)) return *box;
    const auto height = static_cast<double>(whole.height);
    const auto width = static_cast<double>(whole.width);
    // No attempt fitted, so take the largest central crop with an allowed aspect ratio.
    const Size size{std::clamp(std::lrint(width / aspect_.low), 1L, whole.height),
                    std::clamp(std::lrint(height * aspect_.high), 1L, whole.width)};
    return {(whole.height - size.height) / 2, (whole.width - size.width) / 2, size};
  }

  Size size_;
  Range area_;
  Range aspect_;
  std::int64_t attempts_;
  Resampling resampling_;
};

// EfficientNet's view of a whole image: the central square that leaves a margin of `crop_padding`
// pixels in all, at the final size.
class EfficientNetCenterCrop : public Transform {
 public:
  explicit EfficientNetCenterCrop(const Options& options, std::string_view key = "crop_size")
      : side_(options.get<std::int64_t>(key, kImageSide)),
        margin_(options.get_or<std::int64_t>("crop_padding", 32, {0, kImageSide.high})),
        resampling_(read_resampling(options)) {
    resampling_.filter = read_filter(options, Resampling::Filter::bicubic);
  }

  void apply(Sample& sample, Random& random) const override {
    crop_sample(sample, choose(size_of(image_of(sample)), random));
    resize_sample(sample, {side_, side_}, resampling_);
  }

 protected:
  virtual Box choose(Size whole, Random& /*random*/) const {
    const double side = static_cast<double>(side_) / static_cast<double>(side_ + margin_) *
                        static_cast<double>(std::min(whole.height, whole.width));
    const auto start = [&](std::int64_t length) {
      return std::lrint((static_cast<double>(length) - side) / 2);
    };
    const std::int64_t kept = std::max(static_cast<std::int64_t>(side), 1L);
    return {start(whole.height), start(whole.width), {kept, kept}};
  }

 private:
  std::int64_t side_;
  std::int64_t margin_;
  Resampling resampling_;
};

// TensorFlow's random crop, which draws an aspect ratio and then a height.
class EfficientNetRandomCrop final : public EfficientNetCenterCrop {
 public:
  explicit EfficientNetRandomCrop(const Options& options)
      : EfficientNetCenterCrop(options, "scale"),
        area_(read_range(options, "crop_ratio_range", {0.08, 1}, {0, 100})),
        aspect_(read_range(options, "aspect_ratio_range", {3.0 / 4, 4.0 / 3}, {1e-3, 1e3})),
        least_share_(std::max(options.get_or("min_covered", 0.1, kFraction), area_.low)),
        attempts_(options.get_or<std::int64_t>("max_attempts", 10, {0, 10'000})) {}

 private:
  Box choose(Size whole, Random& random) const override {
    const auto width = static_cast<double>(whole.width);
    const double area = width * static_cast<double>(whole.height);
    for (std::int64_t attempt = 0; attempt < attempts_; ++attempt) {
      const double aspect = aspect_.draw(random);
      double highest = std::rint(std::sqrt(area_.high * area / aspect));
      if (highest * aspect > width) highest = std::floor((width + 0.5 - 1e-7) / aspect);
      if (highest * aspect > width) --highest;
      highest = std::min(highest, static_cast<double>(whole.height));
      const double lowest = std::min(std::rint(std::sqrt(area_.low * area / aspect)), highest);
      const double height = std::rint(random.uniform(lowest, highest));
      const Size size{std::lrint(height), std::lrint(height * aspect)};
      const auto covered = static_cast<double>(size.height * size.width);
      if (covered > 0 && covered >= least_share_ * area && covered <= area_.high * area &&
          size.width <= whole.width) {
        return random_box(whole, size, random);
      }
    }
    return EfficientNetCenterCrop::choose(whole, random);
  }

  Range area_;
  Range aspect_;
  double least_share_;
  std::int64_t attempts_;
};

class RandomCrop final : public Transform {
 public:
  explicit RandomCrop(const Options& options)
      : size_(read_size(options, "crop_size", Order::height_first)),
        pad_if_needed_(options.get_or("pad_if_needed", false)),
        filling_{read_colour(options, "pad_val"), read_padding_mode(options)} {
    const auto given = options.one_or_many<std::int64_t>("padding", {0}, {0, kImageSide.high});
    if (given.empty() || 4 % given.size() != 0) {
      options.fail("padding", "must be one number, two, or four: left, top, right and bottom");
    }
    const auto side = [&](std::size_t i) { return given[i % given.size()]; };
    padding_ = {side(0), side(1), side(2), side(3)};
  }

  void apply(Sample& sample, Random& random) const override {
    pad_sample(sample, padding_, filling_);
    if (pad_if_needed_) {
      const auto [height, width] = size_of(image_of(sample));
      const std::int64_t rows = (std::max(size_.height - height, 0L) + 1) / 2;
      const std::int64_t columns = (std::max(size_.width - width, 0L) + 1) / 2;
      pad_sample(sample, {columns, rows, columns, rows}, filling_);
    }
    crop_sample(sample, random_box(size_of(image_of(sample)), size_, random));
  }

 private:
  Size size_;
  bool pad_if_needed_;
  Filling filling_;
  Margins padding_;
};

class ResizeEdge final : public Transform {
 public:
  explicit ResizeEdge(const Options& options)
      : length_(options.get<std::int64_t>("scale", kImageSide)),
        edge_(options.one_of("edge", {"short", "long", "width", "height"})),
        resampling_(read_resampling(options)) {}

  void apply(Sample& sample, Random& /*random*/) const override {
    const auto [height, width] = size_of(image_of(sample));
    const bool by_width = edge_ == "width" || (edge_ == "short" && width < height) ||
                          (edge_ == "long" && width > height);
    resize_sample(sample,
                  by_width ? Size{length_ * height / width, length_}
                           : Size{length_, length_ * width / height},
                  resampling_);
  }

 private:
  std::int64_t length_;
  std::string edge_;
  Resampling resampling_;
};

}  // namespace

void register_transforms(Registry& registry) {
  registry.add<Transform, RandomResizedCrop>("mmpretrain.RandomResizedCrop");
  registry.add<Transform, EfficientNetRandomCrop>("mmpretrain.EfficientNetRandomCrop");
  registry.add<Transform, EfficientNetCenterCrop>("mmpretrain.EfficientNetCenterCrop");
  registry.add<Transform, RandomCrop>("mmpretrain.RandomCrop");
  registry.add<Transform, ResizeEdge>("mmpretrain.ResizeEdge");
  registry.add<Transform, ColorJitter>("mmpretrain.ColorJitter");
  registry.add<Transform, PackInputs>("mmpretrain.PackInputs");
}

}  // namespace keel::classification
