#include "models/tasks/classification/networks/head.h"
#include "models/tasks/classification/parts.h"
#include "runtime/device/transfer.h"

namespace keel::classification {
namespace {

class CrossEntropy : public Loss {
 public:
  CrossEntropy(const Options& options, const Context& context, double smoothing)
      : loss_weight_(options.get_or("loss_weight", 1.0)), smoothing_(smoothing) {
    options.supports_only("use_sigmoid", "false");
    options.supports_only("reduction", "mean");
    if (options.has("class_weight")) {
      class_weight_ = at::tensor(
          options.tuple("class_weight", std::vector<double>(context.class_count), kNonNegative),
          at::kDouble);
    }
  }

  // Upstream divides by the batch size, where PyTorch would divide by the sum of class weights.
  at::Tensor forward(const at::Tensor& logits, const at::Tensor& labels) const override {
    const at::Tensor weights = class_weight_.defined()
                                   ? upload(class_weight_.to(logits.dtype()), logits.device())
                                   : class_weight_;
    const at::Tensor each = at::cross_entropy_loss(logits, labels, weights, at::Reduction::None,
                                                   /*ignore_index=*/-100, smoothing_);
    return each.mean() * loss_weight_;
  }

 private:
  double loss_weight_;
  double smoothing_;
  at::Tensor class_weight_;
};

}  // namespace

void register_losses(Registry& registry) {
  registry.add<Loss>(
      "mmpretrain.CrossEntropyLoss", [](const Options& options, const Loss::Context& context) {
        options.inapplicable({"use_soft"});  // With one class for each image, it is the same loss.
        return std::make_unique<CrossEntropy>(options, context, 0);
      });
  registry.add<Loss>(
      "mmpretrain.LabelSmoothLoss", [](const Options& options, const Loss::Context& context) {
        auto smoothing = options.get<double>("label_smooth_val", kFraction);
        if (options.one_of("mode", {"original", "classy_vision"}) != "original") {
          smoothing /= 1 + smoothing;
        }
        if (options.get_or("num_classes", context.class_count) != context.class_count) {
          options.fail("num_classes", fmt::format("must be the head's, {}", context.class_count));
        }
        return std::make_unique<CrossEntropy>(options, context, smoothing);
      });
}

}  // namespace keel::classification
