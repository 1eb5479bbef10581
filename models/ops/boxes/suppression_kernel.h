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

/// How soft NMS lowers the score of a box that overlaps a better one.
struct Softening {
  enum class Method : std::uint8_t { naive, linear, gaussian };
  Method method;
  /// The IoU from which the first two methods apply.
  double threshold;
  double sigma;
  /// A box whose score falls below this is dropped.
  double least_score;
};

struct SoftSuppression {
  Softening rules;
  std::int64_t images;
  std::int64_t boxes_each;
  std::int64_t kept_each;
  const Corners<double>* boxes;
  const std::int64_t* groups;
  /// Lowered in place.
  double* scores;
  /// Filled with -1 beforehand.
  std::int64_t* kept;
  double* kept_scores;
};

void suppress_softly(c10::Device device, const SoftSuppression& task);

/// Two numbers for each pair: Cuboid::overlap, then Cuboid::overlap_in_space.
void overlap_cuboids(c10::Device device, std::int64_t first_count, std::int64_t second_count,
                     const Cuboid<double>* first, const Cuboid<double>* second, double* overlaps);

}  // namespace keel::kernels
