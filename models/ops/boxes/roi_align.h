// RoIAlign, from He et al., 2017, "Mask R-CNN". It matches MMCV's RoIAlign with average pooling.
#pragma once

#include <cstdint>
#include <vector>

#include <ATen/core/Tensor.h>

namespace keel {

struct RoiPooling {
  /// Each map's scale: the factor from the image's pixels to the map's.
  std::vector<double> scales;
  std::int64_t bins_down;
  std::int64_t bins_across;
  /// The sampling points along each side of a bin. With 0, there is about one for each pixel.
  std::int64_t samples = 0;
  /// Whether pixel i covers i to i + 1, rather than being centred on i.
  bool aligned = true;
};

/// RoIAlign over a whole pyramid at once: averages each of `boxes` [N, R, 4] into bins, from the
/// one of `maps` [N, C, H, W] that `levels` [N, R] names. A box of another level gives zeros.
/// Returns [N * R, C, bins_down, bins_across]. The boxes get no gradient.
at::Tensor roi_align(at::TensorList maps, const at::Tensor& boxes, const at::Tensor& levels,
                     const RoiPooling& pooling);

}  // namespace keel
