#include "models/tasks/text_detection/networks/db_head.h"

#include "models/nn/batch_norm.h"
#include "models/nn/conv2d.h"
#include "models/nn/head_options.h"
#include "models/nn/upconv.h"

namespace keel::text_detection {

// The layers are named by their places in upstream's sequence, which counts the ReLUs too.
class DbHead::Branch final : public Layer {
 public:
  Branch(std::int64_t channels, bool bias)
      : conv_(add<Conv2d>("0", ConvShape{channels, channels / 4, 3}, ConvStyle{.bias = bias})),
        first_norm_(add<BatchNorm>("1", channels / 4, NormConfig{})),
        first_doubling_(add<UpConv>("3", channels / 4, channels / 4)),
        second_norm_(add<BatchNorm>("4", channels / 4, NormConfig{})),
        second_doubling_(add<UpConv>("6", channels / 4, 1)) {}

  // [N, H, W] logits, which the steep binarisation needs in full precision.
  at::Tensor forward(const at::Tensor& input, const ForwardContext& context) const {
    at::Tensor maps = first_norm_->forward(conv_->forward(input, context), context,
                                           {.activation = Activation::relu});
    maps = second_norm_->forward(first_doubling_->forward(maps, context), context,
                                 {.activation = Activation::relu});
    return second_doubling_->forward(maps, context).squeeze(1).to(context.compute.weight_dtype());
  }

 private:
  std::shared_ptr<Conv2d> conv_;
  std::shared_ptr<BatchNorm> first_norm_;
  std::shared_ptr<UpConv> first_doubling_;
  std::shared_ptr<BatchNorm> second_norm_;
  std::shared_ptr<UpConv> second_doubling_;
};

DbHead::DbHead(const Options& options, const Context& context)
    : init_(options),
      loss_(context.registry.build<DbLoss>(options.section("module_loss"), context.registry,
                                           "mmocr.DBModuleLoss")),
      postprocessor_(options) {
  const std::int64_t channels = read_shared_channels(options, "in_channels", {context.in_channels});
  if (channels < 4) options.fail({}, fmt::format("needs at least 4 channels, not {}", channels));
  cores_ = add<Branch>("binarize", channels, options.get_or("with_bias", false));
  thresholds_ = add<Branch>("threshold", channels, false);
}

Fields DbHead::loss(const at::Tensor& features, const Fields& batch,
                    const ForwardContext& context) const {
  const at::Tensor& wanted = batch.at(kCores);
  const auto map_of = [&](const Branch& branch) {
    // The maps are a little larger than an input whose sides are no multiples of 4.
    return branch.forward(features, context)
        .narrow(1, 0, wanted.size(1))
        .narrow(2, 0, wanted.size(2));
  };
  const at::Tensor cores = map_of(*cores_);
  return (*loss_)(cores, map_of(*thresholds_), batch);
}

at::Tensor DbHead::probabilities(const at::Tensor& features, const ForwardContext& context) const {
  return cores_->forward(features, context).sigmoid();
}

}  // namespace keel::text_detection
