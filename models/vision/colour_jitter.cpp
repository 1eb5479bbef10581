#include "models/vision/colour_jitter.h"

#include <algorithm>

#include "models/vision/colour.h"

namespace keel {

ColorJitter::ColorJitter(const Options& options, const std::array<double, 4>& defaults) {
  add(options, "brightness", adjust_brightness, 1, defaults[0], kNonNegative);
  add(options, "contrast", adjust_contrast, 1, defaults[1], kNonNegative);
  add(options, "saturation", adjust_saturation, 1, defaults[2], kNonNegative);
  add(options, "hue", adjust_hue, 0, defaults[3], {-0.5, 0.5});
  options.inapplicable({"backend"});
}

void ColorJitter::add(const Options& options, std::string_view key, Adjust adjust, double neutral,
                      double spread, const Bounds& bounds) {
  const Node* node = options.take(key);
  Range range{neutral, neutral};
  if (node && node->get_if<Node::List>()) {
    range = read_range(options, key, range, bounds);
  } else {
    spread = options.get_or(key, spread, kNonNegative);
    range = {std::max(neutral - spread, bounds.low), std::min(neutral + spread, bounds.high)};
  }
  if (range.low != neutral || range.high != neutral) changes_.push_back({adjust, range});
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
