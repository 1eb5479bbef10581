#include "models/tasks/detection/metrics/ranking.h"

#include <cmath>
#include <numeric>

namespace keel::detection {

std::vector<std::int32_t> ClassBoxes::ranking() const {
  std::vector<std::int32_t> order(detections.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](auto i) { return detections[i].score; });
  return order;
}

std::vector<ClassBoxes> split_by_class(std::span<const Object> objects,
                                       std::span<const Detection> detections,
                                       std::size_t class_count) {
  std::vector<ClassBoxes> classes(class_count);
  for (const Object& object : objects) classes[object.label].objects.push_back(object);
  for (const Detection& found : detections) classes[found.label].detections.push_back(found);
  for (ClassBoxes& boxes : classes) {
    std::ranges::stable_sort(boxes.objects, {}, &Object::image);
    std::ranges::stable_sort(boxes.detections, {}, [](const Detection& found) {
      return std::pair(found.image, -found.score);
    });
  }
  return classes;
}

double PrecisionCurve::recall() const {
  return objects_ == 0 ? kUndefined : static_cast<double>(precisions_.size()) / objects_;
}

std::vector<double> PrecisionCurve::envelope() const {
  std::vector<double> best(precisions_.size());
  std::inclusive_scan(precisions_.rbegin(), precisions_.rend(), best.rbegin(), std::ranges::max);
  return best;
}

double PrecisionCurve::sampled_precision(int steps) const {
  if (objects_ == 0) return kUndefined;
  const std::vector<double> best = envelope();
  double sum = 0;
  std::size_t hit = 0;
  for (int i = 0; i <= steps; ++i) {
    // Rounded as in NumPy's ranges, where 3 * 0.1 is beyond a recall of 3 / 10.
    const double wanted = i * (1.0 / steps);
    while (hit < best.size() && static_cast<double>(hit + 1) / objects_ < wanted) ++hit;
    if (hit < best.size()) sum += best[hit];
  }
  return sum / (steps + 1);
}

double PrecisionCurve::area() const {
  const std::vector<double> best = envelope();
  return objects_ == 0 ? kUndefined : std::accumulate(best.begin(), best.end(), 0.0) / objects_;
}

void Mean::add(double value) {
  if (std::isnan(value)) return;
  sum_ += value;
  ++count_;
}

}  // namespace keel::detection
