// Berman et al., 2018, "The Lovász-Softmax Loss: A Tractable Surrogate for the Optimization of the
// Intersection-Over-Union Measure in Neural Networks". It matches MMSegmentation's LovaszLoss.
#include <ATen/ATen.h>

#include "models/losses/cross_entropy.h"
#include "models/tasks/segmentation/networks/losses.h"
#include "runtime/device/transfer.h"

namespace keel::segmentation {
namespace {

// Along the last axis: how much the IoU falls when each pixel is got wrong, after all that have
// larger errors. A pixel whose error is 0 adds nothing, wherever it comes.
at::Tensor iou_steps(const at::Tensor& errors, const at::Tensor& truth) {
  const at::Tensor order = errors.detach().argsort(/*stable=*/true, -1, /*descending=*/true);
  // Whole numbers add up exactly, and in any order.
  const at::Tensor missed = truth.gather(-1, order).cumsum(-1, at::kLong);
  const at::Tensor total = missed.narrow(-1, -1, 1);
  const at::Tensor seen = at::arange(1, errors.size(-1) + 1, missed.options());
  const at::Tensor lost = seen.to(errors.dtype()) / (total + seen - missed);
  return at::empty_like(errors).scatter_(-1, order, lost - at::constant_pad_nd(lost, {1, -1}));
}

class LovaszLoss final : public Loss {
 public:
  LovaszLoss(const Options& options, const Context& context)
      : Loss(options, "loss_lovasz", /*may_be_unreduced=*/true),
        is_binary_(options.one_of("loss_type", {"multi_class", "binary"}) == "binary"),
        per_image_(options.get_or("per_image", false)),
        weights_(options, context.channels),
        chosen_(at::ones({context.channels})) {
    if (is_binary_ != (context.channels == 1))
      options.fail("loss_type", "must be binary if the head has one output channel, and only then");
    if (const Node* node = options.take("classes"); node && node->get_if<Node::List>()) {
      const auto listed = options.get<std::vector<std::int64_t>>(
          "classes", {0, static_cast<double>(context.channels - 1)});
      if (listed.empty()) options.fail("classes", "is empty");
      chosen_.zero_().index_fill_(0, at::tensor(listed), 1);
    } else {
      only_present_ = options.one_of("classes", {"present", "all"}) == "present" && !is_binary_;
    }
  }

 private:
  at::Tensor unweighted(PixelLogits& pixels) const override {
    // [groups, classes, pixels], where a group is an image or the whole batch.
    const auto grouped = [&](const at::Tensor& maps) {
      return per_image_ ? maps.flatten(2) : maps.transpose(0, 1).flatten(1).unsqueeze(0);
    };
    const at::Tensor truth = grouped(pixels.targets());
    const at::Tensor wrong = is_binary_ ? (1 - grouped(pixels.logits()) * (2 * truth - 1)).relu()
                                        : (truth - grouped(pixels.logits().softmax(1))).abs();
    const at::Tensor errors = wrong * grouped(pixels.counted().unsqueeze(1));
    const at::Tensor losses =
        (errors * iou_steps(errors, truth)).sum(2) * weights_.class_weights(errors.options());
    const at::Tensor counts =
        only_present_ ? truth.amax(2) : upload(chosen_, errors.device()).expand_as(losses);
    const at::Tensor by_group = (losses * counts).sum(1) / counts.sum(1).clamp_min(1);
    return is_mean() ? by_group.mean() : by_group.sum();
  }

  bool is_binary_;
  bool per_image_;
  bool only_present_ = false;
  CrossEntropy weights_;
  /// 1 for each class that counts.
  at::Tensor chosen_;
};

}  // namespace

void register_lovasz_loss(Registry& registry) {
  registry.add<Loss, LovaszLoss>("mmseg.LovaszLoss");
}

}  // namespace keel::segmentation
