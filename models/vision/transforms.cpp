#include "models/vision/transforms.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "models/vision/decode.h"
#include "runtime/core/files.h"
#include "runtime/data/transform.h"

namespace keel {
namespace {

constexpr std::uintmax_t kMaxImageFile = kGibibyte;

class LoadImageFromFile final : public Transform {
 public:
  explicit LoadImageFromFile(const Options& options)
      : decoding_(options.choice<DecodeOptions>("color_type",
                                                {{"color", {false, true}},
                                                 {"grayscale", {true, true}},
                                                 {"color_ignore_orientation", {false, false}},
                                                 {"grayscale_ignore_orientation", {true, false}}},
                                                {})) {
    options.inapplicable({"imdecode_backend", "to_float32", "ignore_empty"});
    options.supports_only("backend_args", "null");
  }

  void apply(Sample& sample, Random& /*random*/) const override {
    const std::string* path = sample.texts.find(kImagePath);
    if (!path) {
      throw InputError(
          "this dataset has no image files\nRemove LoadImageFromFile from its pipeline.");
    }
    sample.fields[kImage] = decode_image(read_file(*path, kMaxImageFile), decoding_);
  }

 private:
  DecodeOptions decoding_;
};

class Resize final : public Transform {
 public:
  explicit Resize(const Options& options)
      : keep_ratio_(options.get_or("keep_ratio", false)), resampling_(read_resampling(options)) {
    factors_ = options.one_or_many<double>("scale_factor", {}, {0, 64, true});
    if (factors_.size() > 2) options.fail("scale_factor", "must be one number or two");
    if (factors_.empty() || options.has("scale")) {
      scale_ = read_size(options, "scale", Order::width_first);
    }
    options.inapplicable({"clip_object_border"});
  }

  void apply(Sample& sample, Random& /*random*/) const override {
    at::Tensor& image = image_of(sample);
    const Size size = size_of(image);
    Size target = scale_ ? *scale_ : scaled(size, factors_.back(), factors_.front());
    if (keep_ratio_) {
      const auto ratio = [](auto a, auto b) {
        return static_cast<double>(a) / static_cast<double>(b);
      };
      const double factor =
          std::min(ratio(std::max(target.height, target.width), std::max(size.height, size.width)),
                   ratio(std::min(target.height, target.width), std::min(size.height, size.width)));
      target = scaled(size, factor, factor);
    }
    image = resize(image, target, resampling_);
  }

 private:
  static Size scaled(Size size, double vertical, double horizontal) {
    return {std::lround(static_cast<double>(size.height) * vertical),
            std::lround(static_cast<double>(size.width) * horizontal)};
  }

  bool keep_ratio_;
  Resampling resampling_;
  std::optional<Size> scale_;
  std::vector<double> factors_;
};

class CenterCrop final : public Transform {
 public:
  explicit CenterCrop(const Options& options)
      : size_(read_size(options, "crop_size", Order::width_first)) {
    options.supports_only("auto_pad", "false");
    options.inapplicable({"clip_object_border"});
  }

  void apply(Sample& sample, Random& /*random*/) const override {
    at::Tensor& image = image_of(sample);
    const Size whole = size_of(image);
    const Size size{std::min(size_.height, whole.height), std::min(size_.width, whole.width)};
    // Python rounds halves to even, and so does lrint.
    const auto half = [](std::int64_t spare) { return std::lrint(static_cast<double>(spare) / 2); };
    image = crop(image, {half(whole.height - size.height), half(whole.width - size.width), size});
  }

 private:
  Size size_;
};

class RandomFlip final : public Transform {
 public:
  explicit RandomFlip(const Options& options)
      : probabilities_(options.one_or_many<double>("prob", {}, kFraction)) {
    if (probabilities_.empty()) options.fail_missing("prob");
    const Named<std::vector<std::int64_t>> axes{
        {"horizontal", {1}}, {"vertical", {0}}, {"diagonal", {0, 1}}};
    for (const auto& name : options.one_or_many<std::string>("direction", {"horizontal"})) {
      if (!axes.contains(name)) {
        options.fail("direction", "must be horizontal, vertical or diagonal");
      }
      axes_.push_back(axes.at(name));
    }
    if (probabilities_.size() == 1) {
      probabilities_.assign(axes_.size(), probabilities_[0] / static_cast<double>(axes_.size()));
    }
    if (probabilities_.size() != axes_.size() ||
        std::reduce(probabilities_.begin(), probabilities_.end()) > 1 + 1e-9) {
      options.fail("prob", "must be one number, or one for each direction with a sum of at most 1");
    }
  }

  void apply(Sample& sample, Random& random) const override {
    at::Tensor& image = image_of(sample);
    double draw = random.uniform();
    for (std::size_t i = 0; i < axes_.size() && draw >= 0; ++i) {
      draw -= probabilities_[i];
      if (draw < 0) image = image.flip(axes_[i]);
    }
  }

 private:
  std::vector<double> probabilities_;
  std::vector<std::vector<std::int64_t>> axes_;
};

}  // namespace

void register_image_transforms(Registry& registry) {
  registry.add<Transform, LoadImageFromFile>("LoadImageFromFile");
  registry.add<Transform, Resize>("Resize");
  registry.add<Transform, CenterCrop>("CenterCrop");
  registry.add<Transform, RandomFlip>("RandomFlip");
}

Size read_size(const Options& options, std::string_view key, Order order) {
  if (!options.has(key)) options.fail_missing(key);
  const auto sides = options.one_or_many<std::int64_t>(key, {}, kImageSide);
  if (sides.empty() || sides.size() > 2) options.fail(key, "must be one number or two");
  return order == Order::height_first ? Size{sides.front(), sides.back()}
                                      : Size{sides.back(), sides.front()};
}

Resampling read_resampling(const Options& options) {
  using Filter = Resampling::Filter;
  return {options.choice("interpolation",
                         {{"nearest", Filter::nearest},
                          {"bilinear", Filter::bilinear},
                          {"bicubic", Filter::bicubic}},
                         Filter::bilinear),
          options.one_of("backend", {"cv2", "pillow"}) == "pillow"};
}

}  // namespace keel
