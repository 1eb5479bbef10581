#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include <ATen/ATen.h>

#include "models/augment/transforms.h"
#include "models/image/distortion_simd.h"
#include "models/tasks/detection/transforms/parts.h"
#include "runtime/data/transform.h"

namespace keel::detection {
namespace {

// What is done to one image, in the order of the members.
struct Distortion {
  float brightness = 0;
  float contrast_before = 1;
  float saturation = 1;
  bool clips_saturation = false;
  float hue = 0;  // In sixths of the colour circle.
  float contrast_after = 1;
  std::array<std::int64_t, 3> places{0, 1, 2};  // Where each channel goes.
};

// Uses OpenCV's float formulas for HSV, which also decide what becomes of negative values.
void distort_pixel(const Distortion& how, float* pixel) {
  constexpr float kTiny = std::numeric_limits<float>::epsilon();
  const float blue = (pixel[0] + how.brightness) * how.contrast_before;
  const float green = (pixel[1] + how.brightness) * how.contrast_before;
  const float red = (pixel[2] + how.brightness) * how.contrast_before;
  const float value = std::max({blue, green, red});
  const float chroma = value - std::min({blue, green, red});
  float saturation = chroma / (std::abs(value) + kTiny) * how.saturation;
  if (how.clips_saturation) saturation = std::min(saturation, 1.0F);
  const float unit = 1 / (chroma + kTiny);
  float hue = 4 + (red - green) * unit;
  if (value == green) hue = 2 + (blue - red) * unit;
  if (value == red) hue = (green - blue) * unit;
  for (int channel = 0; channel < 3; ++channel) {
    float angle = hue + how.hue + static_cast<float>(1 + 2 * channel);
    angle += angle < 0 ? 6 : 0;
    angle -= angle >= 6 ? 6 : 0;
    angle -= angle >= 6 ? 6 : 0;
    const float dip = std::clamp(std::min(angle, 4 - angle), 0.0F, 1.0F);
    pixel[how.places[channel]] = value * (1 - saturation * dip) * how.contrast_after;
  }
}

// As upstream, the result is a float32 image whose values are not clipped to 0..255.
class PhotoMetricDistortion final : public Transform {
 public:
  explicit PhotoMetricDistortion(const Options& options)
      : brightness_(options.get_or("brightness_delta", 32.0, {0, 255})),
        contrast_(read_range(options, "contrast_range", {0.5, 1.5}, {0, 100})),
        saturation_(read_range(options, "saturation_range", {0.5, 1.5}, {0, 100})),
        hue_(options.get_or("hue_delta", 18.0, {0, 180})),
        clips_saturation_(options.get_or("clip_saturation", true)) {}

  void apply(Sample& sample, Random& random) const override {
    at::Tensor& image = image_of(sample);
    if (image.size(2) != 3) {
      throw InputError(
          "PhotoMetricDistortion needs colour\nRemove it, or LoadImageFromFile's color_type.");
    }
    const Distortion how = choose(random);
    image = at::empty(image.sizes(), at::kFloat).copy_(image);
    auto* pixels = image.data_ptr<float>();
    for (std::int64_t i = 0, end = image.numel(); i < end; i += 3) distort_pixel(how, pixels + i);
  }

 private:
  Distortion choose(Random& random) const {
    std::array<bool, 6> coins{};
    for (bool& coin : coins) coin = random.below(2) == 1;
    const auto [contrast_first, brighten, contrast, saturate, turn, shuffle] = coins;
    const auto draw = [&](bool wanted, Range range, double otherwise) {
      const double drawn = range.draw(random);
      return static_cast<float>(wanted ? drawn : otherwise);
    };
    Distortion how;
    how.brightness = draw(brighten, {-brightness_, brightness_}, 0);
    (contrast_first ? how.contrast_before : how.contrast_after) = draw(contrast, contrast_, 1);
    how.saturation = draw(saturate, saturation_, 1);
    how.clips_saturation = clips_saturation_ && how.saturation > 1;
    how.hue = draw(turn, {-hue_, hue_}, 0) / 60;
    const auto sources = random.permutation(3);
    for (std::int64_t place = 0; shuffle && place < 3; ++place) how.places[sources[place]] = place;
    return how;
  }

  double brightness_;
  Range contrast_;
  Range saturation_;
  double hue_;
  bool clips_saturation_;
};

// Shifts each of hue, saturation and value half of the time, by whole levels.
class HsvRandomAug final : public Transform {
 public:
  explicit HsvRandomAug(const Options& options)
      : most_{options.get_or("hue_delta", 5.0, {0, 180}),
              options.get_or("saturation_delta", 30.0, {0, 255}),
              options.get_or("value_delta", 30.0, {0, 255})} {}

  void apply(Sample& sample, Random& random) const override {
    at::Tensor& image = image_of(sample);
    if (image.size(2) != 3 || image.scalar_type() != at::kByte) {
      throw InputError(
          "YOLOXHSVRandomAug needs 8-bit colour\nPut it before PhotoMetricDistortion, and load the "
          "images in colour.");
    }
    std::array<float, 3> shifts{};
    for (std::size_t i = 0; i < 3; ++i)
      shifts[i] = static_cast<float>(std::trunc(random.uniform(-1, 1) * most_[i]));
    for (float& shift : shifts) shift *= static_cast<float>(random.below(2));
    const at::Tensor before = image.contiguous();
    image = at::empty_like(before);
    distort({.shift = HsvShift{shifts[0], shifts[1], shifts[2]}},
            before.const_data_ptr<std::uint8_t>(), image.data_ptr<std::uint8_t>(),
            before.numel() / 3);
  }

 private:
  std::array<double, 3> most_;
};

}  // namespace

void register_distortion(Registry& registry) {
  registry.add<Transform, HsvRandomAug>("mmdet.YOLOXHSVRandomAug");
  registry.add<Transform, PhotoMetricDistortion>("mmdet.PhotoMetricDistortion");
}

}  // namespace keel::detection
