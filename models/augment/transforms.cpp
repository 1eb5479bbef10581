#include "models/augment/transforms.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <ATen/ATen.h>

#include "models/image/image_cache.h"
#include "runtime/core/files.h"
#include "runtime/core/timeline.h"
#include "runtime/data/transform.h"

namespace keel {
namespace {

constexpr std::uintmax_t kMaxImageFile = kGibibyte;

class LoadImageFromFile final : public Transform {
 public:
  explicit LoadImageFromFile(const Options& options)
      : decoding_(read_decoding(options, "color_type")),
        least_side_(options.get_or<std::int64_t>("min_size", 0, kNonNegative)),
        skips_small_(options.get_or("ignore_empty", false)),
        cache_(options.find_bytes("cache").value_or(0)) {
    options.inapplicable({"imdecode_backend", "to_float32"});
    options.supports_only("backend_args", "null");
  }

  void apply(Sample& sample, Random& /*random*/) const override {
    const std::string* path = sample.texts.find(kImagePath);
    if (!path) {
      throw InputError(
          "this dataset has no image files\nRemove LoadImageFromFile from its pipeline.");
    }
    at::Tensor image = cache_.find(*path);
    if (!image.defined()) {
      image = decode_image(read_file(*path, kMaxImageFile), decoding_);
      cache_.offer(*path, image);
    }
    if (std::min(image.size(0), image.size(1)) < least_side_) {
      const std::string problem = fmt::format("the image is {} x {}, and min_size is {}",
                                              image.size(1), image.size(0), least_side_);
      if (skips_small_) throw RejectedSample(problem);
      throw InputError("{}", problem);
    }
    if (const at::Tensor* annotated = sample.fields.find(kOriginalSize)) {
      const auto sides = annotated->accessor<std::int64_t, 1>();
      if (const Size size{sides[0], sides[1]}; size != size_of(image)) {
        throw InputError("the image is {} x {}, and its annotation says {} x {}\n{}", image.size(1),
                         image.size(0), size.width, size.height,
                         advice(read_file(*path, kMaxImageFile), size));
      }
    }
    sample.fields[kImage] = image;
    sample.fields[kOriginalSize] = at::tensor({image.size(0), image.size(1)}, at::kLong);
  }

 private:
  std::string_view advice(std::string_view bytes, Size annotated) const {
    if (size_of(decode_image(bytes, {.orient = !decoding_.orient})) != annotated) {
      return "If the image was resized after it was annotated, scale the annotations. Otherwise "
             "correct the size in them.";
    }
    return decoding_.orient
               ? "Its EXIF orientation turns it, and the annotations are of the pixels as stored. "
                 "Set color_type to color_ignore_orientation in LoadImageFromFile."
               : "The annotations are of the image as its EXIF orientation turns it. Remove "
                 "color_type from LoadImageFromFile.";
  }

  DecodeOptions decoding_;
  std::int64_t least_side_;
  bool skips_small_;
  mutable ImageCache cache_;
};

class CenterCrop final : public Transform {
 public:
  explicit CenterCrop(const Options& options)
      : size_(read_size(options, "crop_size", Order::width_first)),
        overhang_(read_overhang(options, "clip_object_border")) {
    options.supports_only("auto_pad", "false");
  }

  void apply(Sample& sample, Random& /*random*/) const override {
    const Size whole = size_of(image_of(sample));
    const Size size{std::min(size_.height, whole.height), std::min(size_.width, whole.width)};
    // Python rounds halves to even, and so does lrint.
    const auto half = [](std::int64_t spare) { return std::lrint(static_cast<double>(spare) / 2); };
    crop_sample(sample, {half(whole.height - size.height), half(whole.width - size.width), size},
                overhang_);
  }

 private:
  Size size_;
  Overhang overhang_;
};

// Pads at the bottom and right.
class Pad final : public Transform {
 public:
  explicit Pad(const Options& options)
      : square_(options.get_or("pad_to_square", false)),
        divisor_(options.get_or<std::int64_t>("size_divisor", 1, kImageSide)) {
    if (options.has("size") == (square_ || options.has("size_divisor"))) {
      options.fail({}, "needs either size, or one or both of size_divisor and pad_to_square");
    }
    if (options.has("size")) least_ = read_size(options, "size", Order::width_first);
    const Node* value = options.take("pad_val");
    if (value && value->get_if<Node::Map>()) {
      const Options values = options.section("pad_val");
      values.inapplicable({"masks"});
      filling_.colour = read_colour(values, "img");
      filling_.label = values.get_or<std::int64_t>("seg", filling_.label, kMaskLabel);
    } else {
      filling_.colour = read_colour(options, "pad_val");
    }
    filling_.mode = read_padding_mode(options);
  }

  void apply(Sample& sample, Random& /*random*/) const override {
    const auto [height, width] = size_of(image_of(sample));
    const Size least = square_ ? Size{width, height} : least_;
    const auto margin = [&](std::int64_t side, std::int64_t least_side) {
      return divide_up(std::max(side, least_side), divisor_) * divisor_ - side;
    };
    pad_sample(sample, {0, 0, margin(width, least.width), margin(height, least.height)}, filling_);
  }

 private:
  bool square_;
  std::int64_t divisor_;
  Size least_{0, 0};
  Filling filling_;
};

class RandomFlip final : public Transform {
 public:
  explicit RandomFlip(const Options& options)
      : probabilities_(options.one_or_many<double>("prob", {}, kFraction)) {
    if (probabilities_.empty()) options.fail_missing("prob");
    const Named<Flip> flips{
        {"horizontal", {true, false}}, {"vertical", {false, true}}, {"diagonal", {true, true}}};
    for (const auto& name : options.one_or_many<std::string>("direction", {"horizontal"})) {
      if (!flips.contains(name)) {
        options.fail("direction", "must be horizontal, vertical or diagonal");
      }
      flips_.push_back(flips.at(name));
    }
    if (probabilities_.size() == 1) {
      probabilities_.assign(flips_.size(), probabilities_[0] / static_cast<double>(flips_.size()));
    }
    if (probabilities_.size() != flips_.size() ||
        std::reduce(probabilities_.begin(), probabilities_.end()) > 1 + 1e-9) {
      options.fail("prob", "must be one number, or one for each direction with a sum of at most 1");
    }
    swaps_ = options.get_or("swap_seg_labels", swaps_, kMaskLabel);
    if (std::ranges::any_of(swaps_, [](const auto& pair) { return pair.size() != 2; })) {
      options.fail("swap_seg_labels", "must list pairs of labels");
    }
  }

  void apply(Sample& sample, Random& random) const override {
    image_of(sample);
    double draw = random.uniform();
    for (std::size_t i = 0; i < flips_.size() && draw >= 0; ++i) {
      draw -= probabilities_[i];
      if (draw < 0) flip_sample(sample, flips_[i]);
    }
    if (at::Tensor* mask = find_mask(sample); mask && draw < 0) *mask = swap_labels(*mask);
  }

 private:
  at::Tensor swap_labels(const at::Tensor& mask) const {
    at::Tensor swapped = mask;
    for (const auto& pair : swaps_) {
      swapped =
          swapped.masked_fill(mask == pair[0], pair[1]).masked_fill_(mask == pair[1], pair[0]);
    }
    return swapped;
  }

  std::vector<double> probabilities_;
  std::vector<Flip> flips_;
  std::vector<std::vector<std::int64_t>> swaps_;  // Labels to swap, such as left and right hand.
};

}  // namespace

void register_image_transforms(Registry& registry) {
  registry.add<Transform, LoadImageFromFile>("LoadImageFromFile");
  registry.add<Transform, CenterCrop>("CenterCrop");
  registry.add<Transform, RandomFlip>("RandomFlip");
  registry.add<Transform, Pad>("Pad");
  register_resizing_transforms(registry);
  register_choosing_transforms(registry);
}

Size read_size(const Options& options, std::string_view key, Order order) {
  if (!options.has(key)) options.fail_missing(key);
  const auto sides = options.one_or_many<std::int64_t>(key, {}, kImageSide);
  if (sides.empty() || sides.size() > 2) options.fail(key, "must be one number or two");
  return order == Order::height_first ? Size{sides.front(), sides.back()}
                                      : Size{sides.back(), sides.front()};
}

DecodeOptions read_decoding(const Options& options, std::string_view key) {
  return options.choice<DecodeOptions>(key,
                                       {{"color", {false, true}},
                                        {"grayscale", {true, true}},
                                        {"color_ignore_orientation", {false, false}},
                                        {"grayscale_ignore_orientation", {true, false}}},
                                       {});
}

Resampling::Filter read_filter(const Options& options, Resampling::Filter fallback) {
  using Filter = Resampling::Filter;
  return options.choice(
      "interpolation",
      {{"nearest", Filter::nearest}, {"bilinear", Filter::bilinear}, {"bicubic", Filter::bicubic}},
      fallback);
}

Resampling read_resampling(const Options& options) {
  return {read_filter(options, Resampling::Filter::bilinear),
          options.one_of("backend", {"cv2", "pillow"}) == "pillow"};
}

Overhang read_overhang(const Options& options, std::string_view key) {
  return options.get_or(key, true) ? Overhang::clip : Overhang::keep;
}

std::vector<double> read_colour(const Options& options, std::string_view key, double fallback) {
  auto colour = options.one_or_many<double>(key, {fallback}, {0, 255});
  if (colour.size() != 1 && colour.size() != 3) options.fail(key, "must be one number or three");
  return colour;
}

Filling::Mode read_padding_mode(const Options& options) {
  using Mode = Filling::Mode;
  return options.choice("padding_mode",
                        {{"constant", Mode::constant},
                         {"edge", Mode::edge},
                         {"reflect", Mode::reflect},
                         {"symmetric", Mode::symmetric}},
                        Mode::constant);
}

Range read_range(const Options& options, std::string_view key, Range fallback,
                 const Bounds& bounds) {
  const auto ends = options.tuple<double>(key, {fallback.low, fallback.high}, bounds);
  if (ends[0] > ends[1]) options.fail(key, "must go from low to high");
  return {ends[0], ends[1]};
}

std::optional<Box> draw_crop(Size whole, Range area, Range aspect, std::int64_t attempts,
                             Random& random) {
  for (std::int64_t i = 0; i < attempts; ++i) {
    const double pixels =
        area.draw(random) * static_cast<double>(whole.height) * static_cast<double>(whole.width);
    const double ratio = std::exp(random.uniform(std::log(aspect.low), std::log(aspect.high)));
    const Size size{std::lrint(std::sqrt(pixels / ratio)), std::lrint(std::sqrt(pixels * ratio))};
    if (size.height > 0 && size.height <= whole.height && size.width > 0 &&
        size.width <= whole.width) {
      return random_box(whole, size, random);
    }
  }
  return std::nullopt;
}

}  // namespace keel
