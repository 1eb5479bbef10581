#pragma once

#include <array>
#include <cstdint>

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>

namespace keel::kernels {

inline constexpr int kMaxSampledLevels = 8;

/// The arguments of `sample_deformably`, which has their shapes.
struct DeformableSampling {
  struct Level {
    int height;
    int width;
    /// Its first pixel among those of all levels.
    std::int64_t first;
  };

  std::array<Level, kMaxSampledLevels> levels;
  int level_count;
  /// Float or double.
  c10::ScalarType dtype;
  std::int64_t images;
  std::int64_t pixels;
  std::int64_t queries;
  std::int64_t heads;
  std::int64_t points;
  std::int64_t channels;
  const void* values;
  const void* places;
  const void* weights;
  /// The result, or in backward its gradient.
  void* mixed;
};

void sample_deformably(c10::Device device, const DeformableSampling& task);

struct DeformableGradients : DeformableSampling {
  /// Filled with zeros beforehand.
  void* of_values;
  void* of_places;
  void* of_weights;
  /// Whether a GPU must add the values' gradient in a fixed order, which takes it far longer.
  bool is_ordered;
};

void spread_deformably(c10::Device device, const DeformableGradients& task);

}  // namespace keel::kernels
