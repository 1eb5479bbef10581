#include "models/text/geos.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <numbers>

#include <geos_c.h>

namespace keel::text {
namespace {

// GEOS wants a context for each thread.
GEOSContextHandle_t geos() {
  thread_local const std::unique_ptr<GEOSContextHandle_HS, void (*)(GEOSContextHandle_t)> context(
      GEOS_init_r(), GEOS_finish_r);
  return context.get();
}

using Geometry = std::unique_ptr<GEOSGeometry, void (*)(GEOSGeometry*)>;

Geometry own(GEOSGeometry* geometry) {
  if (!geometry) throw InputError("a polygon is too tangled to compute with");
  return {geometry, [](GEOSGeometry* done) { GEOSGeom_destroy_r(geos(), done); }};
}

Geometry to_geos(Polygon ring) {
  if (ring.size() < 3) return own(GEOSGeom_createEmptyPolygon_r(geos()));
  ring.push_back(ring.front());
  GEOSCoordSequence* corners = GEOSCoordSeq_copyFromBuffer_r(
      geos(), reinterpret_cast<const double*>(ring.data()), ring.size(), 0, 0);
  Geometry outline = own(GEOSGeom_createLinearRing_r(geos(), corners));
  return own(GEOSGeom_createPolygon_r(geos(), outline.release(), nullptr, 0));
}

bool is_one_polygon(const GEOSGeometry* geometry) {
  return GEOSGeomTypeId_r(geos(), geometry) == GEOS_POLYGON;
}

double measure(const GEOSGeometry* geometry) {
  double area = 0;
  GEOSArea_r(geos(), geometry, &area);
  return area;
}

// A GEOS polygon's outline, without its holes. Anything but one polygon gives no corners.
Polygon from_geos(const GEOSGeometry* geometry) {
  if (!is_one_polygon(geometry) || measure(geometry) == 0) return {};
  const GEOSGeometry* outline = GEOSGetExteriorRing_r(geos(), geometry);
  Polygon ring(GEOSGeomGetNumPoints_r(geos(), outline));
  GEOSCoordSeq_copyToBuffer_r(geos(), GEOSGeom_getCoordSeq_r(geos(), outline),
                              reinterpret_cast<double*>(ring.data()), 0, 0);
  ring.pop_back();
  return ring;
}

Geometry mended(const Polygon& polygon) {
  Geometry geometry = to_geos(polygon);
  if (GEOSisValid_r(geos(), geometry.get()) == 1) return geometry;
  geometry = own(GEOSBuffer_r(geos(), geometry.get(), 0, 1));
  if (is_one_polygon(geometry.get())) return geometry;
  return own(GEOSConvexHull_r(geos(), geometry.get()));
}

}  // namespace

bool is_simple(const Polygon& polygon) {
  return area_of(polygon) > 0 && GEOSisValid_r(geos(), to_geos(polygon).get()) == 1;
}

Polygon convex_hull(const Polygon& polygon) {
  return from_geos(own(GEOSConvexHull_r(geos(), to_geos(polygon).get())).get());
}

Polygon clip(const Polygon& polygon, Size image) {
  if (polygon.empty() || Extent(polygon).is_within(image)) return polygon;
  const Geometry frame = to_geos(
      rectangle({0, 0}, {static_cast<double>(image.width), static_cast<double>(image.height)}));
  const Geometry pieces = own(GEOSIntersection_r(geos(), mended(polygon).get(), frame.get()));
  Polygon largest;
  for (int i = 0; i < GEOSGetNumGeometries_r(geos(), pieces.get()); ++i) {
    Polygon piece = from_geos(GEOSGetGeometryN_r(geos(), pieces.get(), i));
    if (area_of(piece) > area_of(largest)) largest = std::move(piece);
  }
  return largest;
}

Polygon offset(const Polygon& polygon, double distance) {
  // As in upstream's Clipper, an arc strays from the circle by a quarter of a pixel at most.
  const double half_step = std::acos(1 - 0.25 / std::max(std::abs(distance), 1.0));
  const auto steps_in_a_quarter = static_cast<int>(std::lround(std::numbers::pi / 4 / half_step));
  Polygon moved = from_geos(
      own(GEOSBuffer_r(geos(), to_geos(truncated(polygon)).get(), distance, steps_in_a_quarter))
          .get());
  for (Point& corner : moved) corner = {std::round(corner.x), std::round(corner.y)};
  return area_of(moved) > 0 ? moved : Polygon();
}

Overlap overlap_of(const Polygon& first, const Polygon& second) {
  const Geometry a = mended(first);
  const Geometry b = mended(second);
  return {measure(a.get()), measure(b.get()),
          measure(own(GEOSIntersection_r(geos(), a.get(), b.get())).get())};
}

}  // namespace keel::text
