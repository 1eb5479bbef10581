// MMAction2's transforms, each of which treats all of a sample's frames alike.

#include "models/augment/transforms.h"

#include <algorithm>
#include <cmath>

#include <ATen/ATen.h>

#include "models/clips/clip.h"
#include "models/clips/clips.h"
#include "models/clips/colour_jitter.h"
#include "runtime/data/transform.h"

namespace keel::clips {
namespace {

class ClipTransform : public Transform {
 protected:
  explicit ClipTransform(const Options& options) { options.supports_only("lazy", "false"); }

  // The room that a crop leaves.
  static Size room_for(Size crop, Sample& sample) {
    const Size whole = frame_size(frames_of(sample));
    if (crop.height > whole.height || crop.width > whole.width) {
      throw InputError(
          "its frames of {} x {} are smaller than the crop of {} x {}\nResize them first.",
          whole.width, whole.height, crop.width, crop.height);
    }
    return {whole.height - crop.height, whole.width - crop.width};
  }
};

// A side of -1 has no bound.
class ResizeClip final : public ClipTransform {
 public:
  explicit ResizeClip(const Options& options)
      : ClipTransform(options),
        keep_ratio_(options.get_or("keep_ratio", true)),
        resampling_(read_resampling(options)) {
    if (!options.has("scale")) options.fail_missing("scale");
    const auto sides = options.tuple<std::int64_t>("scale", {0, 0}, {-1, kImageSide.high});
    const auto [shorter, longer] = std::ranges::minmax(sides);
    if (shorter == 0 || longer <= 0 || (shorter < 0 && !keep_ratio_)) {
      options.fail("scale", "must be a width and a height, of which one may be -1 with keep_ratio");
    }
    scale_ = shorter < 0 ? Size{longer, kMaxPixels} : Size{sides[1], sides[0]};
  }

  void apply(Sample& sample, Random& /*random*/) const override {
    resize_clip(sample, keep_ratio_ ? fit_size(frame_size(frames_of(sample)), scale_) : scale_,
                resampling_);
  }

 private:
  bool keep_ratio_;
  Resampling resampling_;
  Size scale_{};
};

// Despite its name, it only crops.
class RandomResizedClipCrop final : public ClipTransform {
 public:
  explicit RandomResizedClipCrop(const Options& options)
      : ClipTransform(options),
        area_(read_range(options, "area_range", {0.08, 1}, {0, 1, true})),
        aspect_(read_range(options, "aspect_ratio_range", {3.0 / 4, 4.0 / 3}, {1e-3, 1e3})),
        like_torchvision_(options.one_of("style", {"mmaction", "torchvision"}) == "torchvision") {}

  void apply(Sample& sample, Random& random) const override {
    const Size whole = frame_size(frames_of(sample));
    crop_clip(sample, draw_crop(whole, area_, aspect_, 10, random).value_or(fallback(whole)));
  }

 private:
  // The largest crop about the middle: a square, or for torchvision, of an aspect within the range.
  Box fallback(Size whole) const {
    const Range aspect = like_torchvision_ ? aspect_ : Range{1, 1};
    const auto fit = [](std::int64_t side, double most) {
      return std::clamp(std::lrint(most), 1L, side);
    };
    const Size size{fit(whole.height, static_cast<double>(whole.width) / aspect.low),
                    fit(whole.width, static_cast<double>(whole.height) * aspect.high)};
    return {(whole.height - size.height) / 2, (whole.width - size.width) / 2, size};
  }

  Range area_;
  Range aspect_;
  bool like_torchvision_;
};

class RandomClipCrop final : public ClipTransform {
 public:
  explicit RandomClipCrop(const Options& options)
      : ClipTransform(options), size_(read_size(options, "size", Order::width_first)) {}

  void apply(Sample& sample, Random& random) const override {
    room_for(size_, sample);
    crop_clip(sample, random_box(frame_size(frames_of(sample)), size_, random));
  }

 private:
  Size size_;
};

class CenterClipCrop final : public ClipTransform {
 public:
  explicit CenterClipCrop(const Options& options)
      : ClipTransform(options), size_(read_size(options, "crop_size", Order::width_first)) {}

  void apply(Sample& sample, Random& /*random*/) const override {
    const Size room = room_for(size_, sample);
    crop_clip(sample, {room.height / 2, room.width / 2, size_});
  }

 private:
  Size size_;
};

// Three views of each clip: at both ends of the frame, and in the middle.
class ThreeCrop final : public ClipTransform {
 public:
  explicit ThreeCrop(const Options& options)
      : ClipTransform(options), size_(read_size(options, "crop_size", Order::width_first)) {}

  void apply(Sample& sample, Random& /*random*/) const override {
    const Size room = room_for(size_, sample);
    if (sample.fields.contains(kKeypoints)) throw InputError("ThreeCrop cannot move keypoints");
    std::vector<at::Tensor> views;
    for (const std::int64_t halves : {0, 2, 1}) {
      Sample view = sample;
      crop_clip(view, {room.height / 2 * halves, room.width / 2 * halves, size_});
      views.push_back(frames_of(view));
    }
    frames_of(sample) = at::cat(views);
  }

 private:
  Size size_;
};

// TSN's places for a crop, in quarters of the room along x and y: the corners and the middle, and
// then eight more.
constexpr std::array<std::array<std::int64_t, 2>, 13> kCropPlaces{{{0, 0},
                                                                   {4, 0},
                                                                   {0, 4},
                                                                   {4, 4},
                                                                   {2, 2},
                                                                   {0, 2},
                                                                   {4, 2},
                                                                   {2, 4},
                                                                   {2, 0},
                                                                   {1, 1},
                                                                   {3, 1},
                                                                   {1, 3},
                                                                   {3, 3}}};

Box crop_at(std::size_t place, Size room, Size size) {
  return {room.height / 4 * kCropPlaces.at(place)[1], room.width / 4 * kCropPlaces.at(place)[0],
          size};
}

// Ten views of each clip: the corners and the middle, each also mirrored.
class TenCrop final : public ClipTransform {
 public:
  explicit TenCrop(const Options& options)
      : ClipTransform(options), size_(read_size(options, "crop_size", Order::width_first)) {}

  void apply(Sample& sample, Random& /*random*/) const override {
    const Size room = room_for(size_, sample);
    if (sample.fields.contains(kKeypoints)) throw InputError("TenCrop cannot move keypoints");
    std::vector<at::Tensor> views;
    for (std::size_t place = 0; place < 5; ++place) {
      Sample view = sample;
      crop_clip(view, crop_at(place, room, size_));
      views.insert(views.end(), {frames_of(view), frames_of(view).flip(2)});
    }
    frames_of(sample) = at::cat(views);
  }

 private:
  Size size_;
};

// A crop whose sides are two of the `scales` of the frame's shorter side.
class MultiScaleCrop final : public ClipTransform {
 public:
  explicit MultiScaleCrop(const Options& options)
      : ClipTransform(options),
        final_size_(read_size(options, "input_size", Order::width_first)),
        is_anywhere_(options.get_or("random_crop", false)),
        places_(options.get_or<std::int64_t>("num_fixed_crops", 5)) {
    if (places_ != 5 && places_ != 13) options.fail("num_fixed_crops", "must be 5 or 13");
    const auto scales = options.one_or_many<double>("scales", {1}, {0, 1, true});
    if (scales.empty()) options.fail("scales", "is empty");
    const auto gap = options.get_or<std::int64_t>("max_wh_scale_gap", 1, kCountOrZero);
    for (std::int64_t i = 0; i < std::ssize(scales); ++i) {
      for (std::int64_t j = 0; j < std::ssize(scales); ++j) {
        if (std::abs(i - j) <= gap) shapes_.emplace_back(scales[i], scales[j]);
      }
    }
  }

  void apply(Sample& sample, Random& random) const override {
    const Size whole = frame_size(frames_of(sample));
    // A side that is nearly the final one becomes it.
    const auto side = [&](double scale, std::int64_t wanted, std::int64_t most) {
      const auto drawn = static_cast<std::int64_t>(
          static_cast<double>(std::min(whole.height, whole.width)) * scale);
      return std::clamp(std::abs(drawn - wanted) < 3 ? wanted : drawn, 1L, most);
    };
    const auto [height, width] = shapes_[random.below(std::ssize(shapes_))];
    const Size size{side(height, final_size_.height, whole.height),
                    side(width, final_size_.width, whole.width)};
    crop_clip(sample, is_anywhere_ ? random_box(whole, size, random)
                                   : crop_at(random.below(places_), room_for(size, sample), size));
  }

 private:
  Size final_size_;
  bool is_anywhere_;
  std::int64_t places_;
  /// The scales of the height and the width.
  std::vector<std::pair<double, double>> shapes_;
};

class FlipClip final : public ClipTransform {
 public:
  explicit FlipClip(const Options& options)
      : ClipTransform(options),
        chance_(options.get_or("flip_ratio", 0.5, kFraction)),
        horizontal_(options.one_of("direction", {"horizontal", "vertical"}) == "horizontal") {
    options.supports_only("flip_label_map", "null");
  }

  void apply(Sample& sample, Random& random) const override {
    at::Tensor& frames = frames_of(sample);
    if (sample.fields.contains(kKeypoints)) {
      throw InputError("Flip cannot move keypoints, whose left and right would have to swap");
    }
    if (!random.chance(chance_)) return;
    frames = horizontal_ ? mirror(frames.flatten(0, 1)).view(frames.sizes()) : frames.flip(1);
  }

 private:
  double chance_;
  bool horizontal_;
};

// Upstream needs this step to order a clip's dimensions. In Keel the model orders them.
class FormatShape final : public Transform {
 public:
  explicit FormatShape(const Options& options) {
    options.one_of("input_format", {"NCTHW", "NCHW"});
    options.supports_only("collapse", "false");
  }

  void apply(Sample& sample, Random& /*random*/) const override { frames_of(sample); }
};

}  // namespace
}  // namespace keel::clips

void keel::register_clip_transforms(Registry& registry) {
  register_frame_sampling(registry);
  registry.add<Transform, clips::ResizeClip>("mmaction.Resize");
  registry.add<Transform, clips::RandomResizedClipCrop>("mmaction.RandomResizedCrop");
  registry.add<Transform, clips::RandomClipCrop>("mmaction.RandomCrop");
  registry.add<Transform, clips::CenterClipCrop>("mmaction.CenterCrop");
  registry.add<Transform, clips::ThreeCrop>("mmaction.ThreeCrop");
  registry.add<Transform, clips::TenCrop>("mmaction.TenCrop");
  registry.add<Transform, clips::MultiScaleCrop>("mmaction.MultiScaleCrop");
  registry.add<Transform, clips::FlipClip>("mmaction.Flip");
  registry.add<Transform, clips::ClipColorJitter>("mmaction.ColorJitter");
  registry.add<Transform, clips::FormatShape>("mmaction.FormatShape");
  registry.add<Transform>("mmaction.PackActionInputs",
                          [](const Options& options, const Transform::Context& /*context*/) {
                            return std::make_unique<PackInputs>(options, clips::frames_of);
                          });
}
