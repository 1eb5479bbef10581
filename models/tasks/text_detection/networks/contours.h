// Conversions between polygons and pixels, with OpenCV. A build without OpenCV uses
// no_contours.cpp, where each function throws.
#pragma once

#include <vector>

#include "models/text/polygon.h"

namespace keel::text_detection {

/// Sets the pixels of a contiguous [H, W] bool that a polygon covers or touches.
void fill_polygon(const at::Tensor& map, const text::Polygon& polygon, bool value);

/// The outlines of a contiguous [H, W] bool's islands and holes, at most `most` of them. Each is
/// simplified until it strays by `tolerance` times its length.
std::vector<text::Polygon> trace_outlines(const at::Tensor& map, double tolerance,
                                          std::size_t most);

/// The mean of a contiguous [H, W] float32 over one of those outlines.
double mean_within(const at::Tensor& map, const text::Polygon& outline);

/// The rectangle of least area around a polygon, at any angle.
struct TightRectangle {
  text::Polygon corners;
  double short_side;
};
TightRectangle tight_rectangle(const text::Polygon& polygon);

}  // namespace keel::text_detection
