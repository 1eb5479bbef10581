#pragma once

#include <cstdint>
#include <string_view>

#include <ATen/ATen.h>

#include "runtime/config/registry.h"

namespace keel {

/// What the losses of detectors' heads share: `loss_weight`, and a mean over a count that the head
/// gives.
class HeadLoss {
 public:
  explicit HeadLoss(const Options& options);
  virtual ~HeadLoss() = default;

 protected:
  at::Tensor average(const at::Tensor& sum, const at::Tensor& count) const;

 private:
  double weight_;
};

class ClassLoss : public HeadLoss {
 public:
  static constexpr std::string_view kKind = "class loss";
  struct Context {
    std::int64_t classes;
    /// Whether the head has a logit for the background even under a sigmoid.
    bool always_has_background;
  };
  using HeadLoss::HeadLoss;

  /// Whether each logit is a probability by itself, and not through a softmax.
  virtual bool uses_sigmoid() const = 0;
  /// The loss of `logits` [M, C] in any precision. In `labels` [M] the background comes after the
  /// classes, and `weights` [M] weigh the rows.
  at::Tensor operator()(const at::Tensor& logits, const at::Tensor& labels,
                        const at::Tensor& weights, const at::Tensor& count) const {
    return average(sum(logits, labels, weights), count);
  }

 private:
  virtual at::Tensor sum(const at::Tensor& logits, const at::Tensor& labels,
                         const at::Tensor& weights) const = 0;
};

class BoxLoss : public HeadLoss {
 public:
  static constexpr std::string_view kKind = "box loss";
  using Context = NoContext;
  using HeadLoss::HeadLoss;

  /// Whether the loss needs decoded boxes, and makes no sense between encoded ones.
  virtual bool needs_boxes() const { return false; }
  /// The loss between `found` and `wanted` [..., 4], with each pair's weight [...].
  at::Tensor operator()(const at::Tensor& found, const at::Tensor& wanted,
                        const at::Tensor& weights, const at::Tensor& count) const {
    return average((each(found, wanted) * weights.unsqueeze(-1)).sum(), count);
  }

 private:
  /// The loss of each coordinate [..., 4], or of each box [..., 1].
  virtual at::Tensor each(const at::Tensor& found, const at::Tensor& wanted) const = 0;
};

/// The loss of a score between 0 and 1, such as centerness.
class ScoreLoss : public HeadLoss {
 public:
  static constexpr std::string_view kKind = "score loss";
  using Context = NoContext;

  using HeadLoss::HeadLoss;

  /// `logits`, the `wanted` scores and their `weights` all have one shape.
  at::Tensor operator()(const at::Tensor& logits, const at::Tensor& wanted,
                        const at::Tensor& weights, const at::Tensor& count) const {
    return average(
        (each(logits.reshape({-1, 1}), wanted.reshape({-1, 1})) * weights.reshape({-1, 1})).sum(),
        count);
  }

 private:
  /// The loss of each score. Both arguments and the result are [M, 1].
  virtual at::Tensor each(const at::Tensor& logits, const at::Tensor& wanted) const = 0;
};

void register_class_losses(Registry& registry);
void register_box_losses(Registry& registry);

}  // namespace keel
