#pragma once

#include <ATen/core/Tensor.h>

namespace keel {

/// The image without its last channel, which is alpha. Alpha is dropped, as it is upstream, unless
/// the picture would vanish with it: a drawing whose ink has the colour of its transparent
/// background is put on white, or if the ink is light, on black.
at::Tensor remove_alpha(const at::Tensor& image);

}  // namespace keel
