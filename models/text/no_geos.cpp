#include "models/text/geos.h"

namespace keel::text {
namespace {

[[noreturn]] void refuse() {
  throw InputError(
      "this build of Keel has no GEOS, which polygons need\nBuild Keel where GEOS is installed.");
}

}  // namespace

bool is_simple(const Polygon& /*polygon*/) { refuse(); }
Polygon convex_hull(const Polygon& /*polygon*/) { refuse(); }
Polygon clip(const Polygon& /*polygon*/, Size /*image*/) { refuse(); }
Polygon offset(const Polygon& /*polygon*/, double /*distance*/) { refuse(); }
Overlap overlap_of(const Polygon& /*first*/, const Polygon& /*second*/) { refuse(); }

}  // namespace keel::text
