// The one-to-one matching of Carion et al., 2020, "End-to-End Object Detection with Transformers".
// It matches MMDetection's HungarianAssigner and its costs.
#include "models/ops/boxes/boxes.h"
#include "models/ops/boxes/measures.h"
#include "models/tasks/detection/networks/assigner.h"
#include "models/tasks/detection/networks/detector.h"

namespace keel::detection {
namespace {

class MatchCost {
 public:
  static constexpr std::string_view kKind = "match cost";
  using Context = NoContext;

  explicit MatchCost(const Options& options)
      : weight_(options.get_or("weight", 1.0, kNonNegative)) {}
  virtual ~MatchCost() = default;

  double weight() const { return weight_; }
  /// [N, g, A], before the weight. The objects' boxes have the predictions' type.
  virtual at::Tensor of_pairs(const CandidatePredictions& predicted,
                              const ImageMetas& some) const = 0;

 private:
  double weight_;
};

class ClassificationCost final : public MatchCost {
 public:
  using MatchCost::MatchCost;

  at::Tensor of_pairs(const CandidatePredictions& predicted,
                      const ImageMetas& some) const override {
    return -of_own_class(predicted.logits.softmax(2), some);
  }
};

// The focal loss of the class as an object's, less that as the background's.
class FocalLossCost final : public MatchCost {
 public:
  explicit FocalLossCost(const Options& options)
      : MatchCost(options),
        alpha_(options.get_or("alpha", 0.25, kFraction)),
        gamma_(options.get_or("gamma", 2.0, {0, 100})),
        eps_(options.get_or("eps", 1e-12, kPositive)) {
    options.supports_only("binary_input", "false");
  }

  at::Tensor of_pairs(const CandidatePredictions& predicted,
                      const ImageMetas& some) const override {
    const auto loss = [&](const at::Tensor& right, const at::Tensor& wrong) {
      return -(right + eps_).log() * wrong.pow(gamma_);
    };
    const at::Tensor scores = of_own_class(predicted.logits, some).sigmoid();
    return alpha_ * loss(scores, 1 - scores) - (1 - alpha_) * loss(1 - scores, scores);
  }

 private:
  double alpha_;
  double gamma_;
  double eps_;
};

// The distance of two boxes, in shares of the image's sides.
class BoxL1Cost final : public MatchCost {
 public:
  explicit BoxL1Cost(const Options& options)
      : MatchCost(options), is_centred_(options.one_of("box_format", {"xyxy", "xywh"}) == "xywh") {}

  at::Tensor of_pairs(const CandidatePredictions& predicted,
                      const ImageMetas& some) const override {
    const auto shares = [&](const at::Tensor& boxes) {
      return (is_centred_ ? to_centred(boxes) : boxes) /
             at::cat({some.sizes, some.sizes}, 1).unsqueeze(1);
    };
    return (shares(some.objects).unsqueeze(2) - shares(predicted.boxes).unsqueeze(1)).abs_().sum(3);
  }

 private:
  bool is_centred_;
};

class IouCost final : public MatchCost {
 public:
  explicit IouCost(const Options& options)
      : MatchCost(options),
        is_generalized_(options.one_of("iou_mode", {"giou", "iou"}) == "giou") {}

  at::Tensor of_pairs(const CandidatePredictions& predicted,
                      const ImageMetas& some) const override {
    const at::Tensor objects = some.objects.unsqueeze(2);
    const at::Tensor boxes = predicted.boxes.unsqueeze(1);
    return -(is_generalized_ ? generalized_iou_of(objects, boxes, 1e-6) : iou_of(objects, boxes))
                .squeeze(3);
  }

 private:
  bool is_generalized_;
};

class HungarianAssigner final : public Assigner {
 public:
  HungarianAssigner(const Options& options, const Context& context) {
    if (context.for_proposals)
      options.fail("type", "needs predictions, and this head has only proposals");
    for (const Options& cost : options.one_or_many_sections("match_costs"))
      costs_.push_back(context.registry.build<MatchCost>(cost, {}));
    if (costs_.empty()) options.fail_missing("match_costs");
  }

  at::Tensor assign(const Candidates& candidates, const ImageMetas& images) const override {
    const CandidatePredictions predicted = candidates.predictions();
    ImageMetas exact = images;
    exact.objects = images.objects.to(predicted.boxes.dtype());
    std::vector<at::Tensor> rows;
    for_few_objects(exact, [&](std::int64_t /*first*/, const ImageMetas& some) {
      const at::Tensor& sum = rows.emplace_back(predicted.boxes.new_zeros(
          {some.labels.size(0), some.labels.size(1), predicted.boxes.size(1)}));
      for (const auto& cost : costs_) sum.add_(cost->of_pairs(predicted, some), cost->weight());
    });
    const at::Tensor costs =
        at::cat(rows, 1).masked_fill_(~candidates.usable.unsqueeze(1), kLastResort);
    return match_one_to_one(costs, images.labels.ge(0)).masked_fill_(~candidates.usable, kExcluded);
  }

  std::optional<std::int64_t> most_per_object() const override { return 1; }

 private:
  static constexpr double kLastResort = 1e8;

  std::vector<std::unique_ptr<MatchCost>> costs_;
};

}  // namespace

void register_hungarian_assigner(Registry& registry) {
  registry.add<MatchCost, ClassificationCost>("mmdet.ClassificationCost");
  registry.add<MatchCost, FocalLossCost>("mmdet.FocalLossCost");
  registry.add<MatchCost, BoxL1Cost>("mmdet.BBoxL1Cost");
  registry.add<MatchCost, IouCost>("mmdet.IoUCost");
  registry.add<Assigner, HungarianAssigner>("mmdet.HungarianAssigner");
}

}  // namespace keel::detection
