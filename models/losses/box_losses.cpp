// MMDetection's box losses. GIoULoss is from Rezatofighi et al., 2019, "Generalized Intersection
// over Union: A Metric and A Loss for Bounding Box Regression". DIoULoss and CIoULoss are from
// Zheng et al., 2020, "Distance-IoU Loss: Faster and Better Learning for Bounding Box Regression".
#include <numbers>

#include <ATen/ATen.h>

#include "models/losses/head_losses.h"
#include "models/ops/boxes/measures.h"

namespace keel {
namespace {

class L1Loss final : public BoxLoss {
 public:
  using BoxLoss::BoxLoss;

 private:
  at::Tensor each(const at::Tensor& found, const at::Tensor& wanted) const override {
    return (found - wanted).abs();
  }
};

class SmoothL1Loss final : public BoxLoss {
 public:
  explicit SmoothL1Loss(const Options& options)
      : BoxLoss(options), beta_(options.get_or("beta", 1.0, kPositive)) {}

 private:
  at::Tensor each(const at::Tensor& found, const at::Tensor& wanted) const override {
    return at::smooth_l1_loss(found, wanted.to(found.dtype()), at::Reduction::None, beta_);
  }

  double beta_;
};

// Two boxes, and the measures that the losses of overlap are made of.
struct Pair {
  at::Tensor found;
  at::Tensor wanted;
  double eps;
  at::Tensor shared = intersection_of(found, wanted);
  at::Tensor joint = area_of(sides_of(found)) + area_of(sides_of(wanted)) - shared;

  at::Tensor hull_size() const {
    return (at::maximum(bottom_right(found), bottom_right(wanted)) -
            at::minimum(top_left(found), top_left(wanted)))
        .clamp_min(0);
  }

  // DIoU: the IoU, minus the squared distance of the centres over the enclosing box's squared
  // diagonal.
  at::Tensor with_distance() const {
    const auto squared = [](const at::Tensor& offset) { return offset.square().sum(-1, true); };
    const at::Tensor apart = centres_of(wanted) - centres_of(found);
    return shared / (joint + eps) - squared(apart) / (squared(hull_size()) + eps);
  }

  at::Tensor complete() const {
    const auto angle = [&](const at::Tensor& size) {
      return (size.narrow(-1, 0, 1) / (size.narrow(-1, 1, 1) + eps)).atan();
    };
    const at::Tensor misfit =
        ((angle(sides_of(wanted)) - angle(sides_of(found))) * 2 / std::numbers::pi).square();
    const at::Tensor overlap = shared / (joint + eps);
    // The floor keeps a box that is exactly right from giving 0 / 0.
    const at::Tensor share =
        (overlap.gt(0.5) * misfit / (1 - overlap + misfit).clamp_min(1e-30)).detach();
    return (with_distance() - share * misfit).clamp(-1, 1);
  }
};

at::Tensor distance_iou_of(const at::Tensor& found, const at::Tensor& wanted, double eps) {
  return Pair{found, wanted, eps}.with_distance();
}

at::Tensor complete_iou_of(const at::Tensor& found, const at::Tensor& wanted, double eps) {
  return Pair{found, wanted, eps}.complete();
}

// The loss 1 - overlap, for a measure of overlap such as GIoU.
template <at::Tensor (*kMeasure)(const at::Tensor&, const at::Tensor&, double eps)>
class OverlapLoss final : public BoxLoss {
 public:
  explicit OverlapLoss(const Options& options)
      : BoxLoss(options), eps_(options.get_or("eps", 1e-6, kPositive)) {}

  bool needs_boxes() const override { return true; }

 private:
  at::Tensor each(const at::Tensor& found, const at::Tensor& wanted) const override {
    return 1 - kMeasure(found, wanted, eps_);
  }

  double eps_;
};

class IouLoss final : public BoxLoss {
 public:
  explicit IouLoss(const Options& options)
      : BoxLoss(options),
        eps_(options.get_or("eps", 1e-6, kPositive)),
        power_(options.choice("mode", {{"log", 0}, {"linear", 1}, {"square", 2}}, 0)) {
    if (options.get_or("linear", false)) power_ = 1;
  }

  bool needs_boxes() const override { return true; }

 private:
  at::Tensor each(const at::Tensor& found, const at::Tensor& wanted) const override {
    const at::Tensor overlap = iou_of(found, wanted).clamp_min(eps_);
    return power_ == 0 ? -overlap.log() : 1 - overlap.pow(power_);
  }

  double eps_;
  int power_;  // 0 stands for the logarithm.
};

}  // namespace

// The two bins around the wanted value share its weight, by how near they are.
at::Tensor DistributionLoss::operator()(const at::Tensor& logits, const at::Tensor& wanted,
                                        const at::Tensor& weights, const at::Tensor& count) const {
  const at::Tensor bins = at::arange(logits.size(-1), wanted.options());
  const at::Tensor shares = (1 - (bins - wanted.unsqueeze(-1)).abs_()).clamp_min_(0);
  return average(-((logits.log_softmax(-1) * shares).sum(-1) * weights).sum(), count);
}

void register_box_losses(Registry& registry) {
  registry.add<DistributionLoss, DistributionLoss>("mmdet.DistributionFocalLoss");
  registry.add<BoxLoss, L1Loss>("mmdet.L1Loss");
  registry.add<BoxLoss, SmoothL1Loss>("mmdet.SmoothL1Loss");
  registry.add<BoxLoss, IouLoss>("mmdet.IoULoss");
  registry.add<BoxLoss, OverlapLoss<generalized_iou_of>>("mmdet.GIoULoss");
  registry.add<BoxLoss, OverlapLoss<distance_iou_of>>("mmdet.DIoULoss");
  registry.add<BoxLoss, OverlapLoss<complete_iou_of>>("mmdet.CIoULoss");
}

}  // namespace keel
