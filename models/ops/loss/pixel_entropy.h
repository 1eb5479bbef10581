#pragma once

#include <ATen/core/Tensor.h>

namespace keel {

struct PixelEntropyArguments {
  /// [N, C, h, w], which are resized to the labels by bilinear interpolation.
  at::Tensor logits;
  /// [N, H, W] uint8. A label that is no class is passed over.
  at::Tensor labels;
  /// [C].
  at::Tensor class_weights;
  bool align_corners = false;
};

/// Sums over the pixels, in at least float32.
struct PixelEntropySums {
  at::Tensor loss;
  /// The number of pixels whose label has the highest logit.
  at::Tensor correct;
};

PixelEntropySums pixel_entropy_plain(const PixelEntropyArguments& arguments);

/// Interpolates, scores and differentiates in one pass, and never holds the logits at full size.
PixelEntropySums pixel_entropy_fused(const PixelEntropyArguments& arguments);

}  // namespace keel
