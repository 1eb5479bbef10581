// MMDetection's losses of masks. DiceLoss is from Milletari et al., 2016, "V-Net: Fully
// Convolutional Neural Networks for Volumetric Medical Image Segmentation".
#include <ATen/ATen.h>

#include "models/losses/head_losses.h"

namespace keel {
namespace {

class MaskCrossEntropyLoss final : public MaskLoss {
 public:
  explicit MaskCrossEntropyLoss(const Options& options) : MaskLoss(options) {
    options.supports_only("use_mask", "true");
    options.supports_only("use_sigmoid", "false");
  }

  at::Tensor each(const at::Tensor& logits, const at::Tensor& wanted) const override {
    return at::binary_cross_entropy_with_logits(logits, wanted.to(logits.dtype()), {}, {},
                                                at::Reduction::None)
        .mean({1, 2});
  }
};

class MaskDiceLoss final : public MaskLoss {
 public:
  explicit MaskDiceLoss(const Options& options)
      : MaskLoss(options),
        eps_(options.get_or("eps", 1e-3, kPositive)),
        is_naive_(options.get_or("naive_dice", false)) {
    options.supports_only("use_sigmoid", "true");
    options.supports_only("activate", "true");
  }

  at::Tensor each(const at::Tensor& logits, const at::Tensor& wanted) const override {
    const at::Tensor found = logits.sigmoid().flatten(1);
    const at::Tensor truth = wanted.to(found.dtype()).flatten(1);
    const at::Tensor shared = 2 * (found * truth).sum(1);
    if (is_naive_) return 1 - (shared + eps_) / (found.sum(1) + truth.sum(1) + eps_);
    return 1 - shared / (found.square().sum(1) + truth.square().sum(1) + 2 * eps_);
  }

 private:
  double eps_;
  bool is_naive_;
};

}  // namespace

void register_mask_losses(Registry& registry) {
  registry.add<MaskLoss, MaskCrossEntropyLoss>("mmdet.CrossEntropyLoss");
  registry.add<MaskLoss, MaskDiceLoss>("mmdet.DiceLoss");
}

}  // namespace keel
