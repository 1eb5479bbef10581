#pragma once

#include <memory>

#include "models/tasks/detection/networks/box_coder.h"
#include "models/tasks/detection/networks/targets.h"
#include "models/nn/defaults.h"
#include "models/losses/head_losses.h"

namespace keel::detection {

/// How a head says where an object is: its `bbox_coder`, `loss_bbox` and `reg_decoded_bbox`.
class Regression {
 public:
  Regression(const Options& head, const Defaults& defaults, const Registry& registry);

  const BoxCoder& coder() const { return *coder_; }
  /// Of the chosen candidates' `deltas` [N, S, 4].
  at::Tensor loss(const at::Tensor& deltas, const Targets& targets, const at::Tensor& count) const;

 private:
  std::unique_ptr<BoxCoder> coder_;
  std::unique_ptr<BoxLoss> loss_;
  bool compares_boxes_;
};

}  // namespace keel::detection
