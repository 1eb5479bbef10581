#pragma once

#include <cstdint>

#include <ATen/core/Tensor.h>

#include "runtime/config/options.h"

namespace keel {

/// The cross-entropy behind every toolbox's CrossEntropyLoss, with its `class_weight`. The
/// toolboxes differ in what they divide the sum by, so that is left to each task.
class CrossEntropy {
 public:
  CrossEntropy(const Options& options, std::int64_t classes);
  /// Without weights.
  CrossEntropy() = default;

  /// [M]: the loss of each row of `logits` [M, C] under a softmax. `targets` are labels [M] or
  /// probabilities [M, C].
  at::Tensor softmax(const at::Tensor& logits, const at::Tensor& targets,
                     double smoothing = 0) const;

  /// The loss of each of `logits` [M, C, ...] under a sigmoid, with `targets` of the same shape. A
  /// class's weight applies to its positive term.
  at::Tensor sigmoid(const at::Tensor& logits, const at::Tensor& targets) const;

  bool is_weighted() const { return is_weighted_; }
  /// The class weights [C], with the type and device of `like`. They are all 1 if the config gives
  /// none.
  at::Tensor class_weights(const at::TensorOptions& like) const;

 private:
  bool is_weighted_ = false;
  at::Tensor class_weights_;
};

}  // namespace keel
