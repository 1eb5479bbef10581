#include "models/text/polygon.h"

#include <algorithm>
#include <cmath>

#include <ATen/ATen.h>

namespace keel::text {
namespace {

double sum_over_sides(const Polygon& polygon, double (*term)(Point, Point)) {
  double sum = 0;
  for (std::size_t i = 0; i < polygon.size(); ++i) {
    sum += term(polygon[i], polygon[(i + 1) % polygon.size()]);
  }
  return sum;
}

}  // namespace

Polygon polygon_from(std::span<const double> coordinates) {
  Polygon polygon(coordinates.size() / 2);
  for (std::size_t i = 0; i < polygon.size(); ++i) {
    // Upstream holds coordinates in float32, and a score must not depend on which runtime read
    // them.
    polygon[i] = {static_cast<float>(coordinates[2 * i]),
                  static_cast<float>(coordinates[2 * i + 1])};
  }
  return polygon;
}

Polygon rectangle(Point top_left, Point bottom_right) {
  return {top_left, {bottom_right.x, top_left.y}, bottom_right, {top_left.x, bottom_right.y}};
}

Polygon truncated(Polygon polygon) {
  for (Point& corner : polygon) corner = {std::trunc(corner.x), std::trunc(corner.y)};
  return polygon;
}

double area_of(const Polygon& polygon) {
  return std::abs(sum_over_sides(polygon, [](Point a, Point b) { return a.x * b.y - b.x * a.y; })) /
         2;
}

double perimeter_of(const Polygon& polygon) {
  return sum_over_sides(polygon, [](Point a, Point b) { return std::hypot(b.x - a.x, b.y - a.y); });
}

Extent::Extent(const Polygon& polygon) : low(polygon.front()), high(low) {
  for (const auto [x, y] : polygon) {
    low = {std::min(low.x, x), std::min(low.y, y)};
    high = {std::max(high.x, x), std::max(high.y, y)};
  }
}

bool Extent::is_within(Size size) const {
  return low.x >= 0 && low.y >= 0 && high.x <= static_cast<double>(size.width) &&
         high.y <= static_cast<double>(size.height);
}

bool Extent::meets(const Extent& other) const {
  return low.x < other.high.x && other.low.x < high.x && low.y < other.high.y &&
         other.low.y < high.y;
}

at::Tensor to_tensor(std::span<const Polygon> polygons) {
  std::int64_t most = 1;
  for (const Polygon& polygon : polygons) most = std::max(most, std::ssize(polygon));
  at::Tensor corners = at::empty({std::ssize(polygons), most, 2}, at::kFloat);
  auto* next = corners.data_ptr<float>();
  for (const Polygon& polygon : polygons) {
    for (std::int64_t i = 0; i < most; ++i) {
      const auto [x, y] = polygon[std::min(i, std::ssize(polygon) - 1)];
      *next++ = static_cast<float>(x);
      *next++ = static_cast<float>(y);
    }
  }
  return corners;
}

std::vector<Polygon> polygons_of(const at::Tensor& corners) {
  const auto values = corners.accessor<float, 3>();
  std::vector<Polygon> polygons(values.size(0));
  for (std::int64_t n = 0; Polygon& polygon : polygons) {
    for (std::int64_t i = 0; i < values.size(1); ++i) {
      const Point corner{values[n][i][0], values[n][i][1]};
      if (polygon.empty() || corner != polygon.back()) polygon.push_back(corner);
    }
    ++n;
  }
  return polygons;
}

}  // namespace keel::text
