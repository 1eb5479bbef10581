#pragma once

#include <cstdint>

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>

#include "models/ops/resize/axis.h"

namespace keel::kernels {

/// As many classes as a byte can name.
inline constexpr std::int64_t kMaxPixelClasses = 256;

/// The cross-entropy of rows of pixels, whose logits are interpolated along `axis` as they are
/// used.
struct PixelEntropy {
  /// The type of everything but the labels: float32 or float64.
  c10::ScalarType dtype;
  Axis axis;
  std::int64_t rows;
  std::int64_t classes;
  /// [rows, axis.from, classes].
  const void* logits;
  /// [rows, axis.to]. A label that is no class is passed over.
  const std::uint8_t* labels;
  const void* class_weights;
  /// [2, rows, axis.from]: parts of the sum of the losses, and of the count of right answers.
  void* sums;
  /// Shaped like `logits`, and zeroed beforehand.
  void* gradients;
};

void pixel_entropy(c10::Device device, const PixelEntropy& task);

}  // namespace keel::kernels
