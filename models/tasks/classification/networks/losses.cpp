#include "models/losses/cross_entropy.h"
#include "models/tasks/classification/networks/head.h"
#include "models/tasks/classification/parts.h"

namespace keel::classification {
namespace {

class CrossEntropyLoss final : public Loss {
 public:
  CrossEntropyLoss(const Options& options, const Context& context, double smoothing)
      : entropy_(options, context.class_count),
        loss_weight_(options.get_or("loss_weight", 1.0)),
        smoothing_(smoothing) {
    options.supports_only("use_sigmoid", "false");
    options.supports_only("reduction", "mean");
  }

  // Upstream divides by the batch size, where PyTorch would divide by the sum of class weights.
  at::Tensor forward(const at::Tensor& logits, const at::Tensor& targets) const override {
    return entropy_.softmax(logits, targets, smoothing_).mean() * loss_weight_;
  }

 private:
  CrossEntropy entropy_;
  double loss_weight_;
  double smoothing_;
};

}  // namespace

void register_losses(Registry& registry) {
  registry.add<Loss>(
      "mmpretrain.CrossEntropyLoss", [](const Options& options, const Loss::Context& context) {
        options.inapplicable({"use_soft"});  // The loss takes soft labels either way.
        return std::make_unique<CrossEntropyLoss>(options, context, 0);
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
        return std::make_unique<CrossEntropyLoss>(options, context, smoothing);
      });
}

}  // namespace keel::classification
