// Lin et al., 2017, "Focal Loss for Dense Object Detection". It matches MMDetection's FocalLoss.
#pragma once

#include <ATen/core/Tensor.h>

namespace keel {

/// The sum of the sigmoid focal losses of `logits` [M, C], each row's times its weight [M]. A row
/// whose label [M] is no column is background. One pass gives the loss and its gradient, in at
/// least float32.
at::Tensor focal_loss(const at::Tensor& logits, const at::Tensor& labels, const at::Tensor& weights,
                      double alpha, double gamma);

}  // namespace keel
