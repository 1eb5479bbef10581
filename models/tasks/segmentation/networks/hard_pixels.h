// Shrivastava et al., 2016, "Training Region-based Object Detectors with Online Hard Example
// Mining", for pixels. It matches MMSegmentation's OHEMPixelSampler.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "models/tasks/segmentation/networks/pixel_logits.h"
#include "runtime/config/registry.h"

namespace keel::segmentation {

/// Chooses the pixels that a cross-entropy learns from: the hardest `min_kept` for each image of
/// the batch and, with `thresh`, all whose label has less than that probability.
class HardPixels {
 public:
  static constexpr std::string_view kKind = "pixel sampler";
  using Context = NoContext;

  explicit HardPixels(const Options& options);

  /// [N, H, W] bool. Without `thresh`, a pixel's class weight counts towards how hard it is.
  at::Tensor choose(PixelLogits& pixels, const at::Tensor& class_weights) const;

 private:
  std::optional<double> threshold_;
  std::int64_t least_;
};

}  // namespace keel::segmentation
