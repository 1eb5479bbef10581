#pragma once

#include <cstdint>

#include <c10/core/Device.h>

#include "models/ops/kernels/box.h"

namespace keel::kernels {

struct Suppression {
  std::int64_t images;
  std::int64_t boxes_each;
  std::int64_t kept_each;
  float threshold;
  const Corners<float>* boxes;
  const std::int64_t* groups;
  /// Filled with -1 beforehand.
  std::int64_t* kept;
};

void suppress(c10::Device device, const Suppression& task);

}  // namespace keel::kernels
