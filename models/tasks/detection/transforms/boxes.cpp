#include "models/tasks/detection/transforms/boxes.h"

#include <cmath>

#include <ATen/ATen.h>

#include "models/augment/field_kinds.h"
#include "models/image/image.h"
#include "models/tasks/detection/fields.h"

namespace keel::detection {

std::span<const Rectangle> boxes_of(const Sample& sample) {
  const at::Tensor* boxes = sample.fields.find(kBoxes);
  if (!boxes) return {};
  if (!boxes->is_contiguous()) throw InternalError("internal error: boxes must be contiguous");
  return {reinterpret_cast<const Rectangle*>(boxes->const_data_ptr<float>()),
          static_cast<std::size_t>(boxes->size(0))};
}

void keep_boxes(Sample& sample, const std::function<bool(const Rectangle&)>& test) {
  const auto boxes = boxes_of(sample);
  std::vector<std::int64_t> kept;
  for (std::int64_t i = 0; i < std::ssize(boxes); ++i) {
    if (test(boxes[i])) kept.push_back(i);
  }
  if (kept.size() != boxes.size()) keep_instances(sample, kept);
}

void drop_boxes_outside(Sample& sample) {
  const Size size = size_of(image_of(sample));
  keep_boxes(sample, [&](const Rectangle& box) {
    return box.right > 0 && box.bottom > 0 && box.left < static_cast<float>(size.width) &&
           box.top < static_cast<float>(size.height);
  });
}

void drop_degenerate_boxes(Sample& sample) {
  keep_boxes(sample, [](const Rectangle& box) {
    const float area = box.width() * box.height();
    return box.width() > 0 && area > 0 && std::isfinite(area);
  });
}

}  // namespace keel::detection
