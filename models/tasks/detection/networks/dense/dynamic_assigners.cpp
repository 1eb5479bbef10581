// Assigners in which each object takes its k cheapest priors, where k follows from how well the
// head already predicts it. They match MMDetection's SimOTAAssigner, from Ge et al., 2021, "YOLOX:
// Exceeding YOLO Series in 2021", and its DynamicSoftLabelAssigner, from Lyu et al., 2022, "RTMDet:
// An Empirical Study of Designing Real-Time Object Detectors".
#include <cmath>
#include <limits>
#include <numbers>

#include "models/losses/matching_rules.h"
#include "models/ops/boxes/boxes.h"
#include "models/ops/boxes/measures.h"
#include "models/tasks/detection/networks/assigner.h"
#include "models/tasks/detection/networks/detector.h"

namespace keel::detection {
namespace {

// Tensors of pairs are [N, g, A], for g objects and A priors. They are computed a coordinate at a
// time, since ATen is slow along a last dimension of two.
struct Coordinates {
  /// From the priors' [A, K] or [N, A, K].
  static Coordinates of_priors(const at::Tensor& values) {
    return {values.mT().contiguous().unsqueeze(-2).unbind(-3)};
  }
  /// From the objects' [N, g, K].
  static Coordinates of_objects(const at::Tensor& values) { return {values.split(1, 2)}; }

  const at::Tensor& operator[](std::size_t i) const { return parts[i]; }
  at::Tensor area() const { return (parts[2] - parts[0]) * (parts[3] - parts[1]); }

  std::vector<at::Tensor> parts;
};

at::Tensor pairwise_overlaps(const Coordinates& a, const Coordinates& b) {
  const auto common = [&](std::size_t axis) {
    return at::minimum(a[axis + 2], b[axis + 2]).sub_(at::maximum(a[axis], b[axis])).clamp_min_(0);
  };
  const at::Tensor shared = common(0).mul_(common(1));
  return shared.div_((a.area() + b.area()).sub_(shared).clamp_min_(1e-6));
}

at::Tensor lie_in(const Coordinates& points, const Coordinates& boxes) {
  return (points[0] > boxes[0]) & (points[1] > boxes[1]) & (points[0] < boxes[2]) &
         (points[1] < boxes[3]);
}

class DynamicKAssigner : public Assigner {
 public:
  at::Tensor assign(const Candidates& candidates, const ImageMetas& images) const final {
    if (!candidates.priors)
      throw InputError("an assigner with a dynamic k needs the levels of a dense head");
    const Priors& priors = *candidates.priors;
    const CandidatePredictions predicted = candidates.predictions();
    const Coordinates boxes = Coordinates::of_priors(predicted.boxes);
    const ClassCosts class_costs = rate_classes(predicted);

    // As upstream, a prior that is near any object may be taken by every object.
    const at::Tensor considered = at::zeros_like(candidates.usable);
    for_few_objects(images, [&](std::int64_t /*first*/, const ImageMetas& some) {
      considered.logical_or_((is_near(priors, some) & some.labels.ge(0).unsqueeze(2)).any(1));
    });
    const at::Tensor passed_over = ~(considered & candidates.usable).unsqueeze(1);

    const std::int64_t most = std::min(most_, candidates.usable.size(1));
    const at::Tensor claims = at::zeros_like(candidates.usable, at::kLong);
    const at::Tensor claimant = at::zeros_like(claims);
    at::Tensor least_cost = at::full_like(claims, kNever, predicted.boxes.dtype());
    at::Tensor cheapest = at::zeros_like(claims);
    for_few_objects(images, [&](std::int64_t first, const ImageMetas& some) {
      const at::Tensor overlaps =
          pairwise_overlaps(boxes,
                            Coordinates::of_objects(some.objects.to(predicted.boxes.dtype())))
              .masked_fill_(passed_over, 0);
      const at::Tensor costs =
          class_costs(some, overlaps)
              .sub_((overlaps + 1e-7).log_(), overlap_weight_)
              .add_(cost_of_place(priors, some))
              .nan_to_num_(std::numeric_limits<float>::max())
              .masked_fill_(passed_over | some.labels.lt(0).unsqueeze(2), kNever);
      const at::Tensor wanted =
          std::get<0>(overlaps.topk(most, 2)).sum(2, true).floor_().clamp_min_(1);
      const auto [lowest, places] = costs.topk(most, 2, /*largest=*/false);
      const at::Tensor taken =
          ((at::arange(most, claims.options()) < wanted) & (lowest < kNever)).to(at::kLong);
      const at::Tensor numbers = at::arange(first, first + costs.size(1), claims.options());
      claims.scatter_add_(1, places.flatten(1), taken.flatten(1));
      claimant.scatter_add_(1, places.flatten(1), (taken * numbers.unsqueeze(1)).flatten(1));
      const auto [cost, object] = costs.min(1);
      cheapest = at::where(cost < least_cost, object + first, cheapest);
      least_cost = at::minimum(cost, least_cost);
    });
    // A prior that several objects take goes to its cheapest, which need not be one of them.
    return at::where(claims > 1, cheapest, claimant)
        .masked_fill_(claims == 0, kBackground)
        .masked_fill_(~candidates.usable, kExcluded);
  }

  std::optional<std::int64_t> most_per_object() const final { return most_; }

 protected:
  /// The pairs' costs of classification, given their IoUs.
  using ClassCosts = std::function<at::Tensor(const ImageMetas& some, const at::Tensor& overlaps)>;

  DynamicKAssigner(const Options& options, const Context& context, std::int64_t most)
      : most_(most), overlap_weight_(options.get_or("iou_weight", 3.0, kNonNegative)) {
    require_iou_calculator(options, "BboxOverlaps2D");
    if (context.for_proposals)
      options.fail("type", "needs the levels of a dense head, and this head has proposals");
  }

 private:
  static constexpr double kNever = std::numeric_limits<double>::infinity();

  virtual at::Tensor is_near(const Priors& priors, const ImageMetas& some) const = 0;
  virtual at::Tensor cost_of_place(const Priors& priors, const ImageMetas& some) const = 0;
  // The cost sums over all classes. Only the term of the object's own class depends on the object,
  // so no tensor has every class for every pair.
  virtual ClassCosts rate_classes(const CandidatePredictions& predicted) const = 0;

  std::int64_t most_;
  double overlap_weight_;
};

class SimOtaAssigner final : public DynamicKAssigner {
 public:
  SimOtaAssigner(const Options& options, const Context& context)
      : DynamicKAssigner(options, context,
                         options.get_or<std::int64_t>("candidate_topk", 10, {1, 1024})),
        radius_(options.get_or("center_radius", 2.5, kPositive)),
        class_weight_(options.get_or("cls_weight", 1.0, kNonNegative)) {}

 private:
  // Whether the middle of a prior's cell is in the box, and whether it is near the box's centre.
  std::pair<at::Tensor, at::Tensor> placements(const Priors& priors, const ImageMetas& some) const {
    const at::Tensor strides = priors.strides.unsqueeze(1);
    const at::Tensor middles = priors.cells + strides / 2;
    const at::Tensor reach = at::cat({middles - radius_ * strides, middles + radius_ * strides}, 1);
    return {
        lie_in(Coordinates::of_priors(middles), Coordinates::of_objects(some.objects)),
        lie_in(Coordinates::of_objects(centres_of(some.objects)), Coordinates::of_priors(reach))};
  }

  at::Tensor is_near(const Priors& priors, const ImageMetas& some) const override {
    const auto [in_box, near_centre] = placements(priors, some);
    return in_box | near_centre;
  }

  at::Tensor cost_of_place(const Priors& priors, const ImageMetas& some) const override {
    const auto [in_box, near_centre] = placements(priors, some);
    return ~(in_box & near_centre) * 1e5;
  }

  ClassCosts rate_classes(const CandidatePredictions& predicted) const override {
    const at::Tensor scores = predicted.logits.to(predicted.boxes.dtype()).sigmoid();
    if (predicted.quality.defined()) scores.mul_(predicted.quality.sigmoid().unsqueeze(2)).sqrt_();
    // PyTorch's binary cross-entropy has this limit.
    const auto log_of = [](const at::Tensor& shares) { return shares.log().clamp_min_(-100); };
    const at::Tensor as_background = -log_of(1 - scores).sum(2).unsqueeze(1);
    return [=, this](const ImageMetas& some, const at::Tensor& /*overlaps*/) {
      const at::Tensor own = of_own_class(scores, some);
      return log_of(1 - own).sub_(log_of(own)).add_(as_background).mul_(class_weight_);
    };
  }

  double radius_;
  double class_weight_;
};

class DynamicSoftLabelAssigner final : public DynamicKAssigner {
 public:
  DynamicSoftLabelAssigner(const Options& options, const Context& context)
      : DynamicKAssigner(options, context, options.get_or<std::int64_t>("topk", 13, {1, 1024})),
        radius_(options.get_or("soft_center_radius", 3.0)) {}

 private:
  at::Tensor is_near(const Priors& priors, const ImageMetas& some) const override {
    return lie_in(Coordinates::of_priors(centres_of(priors.boxes)),
                  Coordinates::of_objects(some.objects));
  }

  // Ten to the power of the distance in strides, less the radius.
  at::Tensor cost_of_place(const Priors& priors, const ImageMetas& some) const override {
    const at::Tensor centres =
        some.mask_centres.defined() ? some.mask_centres : centres_of(some.objects);
    const Coordinates from = Coordinates::of_priors(centres_of(priors.boxes));
    const Coordinates to = Coordinates::of_objects(centres.to(priors.boxes.dtype()));
    const at::Tensor distances =
        (from[0] - to[0]).square_().add_((from[1] - to[1]).square_()).sqrt_();
    return distances.div_(priors.strides).sub_(radius_).mul_(std::numbers::ln10).exp_();
  }

  // The quality focal loss.
  ClassCosts rate_classes(const CandidatePredictions& predicted) const override {
    const at::Tensor logits = predicted.logits.to(predicted.boxes.dtype());
    const at::Tensor as_background =
        logits.sigmoid().square_().mul_(at::softplus(logits)).sum(2).unsqueeze(1);
    return [=](const ImageMetas& some, const at::Tensor& overlaps) {
      const at::Tensor own = of_own_class(logits, some);
      const at::Tensor scores = own.sigmoid();
      const at::Tensor entropy = at::softplus(own);
      return entropy.addcmul(overlaps, own, -1)
          .mul_((overlaps - scores).square_())
          .addcmul_(entropy, scores.square(), -1)
          .add_(as_background);
    };
  }

  double radius_;
};

}  // namespace

void register_dynamic_assigners(Registry& registry) {
  registry.add<Assigner, SimOtaAssigner>("mmdet.SimOTAAssigner");
  registry.add<Assigner, DynamicSoftLabelAssigner>("mmdet.DynamicSoftLabelAssigner");
}

}  // namespace keel::detection
