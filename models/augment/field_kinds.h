// What each field of a sample is, as far as geometry is concerned. A task that adds a field to the
// table in field_kinds.cpp has it carried through every resize, crop, warp and paste.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "runtime/data/sample.h"

namespace keel {

/// [3, 4] float64, in a sample with a point cloud: takes (x, y, z, 1) in the current cloud to
/// (column, row, 1) in the current image, times the depth.
inline constexpr const char* kProjection = "lidar2img";

enum class FieldKind : std::uint8_t {
  /// A field that changes of geometry leave alone.
  other,
  /// [H, W, C].
  image,
  /// [H, W] labels.
  label_map,
  /// A matrix that projects points in space into the image.
  projection,

  /// The two forms of instances' masks, in instance_masks.h. An instance has any number of rows,
  /// and each row starts with its number.
  mask_runs,
  mask_outlines,

  // The kinds from here on have a row for each of the sample's n instances.
  /// [n, 4] float32: left, top, right and bottom.
  boxes,
  /// [n, P, 2] float32: the corners of polygons. A shorter one repeats its last corner.
  points,
  /// [n]: something that does not move, such as a label or a flag.
  attribute,
};

FieldKind kind_of(std::string_view field);

std::int64_t count_instances(const Sample& sample);

/// Keeps the instances at those `rows`, in all fields that describe instances.
void keep_instances(Sample& sample, std::span<const std::int64_t> rows);

/// Adds the instances of `other`. Throws InputError if `other` lacks one of the sample's instance
/// fields.
void append_instances(Sample& sample, const Sample& other);

}  // namespace keel
