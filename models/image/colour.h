#pragma once

#include <ATen/core/Tensor.h>

/// Colour changes on BGR or grey images, by the formulas of Pillow's ImageEnhance. A factor of 1
/// changes nothing, and 0 leaves black, flat grey or no colour.
namespace keel {

at::Tensor adjust_brightness(const at::Tensor& image, double factor);
at::Tensor adjust_contrast(const at::Tensor& image, double factor);
at::Tensor adjust_saturation(const at::Tensor& image, double factor);
/// `turns` is the share of the colour circle to rotate by, from -0.5 to 0.5.
at::Tensor adjust_hue(const at::Tensor& image, double turns);

}  // namespace keel
