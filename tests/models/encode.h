#pragma once

#include <string>

#include <ATen/core/Tensor.h>

namespace keel {

/// Files for the decoders to read, from [H, W, C] bytes: grey, grey and alpha, RGB, or RGBA.
std::string encode_png(const at::Tensor& pixels);

/// From grey, RGB or inverted CMYK, with an EXIF orientation unless it is 0.
std::string encode_jpeg(const at::Tensor& pixels, int orientation = 0);

}  // namespace keel
