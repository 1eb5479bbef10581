#include "models/tasks/segmentation/networks/pixel_logits.h"

#include <ATen/ATen.h>
#include <ATen/OpMathType.h>

#include "models/ops/loss/pixel_entropy.h"
#include "models/ops/resize/resample.h"
#include "models/tasks/segmentation/fields.h"

namespace keel::segmentation {

PixelLogits::PixelLogits(const at::Tensor& logits, const at::Tensor& mask, const Rules& rules,
                         bool tuned)
    : rules_(rules),
      tuned_(tuned),
      coarse_(logits.to(at::toOpMathType(logits.scalar_type()))),
      counted_((mask < rules.class_count) & (mask != rules.ignore_index)),
      labels_(mask.masked_fill(~counted_, kVoid)) {}

const at::Tensor& PixelLogits::logits() {
  if (!full_.defined()) {
    full_ = resize_bilinear(coarse_, map_size(labels_), rules_.align_corners, tuned_);
  }
  return full_;
}

at::Tensor PixelLogits::targets() const {
  const std::int64_t first = rules_.class_count - coarse_.size(1);
  const at::Tensor classes = at::arange(first, rules_.class_count, labels_.options());
  return (labels_.unsqueeze(3) == classes).permute({0, 3, 1, 2}).to(coarse_.dtype());
}

at::Tensor PixelLogits::entropy(const at::Tensor& class_weights, const at::Tensor& chosen) {
  const auto form = tuned_ ? pixel_entropy_fused : pixel_entropy_plain;
  const at::Tensor labels = chosen.defined() ? labels_.masked_fill(~chosen, kVoid) : labels_;
  const PixelEntropySums sums = form({coarse_, labels, class_weights, rules_.align_corners});
  if (!chosen.defined()) correct_ = sums.correct;
  return sums.loss;
}

at::Tensor PixelLogits::accuracy() {
  if (!correct_.defined()) {
    const at::Tensor scores = logits().detach();
    const at::Tensor answers =
        scores.size(1) == 1 ? scores.squeeze(1).sigmoid() > rules_.threshold : scores.argmax(1);
    correct_ = (answers == labels_).sum(coarse_.scalar_type());
  }
  return 100 * (correct_ + kTiny) / (counted_.sum(coarse_.scalar_type()) + kTiny);
}

}  // namespace keel::segmentation
