#include "models/augment/operations.h"

#include <cmath>

#include <ATen/ATen.h>

#include "models/image/colour.h"
#include "models/image/tones.h"
#include "runtime/config/lookup.h"

namespace keel {
namespace {

// Changes a sample by an amount.
using Effect = std::function<void(Sample& sample, double amount, Random& random)>;

struct OperationKind {
  // The key that gives a fixed amount, or null if the operation has no amount.
  const char* amount_key;
  Bounds bounds;
  bool may_be_negated;
  std::function<Effect(const Options& options, const OperationDefaults& defaults)> read;
};

// An operation on colours, which has no further options.
auto on_pixels(at::Tensor (*change)(const at::Tensor& image, double amount)) {
  return [change](const Options& /*options*/, const OperationDefaults& /*defaults*/) -> Effect {
    return [change](Sample& sample, double amount, Random& /*random*/) {
      image_of(sample) = change(image_of(sample), amount);
    };
  };
}

at::Tensor invert(const at::Tensor& image, double /*amount*/) { return image.bitwise_not(); }

at::Tensor solarize(const at::Tensor& image, double threshold) {
  return map_levels(image, [&](int level) { return level < threshold ? level : 255 - level; });
}

at::Tensor posterize(const at::Tensor& image, double bits) {
  const int step = 1 << (8 - std::clamp(static_cast<int>(std::ceil(bits)), 0, 8));
  return map_levels(image, [&](int level) { return level - level % step; });
}

// These two push the image away from a duller form of itself.
at::Tensor saturate(const at::Tensor& image, double amount) {
  if (image.size(2) != 3) return image;
  return at::lerp(bgr_to_grey(image).to(at::kFloat), image.to(at::kFloat), 1 + amount)
      .round_()
      .clamp_(0, 255)
      .to(at::kByte);
}

at::Tensor sharpen(const at::Tensor& image, double amount) {
  const at::Tensor padded =
      pad_image(image, {1, 1, 1, 1}, {.mode = Filling::Mode::reflect}).to(at::kFloat);
  const auto sum_of_three = [](const at::Tensor& values, int axis) {
    return values.slice(axis, 0, -2) + values.slice(axis, 1, -1) + values.slice(axis, 2);
  };
  const at::Tensor own = image.to(at::kFloat);
  const at::Tensor smooth = sum_of_three(sum_of_three(padded, 0), 1).add_(own, 4).div_(13).round_();
  return smooth.lerp_(own, 1 + amount).clamp_(0, 255).to(at::kByte);
}

Effect read_solarize_add(const Options& options, const OperationDefaults& /*defaults*/) {
  return [threshold = options.get_or("thr", 128.0, {0, 256})](Sample& sample, double amount,
                                                              Random& /*random*/) {
    image_of(sample) = map_levels(
        image_of(sample), [&](int level) { return level < threshold ? level + amount : level; });
  };
}

std::vector<double> read_pad_colour(const Options& options, const OperationDefaults& defaults) {
  return options.has("pad_val") ? read_colour(options, "pad_val") : defaults.colour;
}

Effect warping(const Options& options, const OperationDefaults& defaults,
               Resampling::Filter fallback,
               std::function<Affine(Size size, double amount)> motion) {
  require_warping(options);
  return [motion = std::move(motion), filling = Filling{read_pad_colour(options, defaults)},
          filter = read_filter(options, defaults.filter.value_or(fallback))](
             Sample& sample, double amount, Random& /*random*/) {
    const Size size = size_of(image_of(sample));
    warp_sample(sample, {motion(size, amount), size, filter}, filling);
  };
}

bool is_horizontal(const Options& options) {
  return options.one_of("direction", {"horizontal", "vertical"}) == "horizontal";
}

// Upstream holds the matrices of Shear and Translate in float32.
Effect read_shear(const Options& options, const OperationDefaults& defaults) {
  return warping(options, defaults, Resampling::Filter::bicubic,
                 [across = is_horizontal(options)](Size /*size*/, double amount) {
                   const double slope = static_cast<float>(amount);
                   return Affine{1, across ? slope : 0, 0, across ? 0 : slope, 1, 0};
                 });
}

Effect read_translate(const Options& options, const OperationDefaults& defaults) {
  return warping(options, defaults, Resampling::Filter::nearest,
                 [across = is_horizontal(options)](Size size, double amount) {
                   const double shift = static_cast<float>(
                       amount * static_cast<double>(across ? size.width : size.height));
                   return Affine{1, 0, across ? shift : 0, 0, 1, across ? 0 : shift};
                 });
}

Effect read_rotate(const Options& options, const OperationDefaults& defaults) {
  std::optional<Point> centre;
  if (options.has("center")) {
    const auto place = options.tuple<double>("center", {0, 0}, {-kImageSide.high, kImageSide.high});
    centre = {place[0], place[1]};
  }
  return warping(
      options, defaults, Resampling::Filter::nearest,
      [centre, scale = options.get_or("scale", 1.0, {0, 64, true})](Size size, double degrees) {
        return rotation_about(centre.value_or(middle_of(size)), degrees, scale);
      });
}

// A square around any place, which is cut short at the bottom and right.
Effect read_cutout(const Options& options, const OperationDefaults& defaults) {
  return [colour = at::tensor(read_pad_colour(options, defaults))](Sample& sample, double amount,
                                                                   Random& random) {
    const at::Tensor image = image_of(sample) = image_of(sample).clone();
    const auto side = static_cast<std::int64_t>(amount);
    at::Tensor patch = image;
    for (const int axis : {0, 1}) {
      const double centre = random.uniform(static_cast<double>(image.size(axis)), 1);
      const auto first =
          static_cast<std::int64_t>(std::max(centre - static_cast<double>(side) / 2, 0.0));
      patch = patch.slice(axis, first, first + side);
    }
    patch.copy_(colour.slice(0, 0, image.size(2)));
  };
}

const Named<OperationKind>& operation_kinds() {
  using Image = const at::Tensor&;
  constexpr Bounds kChange{-10, 10};
  static const Named<OperationKind> kinds{
      {"AutoContrast",
       {nullptr, {}, false, on_pixels([](Image image, double) { return stretch_levels(image); })}},
      {"Equalize",
       {nullptr, {}, false, on_pixels([](Image image, double) { return equalize_levels(image); })}},
      {"Invert", {nullptr, {}, false, on_pixels(invert)}},
      {"Posterize", {"bits", {0, 8}, false, on_pixels(posterize)}},
      {"Solarize", {"thr", {0, 256}, false, on_pixels(solarize)}},
      {"SolarizeAdd", {"magnitude", {0, 255}, false, read_solarize_add}},
      {"ColorTransform", {"magnitude", kChange, true, on_pixels(saturate)}},
      {"Contrast", {"magnitude", kChange, true, on_pixels([](Image image, double by) {
                      return adjust_contrast(image, 1 + by);
                    })}},
      {"Brightness", {"magnitude", kChange, true, on_pixels([](Image image, double by) {
                        return adjust_brightness(image, 1 + by);
                      })}},
      {"Sharpness", {"magnitude", kChange, true, on_pixels(sharpen)}},
      {"Shear", {"magnitude", kChange, true, read_shear}},
      {"Translate", {"magnitude", kChange, true, read_translate}},
      {"Rotate", {"angle", {-360, 360}, true, read_rotate}},
      {"Cutout", {"shape", {0, kImageSide.high}, false, read_cutout}}};
  return kinds;
}

// Draws its random numbers in upstream's order: whether to act, how much, and in which direction.
class Operation final : public Transform {
 public:
  Operation(const Options& options, const OperationKind& kind, const OperationDefaults& defaults)
      : probability_(options.get_or("prob", 0.5, kFraction)),
        effect_(kind.read(options, defaults)) {
    if (kind.may_be_negated)
      chance_of_negating_ = options.get_or("random_negative_prob", 0.5, kFraction);
    if (!kind.amount_key) return;
    if (options.has(kind.amount_key) == options.has("magnitude_range")) {
      options.fail({}, fmt::format("needs either {} or magnitude_range", kind.amount_key));
    }
    if (options.has(kind.amount_key)) {
      amount_ = options.get<double>(kind.amount_key, kind.bounds);
      return;
    }
    const auto ends = options.tuple<double>("magnitude_range", {0, 0}, kind.bounds);
    range_ = {ends[0], ends[1]};
    magnitude_ = defaults.magnitude ? *defaults.magnitude : Magnitude::read(options);
    options.inapplicable({"magnitude_key"});
  }

  void apply(Sample& sample, Random& random) const override {
    if (image_of(sample).is_floating_point()) {
      throw InputError(
          "the operations of AutoAugment and RandAugment need bytes\nPut them before "
          "PhotoMetricDistortion.");
    }
    if (!random.chance(probability_)) return;
    const double amount = range_ ? magnitude_.draw(*range_, random) : amount_;
    effect_(sample, chance_of_negating_ && random.chance(*chance_of_negating_) ? -amount : amount,
            random);
  }

 private:
  double probability_;
  Effect effect_;
  std::optional<double> chance_of_negating_;
  double amount_ = 0;
  std::optional<Range> range_;
  Magnitude magnitude_;
};

}  // namespace

Magnitude Magnitude::read(const Options& options) {
  Magnitude magnitude{options.get_or("magnitude_level", 10.0, kNonNegative),
                      options.get_or("total_level", 10.0, kPositive), std::nullopt};
  if (const Node* node = options.take("magnitude_std"); node && node->get_if<std::string>()) {
    options.one_of("magnitude_std", {"inf"});
  } else {
    magnitude.deviation = options.get_or("magnitude_std", 0.0, kNonNegative);
  }
  return magnitude;
}

double Magnitude::draw(Range range, Random& random) const {
  double drawn = level;
  if (!deviation) {
    drawn = random.uniform(0, level);
  } else if (*deviation > 0) {
    drawn = std::clamp(random.normal(level, *deviation), 0.0, total);
  }
  return drawn / total * (range.high - range.low) + range.low;
}

std::unique_ptr<Transform> build_operation(const Options& options,
                                           const OperationDefaults& defaults) {
  const auto type = options.get<std::string>("type");
  const OperationKind* kind = operation_kinds().find(upstream_name(type, "mmpretrain"));
  return kind ? std::make_unique<Operation>(options, *kind, defaults) : nullptr;
}

void register_operations(Registry& registry) {
  for (const std::string& name : operation_kinds().names()) {
    registry.add<Transform>("mmpretrain." + name,
                            [](const Options& options, const Transform::Context& /*context*/) {
                              return build_operation(options, {});
                            });
  }
}

}  // namespace keel
