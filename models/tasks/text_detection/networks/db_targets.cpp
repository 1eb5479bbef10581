#include "models/tasks/text_detection/networks/db_targets.h"

#include <algorithm>
#include <cmath>

#include <ATen/ATen.h>

#include "models/tasks/text_detection/networks/contours.h"
#include "models/text/geos.h"

namespace keel::text_detection {
namespace {

// A pixel's squared distance to a polygon's side, as upstream measures it: to the side's line
// within the circle that has the side as its diameter, and elsewhere to the nearer end.
double squared_distance(Point pixel, Point from, Point to) {
  const Point a{from.x - pixel.x, from.y - pixel.y};
  const Point b{to.x - pixel.x, to.y - pixel.y};
  if (a.x * b.x + a.y * b.y >= 0 && (a.x * b.x + a.y * b.y > 0 || from == to)) {
    return std::min(a.x * a.x + a.y * a.y, b.x * b.x + b.y * b.y);
  }
  const double cross = a.x * b.y - a.y * b.x;
  const Point side{to.x - from.x, to.y - from.y};
  return cross * cross / (side.x * side.x + side.y * side.y);
}

}  // namespace

DbTargets::DbTargets(const Options& options)
    : shrink_ratio_(options.get_or("shrink_ratio", 0.4, {0, 0.999})),
      lowest_(options.get_or("thr_min", 0.3, kFraction)),
      highest_(options.get_or("thr_max", 0.7, {lowest_, 1})),
      least_side_(options.get_or("min_sidelength", 8.0, kNonNegative)),
      measures_truncated_(options.get_or("truncate_corners", false)) {}

double DbTargets::margin_of(const text::Polygon& polygon, double slack) const {
  return text::area_of(polygon) * (1 - shrink_ratio_ * shrink_ratio_) /
         (text::perimeter_of(polygon) + slack);
}

text::Polygon DbTargets::core_of(const text::Region& region) const {
  const text::Polygon whole = text::truncated(region.polygon);
  if (region.ignored || text::area_of(region.polygon) < 1 ||
      tight_rectangle(measures_truncated_ ? whole : region.polygon).short_side < least_side_) {
    return {};
  }
  return text::offset(whole, -std::round(margin_of(whole, 0.001)));
}

void DbTargets::draw_border(const text::Polygon& polygon, const Fields& maps) const {
  const double margin = margin_of(polygon, 0);
  text::Polygon widened = text::offset(polygon, margin);
  if (widened.empty()) widened = polygon;
  fill_polygon(maps.at(kThresholdsKnown), widened, true);

  auto thresholds = maps.at(kThresholds).accessor<float, 2>();
  const text::Extent reach(widened);
  const std::int64_t bottom = std::min(std::lround(reach.high.y), thresholds.size(0) - 1);
  const std::int64_t right = std::min(std::lround(reach.high.x), thresholds.size(1) - 1);
  for (std::int64_t y = std::max(std::lround(reach.low.y), 0L); y <= bottom; ++y) {
    for (std::int64_t x = std::max(std::lround(reach.low.x), 0L); x <= right; ++x) {
      const Point pixel{static_cast<double>(x), static_cast<double>(y)};
      double nearest = margin * margin;
      for (Point from = polygon.back(); const Point to : polygon) {
        nearest = std::min(nearest, squared_distance(pixel, std::exchange(from, to), to));
      }
      const double height = std::lerp(highest_, lowest_, std::sqrt(nearest) / margin);
      thresholds[y][x] = std::max(thresholds[y][x], static_cast<float>(height));
    }
  }
}

Fields DbTargets::draw(const std::vector<text::Region>& regions, Size size) const {
  const std::array shape{size.height, size.width};
  Fields maps{{kCores, at::zeros(shape, at::kBool)},
              {kCoresKnown, at::ones(shape, at::kBool)},
              {kThresholds, at::full(shape, lowest_, at::kFloat)},
              {kThresholdsKnown, at::zeros(shape, at::kBool)}};
  for (const text::Region& region : regions) {
    if (const text::Polygon core = core_of(region); core.empty()) {
      fill_polygon(maps.at(kCoresKnown), region.polygon, false);
    } else {
      fill_polygon(maps.at(kCores), core, true);
      draw_border(region.polygon, maps);
    }
  }
  return maps;
}

}  // namespace keel::text_detection
