#include "runtime/model/review.h"

#include <algorithm>
#include <ranges>

namespace keel {

void ScoreCounts::add(double score, bool is_right) {
  if (!(score * kSteps >= 1)) return;
  ++(is_right ? right : wrong).at(static_cast<int>(std::min<double>(score * kSteps, kSteps - 1)));
}

ScoreCounts& ScoreCounts::operator+=(const ScoreCounts& other) {
  annotated += other.annotated;
  std::ranges::transform(right, other.right, right.begin(), std::plus());
  std::ranges::transform(wrong, other.wrong, wrong.begin(), std::plus());
  return *this;
}

std::vector<ScoreCounts::Point> ScoreCounts::curve() const {
  std::vector<Point> points;
  double hits = 0;
  double all = 0;
  for (int step = kSteps - 1; step > 0 && annotated > 0; --step) {
    hits += static_cast<double>(right.at(step));
    all += static_cast<double>(right.at(step) + wrong.at(step));
    if (all > 0)
      points.push_back({1.0 * step / kSteps, hits / all, hits / static_cast<double>(annotated)});
  }
  return points;
}

double ScoreCounts::average_precision() const {
  const std::vector<Point> points = curve();
  double area = 0;
  double precision = 0;
  for (std::size_t i = points.size(); i-- > 0;) {
    precision = std::max(precision, points[i].precision);
    area += precision * (points[i].recall - (i > 0 ? points[i - 1].recall : 0));
  }
  return area;
}

ScoreCounts::Point ScoreCounts::best() const {
  std::vector<Point> points = curve();
  if (points.empty()) return {};
  const double most = std::ranges::max(points, {}, &Point::f1).f1();
  std::erase_if(points, [&](const Point& point) { return point.f1() < most; });
  return points[points.size() / 2];
}

Review& Review::operator+=(const Review& other) {
  for (const auto& [classes, count] : other.confusions) confusions[classes] += count;
  for (const auto& [label, counts] : other.scores) scores[label] += counts;
  return *this;
}

}  // namespace keel
