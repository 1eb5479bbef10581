#pragma once

#include "models/augment/preprocessor.h"
#include "models/image/image.h"
#include "models/ops/conv/volumes.h"

namespace keel::clips {

/// Turns [N, T, H, W, C] bytes into a network's input of [N, C, T, H, W].
inline at::Tensor normalize_clips(const ImagePreprocessor& preprocessor, const at::Tensor& pixels,
                                  const Compute& compute) {
  const at::Tensor clips =
      as_clips(preprocessor.forward({{kImage, pixels.flatten(0, 1)}}, compute), pixels.size(0));
  return compute.tuned ? clips : clips.contiguous();
}

}  // namespace keel::clips
