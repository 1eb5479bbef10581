#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "models/image/image.h"

namespace keel::text {

/// A polygon's corners in order, either way round. The last joins the first.
using Polygon = std::vector<Point>;

/// Far more than any outline of a word has.
inline constexpr std::size_t kMaxCorners = 4096;

/// The polygon with the coordinates x, y, x, y and so on.
Polygon polygon_from(std::span<const double> coordinates);
Polygon rectangle(Point top_left, Point bottom_right);
/// The polygon with its corners on whole pixels, rounded towards zero.
Polygon truncated(Polygon polygon);

double area_of(const Polygon& polygon);
double perimeter_of(const Polygon& polygon);

/// The least rectangle around a polygon that has corners.
struct Extent {
  explicit Extent(const Polygon& polygon);
  bool is_within(Size size) const;
  bool meets(const Extent& other) const;

  Point low;
  Point high;
};

/// [n, P, 2] float32. A polygon with fewer than P corners repeats its last.
at::Tensor to_tensor(std::span<const Polygon> polygons);
std::vector<Polygon> polygons_of(const at::Tensor& corners);

}  // namespace keel::text
