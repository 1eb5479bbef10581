// All that Keel uses GEOS for. A build without it has no_geos.cpp, where each of these throws.
#pragma once

#include "models/text/polygon.h"

namespace keel::text {

/// Whether the polygon has an area, and neither crosses nor touches itself.
bool is_simple(const Polygon& polygon);
/// The convex hull, which has no corners if the points lie in a line.
Polygon convex_hull(const Polygon& polygon);

/// The largest piece of a simple polygon that is in an image. It has no corners if there is none.
Polygon clip(const Polygon& polygon, Size image);

/// The outline moved outwards by `distance`, or inwards if that is negative, with round corners and
/// on whole pixels. It has no corners if it vanishes or falls apart.
Polygon offset(const Polygon& polygon, double distance);

/// The areas of two polygons and of what they share. One that crosses itself is first mended as
/// MMOCR mends it.
struct Overlap {
  double first;
  double second;
  double shared;
};
Overlap overlap_of(const Polygon& first, const Polygon& second);

}  // namespace keel::text
