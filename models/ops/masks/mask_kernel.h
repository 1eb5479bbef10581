#pragma once

#include <cstdint>

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>

namespace keel::kernels {

/// The rows of PackedMasks.
struct NumberedRun {
  std::int32_t number;
  std::int32_t column;
  std::int32_t top;
  std::int32_t bottom;
};
struct NumberedCorner {
  double number;
  double polygon;
  double x;
  double y;
};

/// Draws `count` pictures of `height` by `width`, each of the mask that `numbers` names.
struct MaskDrawing {
  const NumberedRun* runs;
  std::int64_t run_count;
  const std::int64_t* numbers;
  std::int64_t count;
  int height;
  int width;
};

struct MaskCrops : MaskDrawing {
  const NumberedCorner* corners;
  std::int64_t corner_count;
  /// Float or double: the type of the next three.
  c10::ScalarType dtype;
  /// [count, 4], and [count, 2]: each crop's box, and the width and height of its whole mask.
  const void* boxes;
  const void* extents;
  void* crops;
};
void crop_masks(c10::Device device, const MaskCrops& task);

struct MaskSubsampling : MaskDrawing {
  int stride;
  /// Filled with false beforehand.
  bool* pixels;
};
void subsample_masks(c10::Device device, const MaskSubsampling& task);

}  // namespace keel::kernels
