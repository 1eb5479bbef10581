// MMPreTrain's own transforms. Those that every toolbox shares are in models/vision.

#include "models/vision/transforms.h"

#include <algorithm>
#include <array>
#include <cmath>

#include <ATen/ATen.h>

#include "models/classification/parts.h"
#include "models/vision/colour.h"
#include "runtime/data/transform.h"

namespace keel::classification {
namespace {

std::vector<double> read_range(const Options& options, std::string_view key,
                               std::vector<double> fallback, const Bounds& bounds) {
  std::vector<double> range = options.tuple(key, std::move(fallback), bounds);
  if (range[0] > range[1]) options.fail(key, "must go from low to high");
  return range;
}

Box random_box(Size whole, Size size, Random& random) {
  return {random.below(whole.height - size.height + 1), random.below(whole.width - size.width + 1),
          size};
}

class RandomResizedCrop final : public Transform {
 public:
  explicit RandomResizedCrop(const Options& options)
      : size_(read_size(options, "scale", Order::height_first)),
        area_(read_range(options, "crop_ratio_range", {0.08, 1}, {0, 100})),
        aspect_(read_range(options, "aspect_ratio_range", {3.0 / 4, 4.0 / 3}, {1e-3, 1e3})),
        attempts_(options.get_or<std::int64_t>("max_attempts", 10, {0, 10'000})),
        resampling_(read_resampling(options)) {}

  void apply(Sample& sample, Random& random) const override {
    at::Tensor& image = image_of(sample);
    image = resize(crop(image, choose(size_of(image), random)), size_, resampling_);
  }

 private:
  Box choose(Size whole, Random& random) const {
    const auto height = static_cast<double>(whole.height);
    const auto width = static_cast<double>(whole.width);
    for (std::int64_t i = 0; i < attempts_; ++i) {
      const double area = random.uniform(area_[0], area_[1]) * height * width;
      const double aspect = std::exp(random.uniform(std::log(aspect_[0]), std::log(aspect_[1])));
      const Size size{std::lrint(std::sqrt(area / aspect)), std::lrint(std::sqrt(area * aspect))};
      if (size.height > 0 && size.height <= whole.height && size.width > 0 &&
          size.width <= whole.width) {
        return random_box(whole, size, random);
      }
    }
    // Otherwise, the largest central crop of an allowed shape.
    const Size size{std::clamp(std::lrint(width / aspect_[0]), 1L, whole.height),
                    std::clamp(std::lrint(height * aspect_[1]), 1L, whole.width)};
    return {(whole.height - size.height) / 2, (whole.width - size.width) / 2, size};
  }

  Size size_;
  std::vector<double> area_;
  std::vector<double> aspect_;
  std::int64_t attempts_;
  Resampling resampling_;
};

class RandomCrop final : public Transform {
 public:
  explicit RandomCrop(const Options& options)
      : size_(read_size(options, "crop_size", Order::height_first)),
        pad_if_needed_(options.get_or("pad_if_needed", false)),
        fill_(options.one_or_many<double>("pad_val", {0}, {0, 255})) {
    const auto given = options.one_or_many<std::int64_t>("padding", {0}, {0, kImageSide.high});
    if (given.empty() || padding_.size() % given.size() != 0) {
      options.fail("padding", "must be one number, two, or four: left, top, right and bottom");
    }
    for (std::size_t i = 0; i < padding_.size(); ++i) padding_[i] = given[i % given.size()];
    if (fill_.size() != 1 && fill_.size() != 3) {
      options.fail("pad_val", "must be one number or three");
    }
    options.supports_only("padding_mode", "constant");
  }

  void apply(Sample& sample, Random& random) const override {
    at::Tensor& image = image_of(sample);
    image = pad(image, padding_);
    if (pad_if_needed_) {
      const std::int64_t rows = (std::max(size_.height - image.size(0), 0L) + 1) / 2;
      const std::int64_t columns = (std::max(size_.width - image.size(1), 0L) + 1) / 2;
      image = pad(image, {columns, rows, columns, rows});
    }
    const Size whole = size_of(image);
    const Size size{std::min(size_.height, whole.height), std::min(size_.width, whole.width)};
    image = crop(image, random_box(whole, size, random));
  }

 private:
  using Margins = std::array<std::int64_t, 4>;

  at::Tensor pad(const at::Tensor& image, const Margins& margins) const {
    if (margins == Margins{}) return image;
    const auto [left, top, right, bottom] = margins;
    at::Tensor padded =
        allocate_image({top + image.size(0) + bottom, left + image.size(1) + right}, image.size(2));
    padded.fill_(fill_[0]);
    for (std::int64_t c = 1; c < std::min(std::ssize(fill_), image.size(2)); ++c) {
      padded.select(2, c).fill_(fill_[c]);
    }
    crop(padded, {top, left, size_of(image)}).copy_(image);
    return padded;
  }

  Size size_;
  bool pad_if_needed_;
  std::vector<double> fill_;
  Margins padding_{};
};

class ResizeEdge final : public Transform {
 public:
  explicit ResizeEdge(const Options& options)
      : length_(options.get<std::int64_t>("scale", kImageSide)),
        edge_(options.one_of("edge", {"short", "long", "width", "height"})),
        resampling_(read_resampling(options)) {}

  void apply(Sample& sample, Random& /*random*/) const override {
    at::Tensor& image = image_of(sample);
    const auto [height, width] = size_of(image);
    const bool by_width = edge_ == "width" || (edge_ == "short" && width < height) ||
                          (edge_ == "long" && width > height);
    image = resize(image,
                   by_width ? Size{length_ * height / width, length_}
                            : Size{length_, length_ * width / height},
                   resampling_);
  }

 private:
  std::int64_t length_;
  std::string edge_;
  Resampling resampling_;
};

class ColorJitter final : public Transform {
 public:
  explicit ColorJitter(const Options& options) {
    add(options, "brightness", adjust_brightness, 1, kNonNegative);
    add(options, "contrast", adjust_contrast, 1, kNonNegative);
    add(options, "saturation", adjust_saturation, 1, kNonNegative);
    add(options, "hue", adjust_hue, 0, {-0.5, 0.5});
    options.inapplicable({"backend"});
  }

  void apply(Sample& sample, Random& random) const override {
    at::Tensor& image = image_of(sample);
    for (const std::int64_t i : random.permutation(std::ssize(changes_))) {
      image = changes_[i].adjust(image, random.uniform(changes_[i].low, changes_[i].high));
    }
  }

 private:
  using Adjust = at::Tensor (*)(const at::Tensor&, double);
  struct Change {
    Adjust adjust;
    double low;
    double high;
  };

  // The key holds a range, or how far to stray from `neutral`.
  void add(const Options& options, std::string_view key, Adjust adjust, double neutral,
           const Bounds& bounds) {
    const Node* node = options.take(key);
    if (!node) return;
    std::vector<double> range{neutral, neutral};
    if (node->get_if<Node::List>()) {
      range = read_range(options, key, range, bounds);
    } else {
      const auto spread = options.get<double>(key, kNonNegative);
      range = {std::max(neutral - spread, bounds.low), std::min(neutral + spread, bounds.high)};
    }
    if (range[0] != neutral || range[1] != neutral) {
      changes_.push_back({adjust, range[0], range[1]});
    }
  }

  std::vector<Change> changes_;
};

// Upstream needs it to wrap a sample for the model. Here a sample is ready as it is.
class PackInputs final : public Transform {
 public:
  explicit PackInputs(const Options& options) {
    options.supports_only("input_key", kImage);
    options.inapplicable({"meta_keys", "algorithm_keys"});
  }

  void apply(Sample& sample, Random& /*random*/) const override { image_of(sample); }
};

}  // namespace

void register_transforms(Registry& registry) {
  registry.add<Transform, RandomResizedCrop>("mmpretrain.RandomResizedCrop");
  registry.add<Transform, RandomCrop>("mmpretrain.RandomCrop");
  registry.add<Transform, ResizeEdge>("mmpretrain.ResizeEdge");
  registry.add<Transform, ColorJitter>("mmpretrain.ColorJitter");
  registry.add<Transform, PackInputs>("mmpretrain.PackInputs");
}

}  // namespace keel::classification
