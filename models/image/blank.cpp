#include "models/image/blank.h"

#include <ATen/ATen.h>

#include "models/image/decode.h"

namespace keel {

std::string why_pixels_are_blank(const at::Tensor& pixels, const std::string& file) {
  // The brightest 12-bit camera value in a 16-bit file, once it is scaled to 8 bits.
  constexpr double kBrightestOf12Bits = 16;
  if (pixels.numel() == 0) return {};
  const auto [darkest, brightest] = pixels.aminmax();
  if (darkest.item<double>() >= 254) return "is white all over.";
  if (brightest.item<double>() <= kBrightestOf12Bits && has_16_bits(file)) {
    return "uses only the lowest of its 16 bits, and so is black to the model.\nStretch the "
           "images' values, so that the brightest comes near 65,535.";
  }
  if (brightest.item<double>() > 1) return {};
  return "is black all over.\nIf its values run from 0 to 1, save the images with values up to "
         "255.";
}

}  // namespace keel
