// The masks of a sample's objects. They are never images: an object is runs of pixels, polygons, or
// both, so a sample with a thousand objects is still small.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "models/image/outlines.h"
#include "runtime/data/sample.h"

namespace keel {

/// [runs, 4] int32: the object's number, and the column, top and bottom of a PixelRun. The rows are
/// sorted. Every sample that has masks has this field.
inline constexpr const char* kMaskRuns = "gt_masks";
/// [corners, 4] float64: the object's number, the polygon's number in it, x and y. The rows are
/// sorted by the first two.
inline constexpr const char* kMaskOutlines = "gt_mask_outlines";

at::Tensor pack_masks(std::span<const RunMask> masks);
at::Tensor pack_outlines(std::span<const Outlines> objects);
/// These return at least `count` objects. Rows whose number is negative are padding.
std::vector<RunMask> unpack_masks(const at::Tensor& runs, std::int64_t count = 0);
std::vector<Outlines> unpack_outlines(const at::Tensor& corners, std::int64_t count = 0);

/// The pixels of each of the sample's objects, with its polygons filled.
std::vector<RunMask> masks_of(const Sample& sample);
/// Replaces the sample's masks, and its polygons too.
void set_masks(Sample& sample, std::span<const RunMask> masks);
/// [n, 4] float32: the box around each object's mask, which is all zeros for an empty one.
at::Tensor boxes_around_masks(const Sample& sample);

}  // namespace keel
