#include "models/tasks/detection/transforms/boxes.h"

#include <cmath>

#include <ATen/ATen.h>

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
  if (kept.size() == boxes.size()) return;
  const at::Tensor rows = at::tensor(kept, at::kLong);
  for (const char* name : {kBoxes, kLabels, kIgnored}) {
    if (at::Tensor* field = sample.fields.find(name)) *field = field->index_select(0, rows);
  }
}

void drop_degenerate_boxes(Sample& sample) {
  keep_boxes(sample, [](const Rectangle& box) {
    const float area = box.width() * box.height();
    return box.width() > 0 && area > 0 && std::isfinite(area);
  });
}

}  // namespace keel::detection
