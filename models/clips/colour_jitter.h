#pragma once

#include <array>

#include "models/augment/transforms.h"
#include "runtime/data/transform.h"

namespace keel::clips {

/// MMAction2's ColorJitter, which is not Pillow's. It draws one set of factors for a clip, works in
/// floats, takes the contrast about each frame's own mean, and counts 255 steps of hue to the unit
/// where the circle has 180. With `style: torchvision`, the unit of hue is the whole circle, and
/// values are clipped after each change.
class ClipColorJitter final : public Transform {
 public:
  explicit ClipColorJitter(const Options& options);
  void apply(Sample& sample, Random& random) const override;

 private:
  /// The ranges of brightness, contrast, saturation and hue.
  std::array<Range, 4> ranges_;
  bool like_torchvision_;
};

}  // namespace keel::clips
