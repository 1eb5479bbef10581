#include <limits>

#include <ATen/ATen.h>
#include <ATen/OpMathType.h>

#include "models/losses/cross_entropy.h"
#include "models/losses/head_losses.h"
#include "models/ops/loss/focal_loss.h"

namespace keel {
namespace {

class FocalLoss final : public ClassLoss {
 public:
  explicit FocalLoss(const Options& options)
      : ClassLoss(options),
        alpha_(options.get_or("alpha", 0.25, kFraction)),
        gamma_(options.get_or("gamma", 2.0, {0, 100})),
        says_sigmoid_(options.has("use_sigmoid")) {
    options.supports_only("use_sigmoid", "true");
    options.supports_only("activated", "false");
  }

  // Unless the config sets `use_sigmoid`, upstream's heads add a logit for the background, and so
  // upstream's weights have one.
  bool uses_sigmoid() const override { return says_sigmoid_; }

 private:
  at::Tensor sum(const Rows& rows) const override {
    return focal_loss(rows.logits, rows.labels, rows.weights, alpha_, gamma_);
  }

  double alpha_;
  double gamma_;
  bool says_sigmoid_;
};

// From Li et al., 2020, "Generalized Focal Loss: Learning Qualified and Distributed Bounding Boxes
// for Dense Object Detection".
class QualityFocalLoss final : public ClassLoss {
 public:
  explicit QualityFocalLoss(const Options& options)
      : ClassLoss(options), beta_(options.get_or("beta", 2.0, {0, 100})) {
    options.supports_only("use_sigmoid", "true");
    options.supports_only("activated", "false");
  }

  bool uses_sigmoid() const override { return true; }
  bool wants_qualities() const override { return true; }

 private:
  // For every class but an object's own it is the focal loss, whose alpha of 0 leaves that one out.
  at::Tensor sum(const Rows& rows) const override {
    const auto& [logits, labels, weights, qualities] = rows;
    const at::Tensor own = logits.gather(1, labels.clamp_max(logits.size(1) - 1).unsqueeze(1))
                               .squeeze(1)
                               .to(at::toOpMathType(logits.scalar_type()));
    const at::Tensor wanted = qualities.defined() ? qualities.to(own.dtype()) : at::ones_like(own);
    const at::Tensor entropy =
        at::binary_cross_entropy_with_logits(own, wanted, {}, {}, at::Reduction::None);
    return focal_loss(logits, labels, weights, 0, beta_) +
           (entropy * (wanted - own.sigmoid()).abs().pow(beta_) *
            (weights * labels.lt(logits.size(1))))
               .sum();
  }

  double beta_;
};

void read_plain_cross_entropy(const Options& options) {
  options.supports_only("use_mask", "false");
  options.supports_only("ignore_index", "null");
  options.inapplicable({"avg_non_ignore"});
}

class CrossEntropyLoss final : public ClassLoss {
 public:
  CrossEntropyLoss(const Options& options, const Context& context)
      : ClassLoss(options), sigmoid_(options.get_or("use_sigmoid", false)) {
    read_plain_cross_entropy(options);
    if (context.weighs_classes_itself) return;
    entropy_ = {options, context.classes + (context.always_has_background || !sigmoid_ ? 1 : 0)};
  }

  bool uses_sigmoid() const override { return sigmoid_; }
  bool takes_qualities() const override { return sigmoid_; }

 private:
  at::Tensor sum(const Rows& rows) const override {
    const auto& [logits, labels, weights, qualities] = rows;
    const at::Tensor exact = logits.to(at::toOpMathType(logits.scalar_type()));
    if (!sigmoid_) return (entropy_.softmax(exact, labels) * weights).sum();
    const at::Tensor wanted =
        labels.unsqueeze(1).eq(at::arange(exact.size(1), labels.options())).to(exact.dtype());
    if (qualities.defined()) wanted.mul_(qualities.unsqueeze(1));
    return (entropy_.sigmoid(exact, wanted) * weights.unsqueeze(1)).sum();
  }

  bool sigmoid_;
  CrossEntropy entropy_;
};

class BinaryCrossEntropyLoss final : public ScoreLoss {
 public:
  explicit BinaryCrossEntropyLoss(const Options& options)
      : ScoreLoss(options), entropy_(options, 1) {
    read_plain_cross_entropy(options);
    if (!options.get_or("use_sigmoid", false)) {
      options.fail("use_sigmoid", "must be true, since the head gives one score");
    }
  }

 private:
  at::Tensor each(const at::Tensor& logits, const at::Tensor& wanted) const override {
    return entropy_.sigmoid(logits, wanted);
  }

  CrossEntropy entropy_;
};

}  // namespace

HeadLoss::HeadLoss(const Options& options)
    : weight_(options.get_or("loss_weight", 1.0, kNonNegative)),
      is_mean_(options.one_of("reduction", {"mean", "sum"}) == "mean") {}

at::Tensor HeadLoss::average(const at::Tensor& sum, const at::Tensor& count) const {
  if (!is_mean_) return sum * weight_;
  return sum * weight_ / (count.to(sum.dtype()) + std::numeric_limits<float>::epsilon());
}

void register_class_losses(Registry& registry) {
  registry.add<ClassLoss, FocalLoss>("mmdet.FocalLoss");
  registry.add<ClassLoss, QualityFocalLoss>("mmdet.QualityFocalLoss");
  registry.add<ClassLoss, CrossEntropyLoss>("mmdet.CrossEntropyLoss");
  registry.add<ScoreLoss, BinaryCrossEntropyLoss>("mmdet.CrossEntropyLoss");
}

}  // namespace keel
