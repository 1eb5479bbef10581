#include "models/detection/data/record.h"

#include <algorithm>

#include "runtime/core/json.h"

namespace keel::detection {

std::string to_text(const Id& id) {
  const auto* number = std::get_if<std::int64_t>(&id);
  return number ? std::to_string(*number) : json_text(std::get<std::string>(id));
}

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
