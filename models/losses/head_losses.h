#pragma once

#include <cstdint>
#include <string_view>

#include <ATen/ATen.h>

#include "runtime/config/registry.h"

namespace keel {

/// What the losses of detectors' heads share: `loss_weight`, and a `reduction` that is the sum, or
/// the mean over a count that the head gives.
class HeadLoss {
 public:
  explicit HeadLoss(const Options& options);
  virtual ~HeadLoss() = default;

 protected:
  at::Tensor average(const at::Tensor& sum, const at::Tensor& count) const;

 private:
  double weight_;
  bool is_mean_;
};

class ClassLoss : public HeadLoss {
 public:
  static constexpr std::string_view kKind = "class loss";
  struct Context {
    std::int64_t classes;
    /// Whether the head has a logit for the background even under a sigmoid.
    bool always_has_background;
    /// Whether the head reads `class_weight` itself, and weighs the rows by it.
    bool weighs_classes_itself = false;
  };
  using HeadLoss::HeadLoss;

  /// Whether each logit is a probability by itself, and not through a softmax.
  virtual bool uses_sigmoid() const = 0;
  /// Whether it can learn a score between 0 and 1 for an object, in place of 1.
  virtual bool takes_qualities() const { return wants_qualities(); }
  /// Whether it is meant for such scores, so that a head which may give them should.
  virtual bool wants_qualities() const { return false; }

  struct Rows {
    /// [M, C], in any precision.
    at::Tensor logits;
    /// [M]. The background comes after the classes.
    at::Tensor labels;
    at::Tensor weights;
    /// [M], or undefined: the score that each object's class should have.
    at::Tensor qualities{};
  };
  at::Tensor operator()(const Rows& rows, const at::Tensor& count) const {
    return average(sum(rows), count);
  }

 private:
  virtual at::Tensor sum(const Rows& rows) const = 0;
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

/// The loss of objects' masks.
class MaskLoss : public HeadLoss {
 public:
  static constexpr std::string_view kKind = "mask loss";
  using Context = NoContext;
  using HeadLoss::HeadLoss;

  /// [M]: the loss of each of the masks `logits` [M, H, W], before `loss_weight`.
  virtual at::Tensor each(const at::Tensor& logits, const at::Tensor& wanted) const = 0;
  /// The loss of a batch, from the sum of `each` over its `count` masks.
  using HeadLoss::average;
};

/// DistributionFocalLoss, from Li et al., 2020, "Generalized Focal Loss: Learning Qualified and
/// Distributed Bounding Boxes for Dense Object Detection".
class DistributionLoss final : public HeadLoss {
 public:
  static constexpr std::string_view kKind = "distribution loss";
  using Context = NoContext;
  using HeadLoss::HeadLoss;

  /// `logits` [..., bins] are distributions over whole numbers, whose means should be `wanted`
  /// [...].
  at::Tensor operator()(const at::Tensor& logits, const at::Tensor& wanted,
                        const at::Tensor& weights, const at::Tensor& count) const;
};

void register_class_losses(Registry& registry);
void register_mask_losses(Registry& registry);
void register_box_losses(Registry& registry);

}  // namespace keel
