#include "models/image/outlines.h"

#include <algorithm>
#include <deque>
#include <optional>

#include "models/ops/masks/polygon_edge.h"

namespace keel {
namespace {

RunMask fill_outline(const Outline& outline, Size size) {
  std::vector<std::pair<int, int>> crossings;
  for (std::size_t i = 0; i < outline.size(); ++i) {
    const Point& to = outline[(i + 1) % outline.size()];
    const kernels::PolygonEdge edge(outline[i].x, outline[i].y, to.x, to.y);
    const std::int64_t end = std::min<std::int64_t>(edge.end_column(), size.width);
    for (int x = edge.first_column(); x < end; ++x) crossings.emplace_back(x, edge.row_at(x));
  }
  std::ranges::sort(crossings);
  RunMask mask;
  for (std::size_t i = 0; i + 1 < crossings.size(); i += 2) {
    const auto [column, top] = crossings[i];
    mask.add(column, top, std::min<std::int64_t>(crossings[i + 1].second, size.height));
  }
  return mask;
}

// One step of Sutherland and Hodgman's algorithm: keeps what is on the `side` (1 or -1) of `limit`.
Outline cut_outline(const Outline& outline, double Point::* axis, double limit, double side) {
  Outline kept;
  for (std::size_t i = 0; i < outline.size(); ++i) {
    const Point& from = outline[i];
    const Point& to = outline[(i + 1) % outline.size()];
    const double start = side * (from.*axis - limit);
    const double end = side * (to.*axis - limit);
    if (start >= 0) kept.push_back(from);
    if (start * end >= 0) continue;
    const double share = start / (start - end);
    kept.push_back({from.x + share * (to.x - from.x), from.y + share * (to.y - from.y)});
    kept.back().*axis = limit;
  }
  return kept;
}

// Where a concave outline leaves the image and returns, clipping leaves spikes of no width along
// the border. They cover no pixel, and would stretch the outline's box. A spike's tip is in line
// with both of its neighbours.
Outline without_spikes(const Outline& outline) {
  const auto in_line = [](const Point& a, const Point& b, const Point& c) {
    return (a.x == b.x && b.x == c.x) || (a.y == b.y && b.y == c.y);
  };
  std::deque<Point> kept;
  for (const Point& corner : outline) {
    while (kept.size() >= 2 && in_line(kept.end()[-2], kept.back(), corner)) kept.pop_back();
    kept.push_back(corner);
  }
  while (kept.size() >= 3) {
    if (in_line(kept.end()[-2], kept.back(), kept[0])) {
      kept.pop_back();
    } else if (in_line(kept.back(), kept[0], kept[1])) {
      kept.pop_front();
    } else {
      return {kept.begin(), kept.end()};
    }
  }
  return {};
}

}  // namespace

RunMask fill_outlines(const Outlines& outlines, Size size) {
  RunMask mask;
  for (const Outline& outline : outlines) mask = mask.united(fill_outline(outline, size));
  return mask;
}

Outline clip_outline(Outline outline, Size size) {
  for (const auto& [axis, length] : {std::pair{&Point::x, size.width}, {&Point::y, size.height}}) {
    outline = cut_outline(cut_outline(outline, axis, 0, 1), axis, static_cast<double>(length), -1);
  }
  return without_spikes(outline);
}

std::pair<Point, Point> outline_bounds(const Outlines& outlines) {
  std::optional<std::pair<Point, Point>> bounds;
  for (const Outline& outline : outlines) {
    for (const Point& corner : outline) {
      const auto [low, high] = bounds.value_or(std::pair{corner, corner});
      bounds = {{std::min(low.x, corner.x), std::min(low.y, corner.y)},
                {std::max(high.x, corner.x), std::max(high.y, corner.y)}};
    }
  }
  return bounds.value_or(std::pair<Point, Point>{});
}

}  // namespace keel
