// Recipes of random operations, as MMPreTrain has them.
#include <cmath>

#include <ATen/ATen.h>

#include "models/augment/operations.h"
#include "runtime/config/yaml_reader.h"

namespace keel {
namespace {

using Steps = std::vector<std::unique_ptr<Transform>>;

Steps build_steps(const std::vector<Options>& entries, const OperationDefaults& defaults,
                  const Registry& registry) {
  Steps steps;
  for (const Options& entry : entries) {
    auto operation = build_operation(entry, defaults);
    steps.push_back(operation ? std::move(operation)
                              : registry.build<Transform>(entry, {registry}));
  }
  return steps;
}

// The name of one of the `presets`, if `policies` gives a name and not a list.
std::optional<std::string> read_preset(const Options& options, const Options& presets) {
  const Node* node = options.take("policies");
  if (!node) options.fail_missing("policies");
  if (!node->get_if<std::string>()) return std::nullopt;
  return options.one_of("policies", presets.keys());
}

// Cubuk et al., 2020, "RandAugment: Practical Automated Data Augmentation with a Reduced Search
// Space".
class RandAugment final : public Transform {
 public:
  RandAugment(const Options& options, const Context& context)
      : count_(options.get<std::int64_t>("num_policies", {1, 64})) {
    if (!options.has("magnitude_level")) options.fail_missing("magnitude_level");
    const Options shared = options.section("hparams");
    OperationDefaults defaults{Magnitude::read(options), read_colour(shared, "pad_val", 128)};
    if (shared.has("interpolation")) defaults.filter = read_filter(shared, {});

    const Node root = parse_yaml_config(kPresets, {});
    const Options presets(root);
    const auto name = read_preset(options, presets);
    if (name) require_warping(options);
    steps_ = build_steps(name ? presets.sections(*name) : options.sections("policies"), defaults,
                         context.registry);
    if (steps_.empty()) options.fail("policies", "is empty");
  }

  void apply(Sample& sample, Random& random) const override {
    std::vector<std::int64_t> chosen(count_);
    for (std::int64_t& step : chosen) step = random.below(std::ssize(steps_));
    for (const std::int64_t step : chosen) steps_[step]->apply(sample, random);
  }

 private:
  static constexpr const char* kPresets = R"(
timm_increasing:
  - {type: AutoContrast}
  - {type: Equalize}
  - {type: Invert}
  - {type: Rotate, magnitude_range: [0, 30]}
  - {type: Posterize, magnitude_range: [4, 0]}
  - {type: Solarize, magnitude_range: [256, 0]}
  - {type: SolarizeAdd, magnitude_range: [0, 110]}
  - {type: ColorTransform, magnitude_range: [0, 0.9]}
  - {type: Contrast, magnitude_range: [0, 0.9]}
  - {type: Brightness, magnitude_range: [0, 0.9]}
  - {type: Sharpness, magnitude_range: [0, 0.9]}
  - {type: Shear, magnitude_range: [0, 0.3]}
  - {type: Shear, magnitude_range: [0, 0.3], direction: vertical}
  - {type: Translate, magnitude_range: [0, 0.45]}
  - {type: Translate, magnitude_range: [0, 0.45], direction: vertical}
simple_increasing:
  - {type: AutoContrast}
  - {type: Equalize}
  - {type: Rotate, magnitude_range: [0, 30]}
  - {type: Shear, magnitude_range: [0, 0.3]}
  - {type: Shear, magnitude_range: [0, 0.3], direction: vertical})";

  std::int64_t count_;
  Steps steps_;
};

// Cubuk et al., 2019, "AutoAugment: Learning Augmentation Strategies from Data".
class AutoAugment final : public Transform {
 public:
  AutoAugment(const Options& options, const Context& context) {
    // Upstream builds its operations before it merges `hparams` into them.
    options.inapplicable({"hparams"});
    const Node root = parse_yaml_config(kPresets, {});
    const Options presets(root);
    const auto name = read_preset(options, presets);
    if (name) require_warping(options);
    for (const auto& entries :
         name ? presets.section_lists(*name) : options.section_lists("policies")) {
      policies_.push_back(build_steps(entries, {}, context.registry));
    }
    if (policies_.empty()) options.fail("policies", "is empty");
  }

  void apply(Sample& sample, Random& random) const override {
    for (const auto& step : policies_[random.below(std::ssize(policies_))])
      step->apply(sample, random);
  }

 private:
  // The paper's policy for ImageNet. Its levels are ninths of each operation's range.
  static constexpr const char* kPresets = R"(
imagenet:
  - [{type: Posterize, bits: 4, prob: 0.4}, {type: Rotate, angle: 30, prob: 0.6}]
  - [{type: Solarize, thr: 113.8, prob: 0.6}, {type: AutoContrast, prob: 0.6}]
  - [{type: Equalize, prob: 0.8}, {type: Equalize, prob: 0.6}]
  - [{type: Posterize, bits: 5, prob: 0.6}, {type: Posterize, bits: 5, prob: 0.6}]
  - [{type: Equalize, prob: 0.4}, {type: Solarize, thr: 142.2, prob: 0.2}]
  - [{type: Equalize, prob: 0.4}, {type: Rotate, angle: 26.666666666666668, prob: 0.8}]
  - [{type: Solarize, thr: 170.7, prob: 0.6}, {type: Equalize, prob: 0.6}]
  - [{type: Posterize, bits: 6, prob: 0.8}, {type: Equalize, prob: 1}]
  - [{type: Rotate, angle: 10, prob: 0.2}, {type: Solarize, thr: 28.4, prob: 0.6}]
  - [{type: Equalize, prob: 0.6}, {type: Posterize, bits: 5, prob: 0.4}]
  - [{type: Rotate, angle: 26.666666666666668, prob: 0.8},
     {type: ColorTransform, magnitude: 0, prob: 0.4}]
  - [{type: Rotate, angle: 30, prob: 0.4}, {type: Equalize, prob: 0.6}]
  - [{type: Equalize, prob: 0}, {type: Equalize, prob: 0.8}]
  - [{type: Invert, prob: 0.6}, {type: Equalize, prob: 1}]
  - [{type: ColorTransform, magnitude: 0.4, prob: 0.6}, {type: Contrast, magnitude: 0.8, prob: 1}]
  - [{type: Rotate, angle: 26.666666666666668, prob: 0.8},
     {type: ColorTransform, magnitude: 0.2, prob: 1}]
  - [{type: ColorTransform, magnitude: 0.8, prob: 0.8}, {type: Solarize, thr: 56.9, prob: 0.8}]
  - [{type: Sharpness, magnitude: 0.7, prob: 0.4}, {type: Invert, prob: 0.6}]
  - [{type: Shear, magnitude: 0.16666666666666666, prob: 0.6}, {type: Equalize, prob: 1}]
  - [{type: ColorTransform, magnitude: 0, prob: 0.4}, {type: Equalize, prob: 0.6}]
  - [{type: Equalize, prob: 0.4}, {type: Solarize, thr: 142.2, prob: 0.2}]
  - [{type: Solarize, thr: 113.8, prob: 0.6}, {type: AutoContrast, prob: 0.6}]
  - [{type: Invert, prob: 0.6}, {type: Equalize, prob: 1}]
  - [{type: ColorTransform, magnitude: 0.4, prob: 0.6}, {type: Contrast, magnitude: 0.8, prob: 1}]
  - [{type: Equalize, prob: 0.8}, {type: Equalize, prob: 0.6}])";

  std::vector<Steps> policies_;
};

// Zhong et al., 2020, "Random Erasing Data Augmentation".
class RandomErasing final : public Transform {
 public:
  explicit RandomErasing(const Options& options)
      : probability_(options.get_or("erase_prob", 0.5, kFraction)),
        areas_{options.get_or("min_area_ratio", 0.02, kFraction),
               options.get_or("max_area_ratio", 0.4, kFraction)},
        is_noise_(options.one_of("mode", {"const", "rand"}) == "rand"),
        colour_(read_colour(options, "fill_color", 128)) {
    if (areas_.low > areas_.high) options.fail("min_area_ratio", "must be at most max_area_ratio");
    auto aspects = options.one_or_many<double>("aspect_range", {0.3, 10.0 / 3}, {1e-3, 1e3});
    if (aspects.size() == 1) aspects.push_back(1 / aspects[0]);
    if (aspects.size() != 2) options.fail("aspect_range", "must be one number or two");
    log_aspects_ = {std::log(std::ranges::min(aspects)), std::log(std::ranges::max(aspects))};
    if (!is_noise_) options.inapplicable({"fill_std"});
    if (is_noise_ && options.has("fill_std")) deviations_ = read_colour(options, "fill_std");
  }

  void apply(Sample& sample, Random& random) const override {
    at::Tensor& image = image_of(sample);
    if (!random.chance(probability_)) return;
    const Box patch = choose(size_of(image), random);
    image = image.clone();
    crop(image, patch).copy_(fill(patch.size, image.size(2), random));
  }

 private:
  Box choose(Size whole, Random& random) const {
    const double aspect = std::exp(log_aspects_.draw(random));
    const double area = static_cast<double>(whole.height * whole.width) * areas_.draw(random);
    const Size size{std::min(std::lrint(std::sqrt(area * aspect)), whole.height),
                    std::min(std::lrint(std::sqrt(area / aspect)), whole.width)};
    const auto offset = [&](std::int64_t spare) { return spare > 0 ? random.below(spare) : 0; };
    return {offset(whole.height - size.height), offset(whole.width - size.width), size};
  }

  at::Tensor fill(Size size, std::int64_t channels, Random& random) const {
    at::Tensor patch = allocate_image(size, channels);
    for (std::size_t i = 0;
         std::uint8_t& value : std::span(patch.data_ptr<std::uint8_t>(), patch.numel())) {
      const std::size_t channel = i++ % channels;
      double level = colour_[channel % colour_.size()];
      if (is_noise_) {
        level = deviations_.empty()
                    ? random.uniform(0, 256)
                    : random.normal(level, deviations_[channel % deviations_.size()]);
      }
      value = static_cast<std::uint8_t>(std::clamp(level, 0.0, 255.0));
    }
    return patch;
  }

  double probability_;
  Range areas_;
  bool is_noise_;
  std::vector<double> colour_;
  Range log_aspects_{};
  std::vector<double> deviations_;
};

}  // namespace

void register_policies(Registry& registry) {
  register_operations(registry);
  registry.add<Transform, AutoAugment>("mmpretrain.AutoAugment");
  registry.add<Transform, RandAugment>("mmpretrain.RandAugment");
  registry.add<Transform, RandomErasing>("mmpretrain.RandomErasing");
}

}  // namespace keel
