#pragma once

#include <cstdint>
#include <optional>

namespace keel {

/// What is added to a pixel's hue, in 180ths of the colour circle, and to its saturation and value,
/// in levels.
struct HsvShift {
  float hue = 0;
  float saturation = 0;
  float value = 0;
};

/// Changes of an 8-bit image's colours, in the order of the members. Each step ends in whole levels
/// from 0 to 255, and those in HSV lose a little even when they change nothing.
struct ByteDistortion {
  float brightness = 0;
  float contrast_before = 1;
  std::optional<float> saturation{};
  /// Its hue is from -180 to 180.
  std::optional<HsvShift> shift{};
  float contrast_after = 1;
};

/// Takes `count` BGR pixels through every step in one pass, with the arithmetic of OpenCV's vector
/// code for 8-bit HSV.
void distort(const ByteDistortion& how, const std::uint8_t* in, std::uint8_t* out,
             std::int64_t count);

}  // namespace keel
