#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include <ATen/core/Tensor.h>

namespace keel::segmentation {

/// The epsilon that upstream adds to counts that may be zero.
inline constexpr double kTiny = std::numeric_limits<float>::epsilon();

/// A head's logits beside a batch's labels. What several losses need is computed once.
class PixelLogits {
 public:
  struct Rules {
    std::int64_t class_count;
    std::int64_t ignore_index;
    bool align_corners;
    /// The probability above which a head of one channel answers class 1.
    double threshold;
  };

  /// `logits` is [N, C, h, w], and `mask` is [N, H, W] uint8.
  PixelLogits(const at::Tensor& logits, const at::Tensor& mask, const Rules& rules, bool tuned);

  /// The labels, with kVoid for any that is ignored or out of range, so that kernels only see
  /// classes and kVoid.
  const at::Tensor& labels() const { return labels_; }
  /// [N, H, W] bool: the pixels whose label is not kVoid.
  const at::Tensor& counted() const { return counted_; }
  /// The logits at the labels' size, in at least float32.
  const at::Tensor& logits();
  /// One-hot targets in the shape of `logits`. A single channel stands for class 1.
  at::Tensor targets() const;
  /// The sum of the pixels' cross-entropies, computed without calling `logits`. If `chosen` is
  /// defined, only the pixels that are true in it count.
  at::Tensor entropy(const at::Tensor& class_weights, const at::Tensor& chosen);
  /// The percentage of counted pixels that are classified correctly.
  at::Tensor accuracy();

  /// The type and the device of a loss.
  at::TensorOptions result_options() const { return coarse_.options(); }

 private:
  Rules rules_;
  bool tuned_;
  at::Tensor coarse_;
  at::Tensor counted_;
  at::Tensor labels_;
  at::Tensor full_;
  at::Tensor correct_;
};

}  // namespace keel::segmentation
