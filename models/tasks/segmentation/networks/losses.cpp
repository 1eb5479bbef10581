#include "models/tasks/segmentation/networks/losses.h"

#include <ATen/ATen.h>

#include "models/losses/cross_entropy.h"
#include "models/tasks/segmentation/fields.h"
#include "runtime/device/transfer.h"

namespace keel::segmentation {
namespace {

class CrossEntropyLoss final : public Loss {
 public:
  CrossEntropyLoss(const Options& options, const Context& context)
      : Loss(options, "loss_ce"),
        sigmoid_(options.get_or("use_sigmoid", false)),
        over_counted_(options.get_or("avg_non_ignore", false)),
        entropy_(options, context.channels) {
    options.supports_only("use_mask", "false");
    if (context.channels == 1 && !sigmoid_) {
      options.fail("use_sigmoid", "must be true, since the head has one output channel");
    }
  }

  bool learn_from(const std::shared_ptr<const HardPixels>& sampler) override {
    sampler_ = sampler;
    return !sigmoid_;
  }

 private:
  // As in upstream, the pixels that a sampler leaves out still count in the divisor.
  at::Tensor unweighted(PixelLogits& pixels) const override {
    const at::Tensor weights = entropy_.class_weights(pixels.result_options());
    const at::Tensor chosen = sampler_ ? sampler_->choose(pixels, weights) : at::Tensor();
    at::Tensor sum = sigmoid_ ? binary_sum(pixels) : pixels.entropy(weights, chosen);
    if (!is_mean()) return sum;
    const std::int64_t terms = sigmoid_ ? weights.numel() : 1;  // The terms for each pixel.
    if (entropy_.is_weighted() && !sigmoid_) {
      const at::Tensor by_label = at::constant_pad_nd(weights, {0, kVoid + 1 - weights.numel()});
      return sum / (by_label.index_select(0, pixels.labels().flatten().to(at::kInt)).sum() + kTiny);
    }
    if (over_counted_) return sum / (pixels.counted().sum(sum.scalar_type()) * terms + kTiny);
    return sum / (pixels.labels().numel() * terms);
  }

  at::Tensor binary_sum(PixelLogits& pixels) const {
    return (entropy_.sigmoid(pixels.logits(), pixels.targets()) * pixels.counted().unsqueeze(1))
        .sum();
  }

  bool sigmoid_;
  bool over_counted_;
  CrossEntropy entropy_;
  std::shared_ptr<const HardPixels> sampler_;
};

// Lin et al., 2017, "Focal Loss for Dense Object Detection". Its mean is over every class of every
// pixel, ignored ones too.
class FocalLoss final : public Loss {
 public:
  FocalLoss(const Options& options, const Context& context)
      : Loss(options, "loss_focal"),
        gamma_(options.get_or("gamma", 2.0, kNonNegative)),
        alphas_(at::tensor(options.one_or_many<double>("alpha", {0.5}, kFraction))),
        weights_(options, context.channels) {
    options.supports_only("use_sigmoid", "true");
    if (alphas_.numel() != 1 && alphas_.numel() != context.channels)
      options.fail("alpha", fmt::format("must be one number, or {}", context.channels));
  }

 private:
  at::Tensor unweighted(PixelLogits& pixels) const override {
    const at::Tensor truth = pixels.targets();
    const at::Tensor alphas = upload(alphas_.to(truth.dtype()), truth.device()).view({-1, 1, 1});
    // The logit of the wrong answer. Its power is taken through the logarithm, whose gradient is
    // finite for any gamma.
    const at::Tensor wrong = pixels.logits() * (1 - 2 * truth);
    const at::Tensor losses = -at::log_sigmoid(-wrong) * (gamma_ * at::log_sigmoid(wrong)).exp() *
                              at::lerp(1 - alphas, alphas, truth) * pixels.counted().unsqueeze(1) *
                              weights_.class_weights(truth.options()).view({-1, 1, 1});
    return is_mean() ? losses.mean() : losses.sum();
  }

  double gamma_;
  at::Tensor alphas_;
  CrossEntropy weights_;
};

// As upstream, each image has one Dice score over all classes, and an ignored pixel's target is 0
// in every class.
class DiceLoss final : public Loss {
 public:
  DiceLoss(const Options& options, const Context& context)
      : Loss(options, "loss_dice"),
        activate_(options.get_or("activate", true)),
        sigmoid_(options.get_or("use_sigmoid", true)),
        naive_(options.get_or("naive_dice", false)),
        eps_(options.get_or("eps", 1e-3, kPositive)),
        left_out_(options.get_or("ignore_index", kVoid)) {
    if (context.channels > 1) return;
    if (!sigmoid_) {
      options.fail("use_sigmoid", "must be true, since the head has one output channel");
    }
    if (left_out_ == 0) options.fail("ignore_index", "leaves out the head's only channel");
  }

 private:
  at::Tensor unweighted(PixelLogits& pixels) const override {
    at::Tensor guess = pixels.logits();
    if (activate_) guess = sigmoid_ ? guess.sigmoid() : guess.softmax(1);
    at::Tensor truth = pixels.targets();
    if (left_out_ >= 0 && left_out_ < guess.size(1)) {
      for (at::Tensor* maps : {&guess, &truth}) {
        *maps = at::cat({maps->slice(1, 0, left_out_), maps->slice(1, left_out_ + 1)}, 1);
      }
    }
    const auto total = [](const at::Tensor& maps) { return maps.sum({1, 2, 3}); };
    const at::Tensor overlap = 2 * total(guess * truth);
    const at::Tensor dice = naive_ ? (overlap + eps_) / (total(guess) + total(truth) + eps_)
                                   : overlap / (total(guess.square()) + total(truth) + 2 * eps_);
    return is_mean() ? (1 - dice).mean() : (1 - dice).sum();
  }

  bool activate_;
  bool sigmoid_;
  bool naive_;
  double eps_;
  std::int64_t left_out_;
};

// The DiceLoss of MMSegmentation 0.x, which is a mean over the classes. In its divisor, an ignored
// pixel counts as one of the last class.
class ClasswiseDiceLoss final : public Loss {
 public:
  ClasswiseDiceLoss(const Options& options, const Context& context)
      : Loss(options, "loss_dice"),
        smoothing_(options.get_or("smooth", 1.0, kPositive)),
        exponent_(options.get_or("exponent", 2.0, {1, 16})),
        weights_(options, context.channels) {
    options.supports_only("reduction", "mean");
    options.supports_only("ignore_index", "255");
    if (context.channels == 1) options.fail({}, "needs an output channel for each class");
  }

 private:
  at::Tensor unweighted(PixelLogits& pixels) const override {
    const at::Tensor guess = pixels.logits().softmax(1);
    const at::Tensor truth = pixels.targets();
    const at::Tensor ignored = (~pixels.counted()).sum({1, 2}).unsqueeze(1);
    const at::Tensor areas =
        truth.sum({2, 3}) + at::constant_pad_nd(ignored, {truth.size(1) - 1, 0});
    const at::Tensor dice = (2 * (guess * truth).sum({2, 3}) + smoothing_) /
                            (guess.pow(exponent_).sum({2, 3}) + areas + smoothing_);
    return ((1 - dice) * weights_.class_weights(dice.options())).mean();
  }

  double smoothing_;
  double exponent_;
  CrossEntropy weights_;
};

}  // namespace

Loss::Loss(const Options& options, std::string default_name, bool may_be_unreduced)
    : name_(options.get_or("loss_name", std::move(default_name))),
      weight_(options.get_or("loss_weight", 1.0, kNonNegative)),
      is_mean_(options.one_of("reduction", may_be_unreduced
                                               ? std::vector<std::string>{"mean", "sum", "none"}
                                               : std::vector<std::string>{"mean", "sum"}) !=
               "sum") {}

void register_losses(Registry& registry) {
  registry.add<Loss, CrossEntropyLoss>("mmseg.CrossEntropyLoss");
  registry.add<Loss, DiceLoss>("mmseg.DiceLoss");
  registry.add<Loss, ClasswiseDiceLoss>("mmseg.ClasswiseDiceLoss");
  registry.add<Loss, FocalLoss>("mmseg.FocalLoss");
  register_lovasz_loss(registry);
  registry.add<HardPixels, HardPixels>("mmseg.OHEMPixelSampler");
}

}  // namespace keel::segmentation
