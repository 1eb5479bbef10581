// A convolution over maps of several sizes, which are resized to the first and joined.
#pragma once

#include <vector>

#include "models/ops/conv/convolution.h"

namespace keel {

/// [N, C, h, w] each.
struct JoinedMaps {
  std::vector<at::Tensor> maps;
  bool align_corners;

  /// Resizes the maps bilinearly to the first one's size, and concatenates their channels.
  at::Tensor join(bool tuned) const;
};

/// The convolution of `input.join()` that keeps its size, without making that tensor. Resizing and
/// a tap of the kernel commute, so a small map is multiplied by each tap at its own size, and only
/// the products are resized. That saves most of the arithmetic of a pyramid's head.
at::Tensor conv2d_joined(const JoinedMaps& input, const at::Tensor& weight, const Compute& compute,
                         const ConvEpilogue& epilogue = {});

}  // namespace keel
