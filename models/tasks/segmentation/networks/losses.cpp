#include "models/tasks/segmentation/networks/losses.h"

#include <ATen/ATen.h>

#include "models/losses/cross_entropy.h"
#include "models/tasks/segmentation/fields.h"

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

 private:
  at::Tensor unweighted(PixelLogits& pixels) const override {
    const at::Tensor weights = entropy_.class_weights(pixels.result_options());
    at::Tensor sum = sigmoid_ ? binary_sum(pixels) : pixels.entropy(weights);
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

}  // namespace

Loss::Loss(const Options& options, std::string default_name)
    : name_(options.get_or("loss_name", std::move(default_name))),
      weight_(options.get_or("loss_weight", 1.0, kNonNegative)),
      is_mean_(options.one_of("reduction", {"mean", "sum"}) == "mean") {}

void register_losses(Registry& registry) {
  registry.add<Loss, CrossEntropyLoss>("mmseg.CrossEntropyLoss");
  registry.add<Loss, DiceLoss>("mmseg.DiceLoss");
}

}  // namespace keel::segmentation
