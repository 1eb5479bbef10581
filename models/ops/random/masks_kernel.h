#pragma once

#include <cstdint>

#include <c10/core/Device.h>

namespace keel::kernels {

struct RandomMask {
  const std::int64_t* key;
  float probability;
  std::int64_t count;
  bool* kept;
};

/// Fills `kept` with `at::rand(count) >= probability`, as a CPU generator with that seed draws it.
/// Checkpoints rely on these numbers: changing them changes how old runs continue.
void draw_mask(c10::Device device, const RandomMask& task);

}  // namespace keel::kernels
