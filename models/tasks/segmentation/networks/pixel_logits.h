#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include <ATen/core/Tensor.h>

namespace keel::segmentation {

/// Upstream adds it to counts that may be zero.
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

  /// [N, C, h, w] and [N, H, W] uint8.
  PixelLogits(const at::Tensor& logits, const at::Tensor& mask, const Rules& rules, bool tuned);

  /// Each label that is ignored, or is no class, is kVoid here. So no kernel can meet another.
  const at::Tensor& labels() const { return labels_; }
  /// [N, H, W] bool: the pixels that are not.
  const at::Tensor& counted() const { return counted_; }
  /// The logits at the labels' size, in at least float32.
  const at::Tensor& logits();
  /// Like `logits`: 1 where a channel is the pixel's class. A single channel stands for class 1.
  at::Tensor targets() const;
  /// The sum of the pixels' cross-entropies, which needs no logits of that size.
  at::Tensor entropy(const at::Tensor& class_weights);
  /// In percent of the counted pixels.
  at::Tensor accuracy();

  /// `values` as a tensor beside the logits.
  at::Tensor constant(const std::vector<double>& values) const;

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
