#pragma once

#include <cstdint>
#include <optional>

namespace keel::segmentation {

/// What PhotoMetricDistortion does to one image, in the order of the members. Each step ends in
/// whole levels from 0 to 255, and the two in HSV lose a little even when they change nothing.
struct Distortion {
  float brightness = 0;
  float contrast_before = 1;
  std::optional<float> saturation{};
  /// In 180ths of the colour circle, from -180 to 180.
  std::optional<float> hue{};
  float contrast_after = 1;
};

/// Takes `count` BGR pixels through every step in one pass, with the arithmetic of OpenCV's vector
/// code for 8-bit HSV.
void distort(const Distortion& how, const std::uint8_t* in, std::uint8_t* out, std::int64_t count);

}  // namespace keel::segmentation
