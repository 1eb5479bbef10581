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
  at::Tensor sum(const at::Tensor& logits, const at::Tensor& labels,
                 const at::Tensor& weights) const override {
    return focal_loss(logits, labels, weights, alpha_, gamma_);
  }

  double alpha_;
  double gamma_;
  bool says_sigmoid_;
};

void read_plain_cross_entropy(const Options& options) {
  options.supports_only("use_mask", "false");
  options.supports_only("ignore_index", "null");
  options.inapplicable({"avg_non_ignore"});
}

class CrossEntropyLoss final : public ClassLoss {
 public:
  CrossEntropyLoss(const Options& options, const Context& context)
      : ClassLoss(options),
        sigmoid_(options.get_or("use_sigmoid", false)),
        entropy_(options, context.classes + (context.always_has_background || !sigmoid_ ? 1 : 0)) {
    read_plain_cross_entropy(options);
  }

  bool uses_sigmoid() const override { return sigmoid_; }

 private:
  at::Tensor sum(const at::Tensor& logits, const at::Tensor& labels,
                 const at::Tensor& weights) const override {
    const at::Tensor exact = logits.to(at::toOpMathType(logits.scalar_type()));
    if (!sigmoid_) return (entropy_.softmax(exact, labels) * weights).sum();
    const at::Tensor wanted =
        labels.unsqueeze(1).eq(at::arange(exact.size(1), labels.options())).to(exact.dtype());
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
    : weight_(options.get_or("loss_weight", 1.0, kNonNegative)) {
  options.supports_only("reduction", "mean");
}

at::Tensor HeadLoss::average(const at::Tensor& sum, const at::Tensor& count) const {
  return sum * weight_ / (count.to(sum.dtype()) + std::numeric_limits<float>::epsilon());
}

void register_class_losses(Registry& registry) {
  registry.add<ClassLoss, FocalLoss>("mmdet.FocalLoss");
  registry.add<ClassLoss, CrossEntropyLoss>("mmdet.CrossEntropyLoss");
  registry.add<ScoreLoss, BinaryCrossEntropyLoss>("mmdet.CrossEntropyLoss");
}

}  // namespace keel
