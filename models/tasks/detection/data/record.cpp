#include "models/tasks/detection/data/record.h"

#include <algorithm>

namespace keel::detection {

Corners Corners::clipped(Size size) const {
  const auto clip = [](double value, std::int64_t side) {
    return std::clamp(value, 0.0, static_cast<double>(side));
  };
  return {clip(left, size.width), clip(top, size.height), clip(right, size.width),
          clip(bottom, size.height)};
}

Corners Corners::around(const Segmentation& mask) {
  if (!mask.is_encoded()) {
    const auto [low, high] = outline_bounds(mask.polygons);
    return {low.x, low.y, high.x, high.y};
  }
  const auto [top, left, size] = mask.mask(mask.size).bounds();
  return {static_cast<double>(left), static_cast<double>(top),
          static_cast<double>(left + size.width), static_cast<double>(top + size.height)};
}

const ImageRecord& image_record(const std::any& record) {
  if (const auto* held = std::any_cast<const ImageRecord*>(&record)) return **held;
  throw InputError(
      "this dataset has no boxes\nUse a detection dataset, such as CocoDataset or VOCDataset.");
}

}  // namespace keel::detection
