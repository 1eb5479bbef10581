// MMSegmentation's own transforms. Those that every toolbox shares, such as Resize and RandomFlip,
// are in models/augment. Each draws its random numbers in upstream's order.

#include "models/augment/transforms.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include <ATen/ATen.h>

#include "models/image/distortion_simd.h"
#include "models/image/opencv.h"
#include "models/tasks/segmentation/fields.h"
#include "models/tasks/segmentation/parts.h"
#include "runtime/core/timeline.h"
#include "runtime/data/transform.h"

namespace keel::segmentation {
namespace {

// The image as contiguous bytes. It may arrive as floats from MMDetection's PhotoMetricDistortion.
at::Tensor dense_bytes(const at::Tensor& image) {
  return (image.is_floating_point() ? image.clamp(0, 255).to(at::kByte) : image).contiguous();
}

class RandomCrop final : public Transform {
 public:
  explicit RandomCrop(const Options& options)
      : size_(read_size(options, "crop_size", Order::height_first)),
        greatest_share_(options.get_or("cat_max_ratio", 1.0, kFraction)),
        ignored_(options.get_or<std::int64_t>("ignore_index", kVoid)) {}

  void apply(Sample& sample, Random& random) const override {
    const Size whole = size_of(image_of(sample));
    Box box = random_box(whole, size_, random);
    if (greatest_share_ < 1) {
      const at::Tensor* found = find_matching_mask(sample);
      if (!found) {
        throw InputError(
            "RandomCrop needs the mask for its cat_max_ratio\nPut LoadAnnotations before it.");
      }
      const at::Tensor mask = found->contiguous();
      for (int redraws = 0; redraws < 10 && !is_balanced(crop(mask, box)); ++redraws) {
        box = random_box(whole, size_, random);
      }
    }
    crop_sample(sample, box);
  }

 private:
  bool is_balanced(const at::Tensor& mask) const {
    std::array<std::int64_t, 256> areas{};
    for (std::int64_t row = 0; row < mask.size(0); ++row) {
      const auto* run = mask.const_data_ptr<std::uint8_t>() + row * mask.stride(0);
      // Counts runs of pixels, since repeated additions to one count would each wait for the last.
      for (const auto* end = run + mask.size(1); run != end;) {
        const auto* next = std::find_if(run, end, [label = *run](auto x) { return x != label; });
        areas[*run] += next - run;
        run = next;
      }
    }
    areas[kVoid] = 0;
    if (ignored_ >= 0 && ignored_ < kVoid) areas[ignored_] = 0;
    const auto total = static_cast<double>(std::reduce(areas.begin(), areas.end()));
    return total > 0 && static_cast<double>(std::ranges::max(areas)) / total < greatest_share_;
  }

  Size size_;
  double greatest_share_;
  std::int64_t ignored_;
};

// Unlike MMDetection's transform, it outputs bytes and never shuffles the channels.
class PhotoMetricDistortion final : public Transform {
 public:
  explicit PhotoMetricDistortion(const Options& options)
      : brightness_(options.get_or("brightness_delta", 32.0, {0, 255})),
        contrast_(read_range(options, "contrast_range", {0.5, 1.5}, {0, 100})),
        saturation_(read_range(options, "saturation_range", {0.5, 1.5}, {0, 100})),
        hue_(options.get_or<std::int64_t>("hue_delta", 18, {0, 180})) {}

  void apply(Sample& sample, Random& random) const override {
    at::Tensor& image = image_of(sample);
    if (image.size(2) != 3) {
      throw InputError(
          "PhotoMetricDistortion needs colour\nRemove it, or LoadImageFromFile's color_type.");
    }
    const at::Tensor source = dense_bytes(image);
    image = allocate_image(size_of(source), 3);
    distort(choose(random), source.const_data_ptr<std::uint8_t>(), image.data_ptr<std::uint8_t>(),
            image.numel() / 3);
  }

 private:
  ByteDistortion choose(Random& random) const {
    const auto coin = [&] { return random.below(2) == 1; };
    const auto draw = [&](Range range) { return static_cast<float>(range.draw(random)); };
    ByteDistortion how;
    if (coin()) how.brightness = draw({-brightness_, brightness_});
    const bool contrast_first = coin();
    if (contrast_first && coin()) how.contrast_before = draw(contrast_);
    if (coin()) how.saturation = draw(saturation_);
    if (coin())
      how.shift = {.hue = static_cast<float>(hue_ == 0 ? 0 : random.below(2 * hue_) - hue_)};
    if (!contrast_first && coin()) how.contrast_after = draw(contrast_);
    return how;
  }

  double brightness_;
  Range contrast_;
  Range saturation_;
  std::int64_t hue_;
};

class ResizeToMultiple final : public Transform {
 public:
  explicit ResizeToMultiple(const Options& options)
      : divisor_(options.get_or<std::int64_t>("size_divisor", 32, kImageSide)),
        resampling_(read_resampling(options)) {}

  void apply(Sample& sample, Random& /*random*/) const override {
    const auto [height, width] = size_of(image_of(sample));
    const auto round_up = [&](std::int64_t side) { return divide_up(side, divisor_) * divisor_; };
    resize_sample(sample, {round_up(height), round_up(width)}, resampling_);
  }

 private:
  std::int64_t divisor_;
  Resampling resampling_;
};

class ResizeShortestEdge final : public Transform {
 public:
  explicit ResizeShortestEdge(const Options& options)
      : scale_(read_size(options, "scale", Order::width_first)),
        longest_(options.get<double>("max_size", kCount)) {}

  void apply(Sample& sample, Random& /*random*/) const override {
    const Size size = size_of(image_of(sample));
    const auto [shorter, longer] = std::minmax(size.height, size.width);
    const auto new_short = static_cast<double>(std::min(scale_.height, scale_.width));
    const double new_long = new_short / static_cast<double>(shorter) * static_cast<double>(longer);
    const double limit = std::min(longest_ / new_long, 1.0);
    // Upstream rounds both bounds, and then fits the image within them.
    const Size bounds{std::lround(new_short * limit), std::lround(new_long * limit)};
    resize_sample(sample, fit_size(size, bounds), {});
  }

 private:
  Size scale_;
  double longest_;
};

// A positive angle turns clockwise.
class RandomRotate final : public Transform {
 public:
  explicit RandomRotate(const Options& options)
      : probability_(options.get<double>("prob", kFraction)),
        filling_{.colour = read_colour(options, "pad_val"),
                 .label = static_cast<std::uint8_t>(
                     options.get_or<std::int64_t>("seg_pad_val", kVoid, kMaskLabel))},
        grows_(options.get_or("auto_bound", false)) {
    if (!options.has("degree")) options.fail_missing("degree");
    auto ends = options.one_or_many<double>("degree", {}, {-360, 360});
    if (ends.size() == 1) ends.push_back(-ends[0]);
    if (ends.size() != 2) options.fail("degree", "must be one number or two");
    degrees_ = {std::ranges::min(ends), std::ranges::max(ends)};
    if (options.has("center")) {
      if (grows_) options.fail("center", "cannot be combined with auto_bound");
      centre_ = options.tuple<double>("center", {0, 0}, {-kImageSide.high, kImageSide.high});
    }
    require_warping(options);
  }

  void apply(Sample& sample, Random& random) const override {
    const Size size = size_of(image_of(sample));
    find_matching_mask(sample);
    const bool wanted = random.chance(probability_);
    const double degrees = degrees_.draw(random);
    if (wanted) warp_sample(sample, rotation(size, degrees), filling_);
  }

 private:
  Warp rotation(Size size, double degrees) const {
    Affine motion =
        rotation_about(centre_.empty() ? middle_of(size) : Point{centre_[0], centre_[1]}, degrees);
    if (!grows_) return {motion, size};
    const auto height = static_cast<double>(size.height);
    const auto width = static_cast<double>(size.width);
    const double cos = std::abs(motion[0]);
    const double sin = std::abs(motion[1]);
    const double new_width = height * sin + width * cos;
    const double new_height = height * cos + width * sin;
    motion[2] += (new_width - width) / 2;
    motion[5] += (new_height - height) / 2;
    return {motion, {std::lrint(new_height), std::lrint(new_width)}};
  }

  double probability_;
  Filling filling_;
  bool grows_;
  Range degrees_{};
  std::vector<double> centre_;  // x and y, or empty for the middle.
};

}  // namespace

void register_transforms(Registry& registry) {
  registry.add<Transform, RandomCrop>("mmseg.RandomCrop");
  registry.add<Transform, PhotoMetricDistortion>("mmseg.PhotoMetricDistortion");
  registry.add<Transform, ResizeToMultiple>("mmseg.ResizeToMultiple");
  registry.add<Transform, ResizeShortestEdge>("mmseg.ResizeShortestEdge");
  registry.add<Transform, RandomRotate>("mmseg.RandomRotate");
  registry.add<Transform, PackInputs>("mmseg.PackSegInputs");
}

}  // namespace keel::segmentation
