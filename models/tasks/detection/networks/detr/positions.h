#pragma once

#include <cstdint>

#include "models/tasks/detection/networks/image_metas.h"
#include "runtime/config/options.h"

namespace keel::detection {

/// [..., K * features]: the sines and cosines, in turn, of each of `angles` [..., K] at falling
/// frequencies.
at::Tensor encode_by_sines(const at::Tensor& angles, std::int64_t features, double temperature);

/// [N, H, W]: whether each pixel of `map` lies in its image, and not in the batch's padding.
at::Tensor real_pixels(const at::Tensor& map, const ImageMetas& images);

/// SinePositionalEncoding.
class SinePositions {
 public:
  SinePositions(const Options& options, std::int64_t width);

  /// [N, H * W, width], from `real_pixels`.
  at::Tensor encode(const at::Tensor& is_real, c10::ScalarType dtype) const;

 private:
  std::int64_t features_;
  double temperature_;
  bool normalizes_;
  double scale_;
  double eps_;
  double offset_;
};

}  // namespace keel::detection
