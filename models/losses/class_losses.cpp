#include <limits>

#include <ATen/ATen.h>
#include <ATen/OpMathType.h>

#include "models/losses/head_losses.h"
#include "models/ops/loss/focal_loss.h"
#include "runtime/device/transfer.h"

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

  // Unless the config says so, upstream's heads add a logit for the background, and its weights
  // have one.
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

class CrossEntropyLoss final : public ClassLoss {
 public:
  CrossEntropyLoss(const Options& options, const Context& context)
      : ClassLoss(options), sigmoid_(options.get_or("use_sigmoid", false)) {
    options.supports_only("use_mask", "false");
    options.supports_only("ignore_index", "null");
    options.inapplicable({"avg_non_ignore"});
    if (!options.has("class_weight")) return;
    const bool background = context.always_has_background || !sigmoid_;
    const std::vector<double> each(context.classes + (background ? 1 : 0));
    class_weights_ = at::tensor(options.tuple("class_weight", each, kNonNegative));
  }

  bool uses_sigmoid() const override { return sigmoid_; }

 private:
  at::Tensor sum(const at::Tensor& logits, const at::Tensor& labels,
                 const at::Tensor& weights) const override {
    const at::Tensor exact = logits.to(at::toOpMathType(logits.scalar_type()));
    const at::Tensor by_class = class_weights_.defined()
                                    ? upload(class_weights_.to(exact.dtype()), exact.device())
                                    : at::Tensor();
    if (!sigmoid_) {
      return (at::cross_entropy_loss(exact, labels, by_class, at::Reduction::None) * weights).sum();
    }
    const at::Tensor wanted =
        labels.unsqueeze(1).eq(at::arange(exact.size(1), labels.options())).to(exact.dtype());
    return at::binary_cross_entropy_with_logits(exact, wanted, weights.unsqueeze(1), by_class,
                                                at::Reduction::Sum);
  }

  bool sigmoid_;
  at::Tensor class_weights_;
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
}

}  // namespace keel
