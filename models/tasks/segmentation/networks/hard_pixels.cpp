#include "models/tasks/segmentation/networks/hard_pixels.h"

#include <algorithm>
#include <cmath>

#include <ATen/ATen.h>

#include "models/ops/loss/largest.h"

namespace keel::segmentation {

HardPixels::HardPixels(const Options& options)
    : threshold_(options.find<double>("thresh", kFraction)),
      least_(options.get_or<std::int64_t>("min_kept", 100'000, kCount)) {}

// The counts stay on the device, so that the host never waits.
at::Tensor HardPixels::choose(PixelLogits& pixels, const at::Tensor& class_weights) const {
  const at::Tensor logits = pixels.logits().detach();
  const at::Tensor& counted = pixels.counted();
  const at::Tensor labels = (pixels.labels() * counted).to(at::kLong);
  at::Tensor losses = logits.logsumexp(1) - logits.gather(1, labels.unsqueeze(1)).squeeze(1);
  if (!threshold_)
    losses = losses * class_weights.index_select(0, labels.flatten()).view_as(losses);
  // With a threshold, upstream never keeps the easiest pixel for the sake of the count.
  const at::Tensor count = (counted.sum() - (threshold_ ? 1 : 0)).clamp(0, least_ * labels.size(0));
  const at::Tensor hardest =
      mark_largest(losses.masked_fill(~counted, -1).flatten(), count).view_as(losses) > 0;
  return counted & (threshold_ ? hardest | (losses > -std::log(*threshold_)) : hardest);
}

}  // namespace keel::segmentation
