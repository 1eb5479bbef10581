#pragma once

#include <ATen/core/Tensor.h>

namespace keel {

/// An image without its last channel, which is alpha. Upstream drops that, and so does this, unless
/// the picture would go with it: a drawing whose ink has the colour of its transparent background
/// is put on white, or if the ink is light, on black.
at::Tensor remove_alpha(const at::Tensor& image);

}  // namespace keel
