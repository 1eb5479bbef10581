#pragma once

#include <array>
#include <cstdint>

#include <ATen/core/Tensor.h>

namespace keel {

/// How a segmentor's logits get to their image's own length along one axis: they are resized to the
/// padded input, cut to the part without padding, and resized again.
struct WayBack {
  std::int64_t padded;
  std::int64_t unpadded;
  std::int64_t original;
};

/// The argmax of [C, h, w] logits on the CPU, after both bilinear resizes of their height and
/// width. It never holds the resized logits.
at::Tensor resized_argmax(const at::Tensor& logits, const std::array<WayBack, 2>& ways,
                          bool align_corners);

}  // namespace keel
