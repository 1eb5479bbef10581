#pragma once

#include <cstdint>
#include <string_view>

#include <ATen/ATen.h>

#include "runtime/config/registry.h"

namespace keel {

/// What the two kinds of loss share: `loss_weight`, and a mean over a count that the head gives.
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
  /// Of `logits` [M, C] in any precision, with `labels` [M], where the background comes after the
  /// classes, and `weights` [M].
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

  /// Whether it makes sense only between boxes, and not between their codes.
  virtual bool needs_boxes() const { return false; }
  /// Of those among `found` and `wanted` [..., 4] that are `counted` [...].
  at::Tensor operator()(const at::Tensor& found, const at::Tensor& wanted,
                        const at::Tensor& counted, const at::Tensor& count) const {
    return average((each(found, wanted) * counted.unsqueeze(-1)).sum(), count);
  }

 private:
  /// [..., 4] or [..., 1].
  virtual at::Tensor each(const at::Tensor& found, const at::Tensor& wanted) const = 0;
};

void register_class_losses(Registry& registry);
void register_box_losses(Registry& registry);

}  // namespace keel
