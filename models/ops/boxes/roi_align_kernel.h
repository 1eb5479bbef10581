#pragma once

#include <array>
#include <cstdint>

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>

namespace keel::kernels {

inline constexpr int kMaxPyramidLevels = 8;

struct RoiAlign {
  struct Level {
    /// [images, height, width, channels].
    void* map;
    int height;
    int width;
    /// The factor from the image's pixels to the map's.
    double scale;
  };

  std::array<Level, kMaxPyramidLevels> levels;
  int level_count;
  c10::ScalarType dtype;
  std::int64_t images;
  std::int64_t boxes_each;
  std::int64_t channels;
  int bins_down;
  int bins_across;
  /// The sampling points along each side of a bin. With 0, there is about one for each pixel.
  int samples;
  bool aligned;
  /// The boxes have the type that `dtype` computes in.
  const void* boxes;
  const std::int64_t* level_of_box;
  /// [images, boxes_each, bins_down, bins_across, channels].
  void* pooled;
};

/// Fills `pooled` from the maps.
void pool_regions(c10::Device device, const RoiAlign& task);

/// Adds the gradient in `pooled` to the maps, which here are in the type that `dtype` computes in.
/// Each row of a map is summed by one thread in a fixed order, so it needs no atomics and repeats
/// bit for bit.
void spread_regions(c10::Device device, const RoiAlign& task);

}  // namespace keel::kernels
