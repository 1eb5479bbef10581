#include "models/augment/colour_jitter.h"

#include <algorithm>

#include "models/image/colour.h"

namespace keel {

std::array<Range, 4> read_jitter_ranges(const Options& options,
                                        const std::array<double, 4>& defaults) {
  const auto read = [&](std::string_view key, double neutral, double fallback,
                        const Bounds& bounds) {
    if (const Node* node = options.take(key); node && node->get_if<Node::List>()) {
      return read_range(options, key, {neutral, neutral}, bounds);
    }
    const double spread = options.get_or(key, fallback, kNonNegative);
    return Range{std::max(neutral - spread, bounds.low), std::min(neutral + spread, bounds.high)};
  };
  options.inapplicable({"backend"});
  return {read("brightness", 1, defaults[0], kNonNegative),
          read("contrast", 1, defaults[1], kNonNegative),
          read("saturation", 1, defaults[2], kNonNegative),
          read("hue", 0, defaults[3], {-0.5, 0.5})};
}

ColorJitter::ColorJitter(const Options& options) {
  const auto add = [&](Adjust adjust, Range range, double neutral) {
    if (range.low != neutral || range.high != neutral) changes_.push_back({adjust, range});
  };
  const auto [brightness, contrast, saturation, hue] = read_jitter_ranges(options, {});
  add(adjust_brightness, brightness, 1);
  add(adjust_contrast, contrast, 1);
  add(adjust_saturation, saturation, 1);
  add(adjust_hue, hue, 0);
}

void ColorJitter::apply(Sample& sample, Random& random) const {
  at::Tensor& image = image_of(sample);
  if (image.is_floating_point()) {
    throw InputError("ColorJitter needs bytes\nPut it before PhotoMetricDistortion.");
  }
  for (const std::int64_t i : random.permutation(std::ssize(changes_))) {
    image = changes_[i].adjust(image, changes_[i].range.draw(random));
  }
}

}  // namespace keel
