#pragma once

#include <string>

#include <ATen/core/Tensor.h>

namespace keel {

/// For `Dataset::why_blank`: says so if an image or a clip is black or white all over. `file` is
/// where it came from, if anywhere.
std::string why_pixels_are_blank(const at::Tensor& pixels, const std::string& file = {});

}  // namespace keel
