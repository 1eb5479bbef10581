#include "models/image/colour.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include <ATen/ATen.h>

#include "models/image/decode.h"
#include "models/image/tones.h"

namespace keel {
namespace {

// A new image, with `change(in, out)` called on each pixel's channels.
at::Tensor map_pixels(const at::Tensor& image, const auto& change) {
  const at::Tensor source = image.contiguous();
  at::Tensor result = at::empty_like(source);
  const auto* in = source.const_data_ptr<std::uint8_t>();
  auto* out = result.data_ptr<std::uint8_t>();
  for (std::int64_t i = 0, end = source.numel(), step = source.size(2); i < end; i += step) {
    change(in + i, out + i);
  }
  return result;
}

std::uint8_t blend(std::uint8_t anchor, std::uint8_t value, float factor) {
  const float blended = static_cast<float>(anchor) + factor * static_cast<float>(value - anchor);
  return static_cast<std::uint8_t>(std::clamp(blended, 0.0F, 255.0F));
}

at::Tensor blend_with_level(const at::Tensor& image, std::uint8_t level, double factor) {
  return map_levels(image, [&](int value) {
    return blend(level, static_cast<std::uint8_t>(value), static_cast<float>(factor));
  });
}

void rotate_hue(const std::uint8_t* in, std::uint8_t* out, float sixths) {
  const auto blue = static_cast<float>(in[0]);
  const auto green = static_cast<float>(in[1]);
  const auto red = static_cast<float>(in[2]);
  const float top = std::max({blue, green, red});
  const float chroma = top - std::min({blue, green, red});
  const float unit = 1 / std::max(chroma, 1.0F);
  float hue = 4 + (red - green) * unit;
  if (top == green) hue = 2 + (blue - red) * unit;
  if (top == red) hue = (green - blue) * unit;
  for (int channel = 0; channel < 3; ++channel) {
    float angle = hue + sixths + static_cast<float>(1 + 2 * channel);
    angle -= 6 * std::floor(angle / 6);
    const float dip = std::clamp(std::min(angle, 4 - angle), 0.0F, 1.0F);
    out[channel] = static_cast<std::uint8_t>(std::lround(top - chroma * dip));
  }
}

}  // namespace

at::Tensor adjust_brightness(const at::Tensor& image, double factor) {
  return blend_with_level(image, 0, factor);
}

at::Tensor adjust_contrast(const at::Tensor& image, double factor) {
  const at::Tensor grey = image.size(2) == 3 ? bgr_to_grey(image) : image;
  const auto mean = grey.mean(at::kDouble).item<double>();
  return blend_with_level(image, static_cast<std::uint8_t>(std::lround(mean)), factor);
}

at::Tensor adjust_saturation(const at::Tensor& image, double factor) {
  if (image.size(2) != 3) return image;
  return map_pixels(image, [=](const std::uint8_t* in, std::uint8_t* out) {
    const std::uint8_t grey = luma(in[0], in[1], in[2]);
    for (int c = 0; c < 3; ++c) out[c] = blend(grey, in[c], static_cast<float>(factor));
  });
}

at::Tensor adjust_hue(const at::Tensor& image, double turns) {
  if (image.size(2) != 3) return image;
  return map_pixels(image, [=](const std::uint8_t* in, std::uint8_t* out) {
    rotate_hue(in, out, static_cast<float>(6 * turns));
  });
}

}  // namespace keel
