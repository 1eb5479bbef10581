#pragma once

#include <cstdint>

#include <c10/core/Device.h>

#include "models/ops/boxes/box.h"
#include "models/ops/boxes/cuboid.h"

namespace keel::kernels {

/// The arguments of non-maximum suppression. Box is Corners<float> or Cuboid<float>.
template <class Box>
struct Suppression {
  std::int64_t images;
  std::int64_t boxes_each;
  std::int64_t kept_each;
  float threshold;
  const Box* boxes;
  const std::int64_t* groups;
  /// Filled with -1 beforehand.
  std::int64_t* kept;
};

template <class Box>
void suppress(c10::Device device, const Suppression<Box>& task);

/// Two numbers for each pair: Cuboid::overlap, then Cuboid::overlap_in_space.
void overlap_cuboids(c10::Device device, std::int64_t first_count, std::int64_t second_count,
                     const Cuboid<double>* first, const Cuboid<double>* second, double* overlaps);

}  // namespace keel::kernels
