#pragma once

#include <memory>

#include "models/losses/head_losses.h"
#include "models/nn/defaults.h"
#include "models/tasks/detection/networks/box_coder.h"
#include "models/tasks/detection/networks/targets.h"

namespace keel::detection {

/// A head's box regression: its `bbox_coder`, `loss_bbox` and `reg_decoded_bbox`.
class Regression {
 public:
  /// A head whose `coder` is fixed passes it.
  Regression(const Options& head, const Defaults& defaults, const Registry& registry,
             std::unique_ptr<BoxCoder> coder = nullptr);

  const BoxCoder& coder() const { return *coder_; }
  /// The loss of the sampled candidates' `deltas` [N, S, 4], divided by `count`. Each object has a
  /// weight of 1, unless `object_weights` [N, S] are given.
  at::Tensor loss(const at::Tensor& deltas, const Targets& targets, const at::Tensor& count,
                  const std::optional<at::Tensor>& object_weights = {}) const;

  /// [N, S], without a gradient: the IoU of each of those boxes with its object, or 0 without one.
  at::Tensor overlaps(const at::Tensor& deltas, const Targets& targets) const;

  /// Whether the loss measures the overlap of boxes, and so does not depend on their scale.
  bool measures_overlap() const { return loss_->needs_boxes(); }

 private:
  std::unique_ptr<BoxCoder> coder_;
  std::unique_ptr<BoxLoss> loss_;
  bool compares_boxes_;
};

}  // namespace keel::detection
