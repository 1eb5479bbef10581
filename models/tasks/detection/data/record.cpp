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

const ImageRecord& image_record(const std::any& record) {
  if (const auto* held = std::any_cast<const ImageRecord*>(&record)) return **held;
  throw InputError(
      "this dataset has no boxes\nUse a detection dataset, such as CocoDataset or VOCDataset.");
}

}  // namespace keel::detection
