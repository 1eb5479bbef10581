#pragma once

#include <cstdint>

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>

#include "models/ops/resize/axis.h"

namespace keel::kernels {

/// Resamples [outer, axis.from, inner] to [outer, axis.to, inner], or for a gradient, the other
/// way.
struct Resample {
  c10::ScalarType dtype;
  Axis axis;
  bool backward;
  std::int64_t outer;
  std::int64_t inner;
  const void* source;
  void* target;
};

void resample(c10::Device device, const Resample& task);

}  // namespace keel::kernels
