#include "models/tasks/detection/networks/detr/positions.h"

#include <numbers>

#include <ATen/ATen.h>

namespace keel::detection {

at::Tensor encode_by_sines(const at::Tensor& angles, std::int64_t features, double temperature) {
  const at::Tensor periods =
      at::pow(temperature, at::arange(0, features, 2, angles.options()) / features);
  const at::Tensor phases = angles.unsqueeze(-1) / periods;
  return at::stack({phases.sin(), phases.cos()}, -1).flatten(-3);
}

// A pixel stands for the input's pixel that a resize to the nearest would give it.
at::Tensor real_pixels(const at::Tensor& map, const ImageMetas& images) {
  const auto along = [&](std::int64_t count, std::int64_t input, int axis) {
    const at::Tensor sources = at::arange(count, images.sizes.options()) *
                               (static_cast<float>(input) / static_cast<float>(count));
    return sources.floor() < images.sizes.narrow(1, axis, 1);
  };
  return along(map.size(2), images.input.height, 1).unsqueeze(2) &
         along(map.size(3), images.input.width, 0).unsqueeze(1);
}

SinePositions::SinePositions(const Options& options, std::int64_t width)
    : features_(options.get_or("num_feats", width / 2)),
      temperature_(options.get_or("temperature", 10000.0, kPositive)),
      normalizes_(options.get_or("normalize", false)),
      scale_(options.get_or("scale", 2 * std::numbers::pi)),
      eps_(options.get_or("eps", 1e-6, kPositive)),
      offset_(options.get_or("offset", 0.0)) {
  if (2 * features_ != width || features_ % 2 != 0) {
    options.fail(
        "num_feats",
        fmt::format("must be even, and half of the {} channels of the neck's maps", width));
  }
}

at::Tensor SinePositions::encode(const at::Tensor& is_real, c10::ScalarType dtype) const {
  const auto along = [&](std::int64_t dimension) {
    // Whole numbers are summed exactly, and in any order, on every device.
    const at::Tensor places = is_real.cumsum(dimension, at::kLong).to(dtype);
    return normalizes_ ? (places + offset_) / (places.narrow(dimension, -1, 1) + eps_) * scale_
                       : places;
  };
  return encode_by_sines(at::stack({along(1), along(2)}, 3), features_, temperature_).flatten(1, 2);
}

}  // namespace keel::detection
