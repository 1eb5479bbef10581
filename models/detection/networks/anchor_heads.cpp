#include "models/detection/networks/anchor_head.h"
#include "models/layers/conv_module.h"

namespace keel::detection {
namespace {

// 3x3 convolutions with ReLUs, which every level shares.
class Tower final : public Layer {
 public:
  Tower(std::int64_t in, std::int64_t out, std::int64_t depth,
        const std::optional<NormConfig>& norm) {
    for (std::int64_t i = 0; i < depth; ++i) {
      convs_.push_back(
          add<ConvModule>(std::to_string(i), ConvShape{i == 0 ? in : out, out, 3}, norm, true));
    }
  }

  at::Tensor forward(at::Tensor map, const ForwardContext& context) const {
    for (const auto& conv : convs_) map = conv->forward(map, context);
    return map;
  }

 private:
  std::vector<std::shared_ptr<ConvModule>> convs_;
};

constexpr ConvStyle kBiased{.bias = true};

class RetinaHead final : public AnchorHead {
 public:
  RetinaHead(const Options& options, const Context& context)
      : AnchorHead(options, context,
                   "{octave_base_scale: 4, scales_per_octave: 3, ratios: [0.5, 1, 2], "
                   "strides: [8, 16, 32, 64, 128]}",
                   "{type: Normal, layer: Conv2d, std: 0.01, "
                   "override: {type: Normal, name: retina_cls, std: 0.01, bias_prob: 0.01}}") {
    const auto depth = options.get_or<std::int64_t>("stacked_convs", 4, {0, 64});
    const auto norm = ConvModule::read_norm(options);
    const auto [in, hidden, logits, deltas] = channels();
    class_tower_ = add<Tower>("cls_convs", in, hidden, depth, norm);
    box_tower_ = add<Tower>("reg_convs", in, hidden, depth, norm);
    classes_ = add<Conv2d>("retina_cls", ConvShape{depth > 0 ? hidden : in, logits, 3}, kBiased);
    boxes_ = add<Conv2d>("retina_reg", ConvShape{depth > 0 ? hidden : in, deltas, 3}, kBiased);
  }

 private:
  std::pair<at::Tensor, at::Tensor> forward_level(const at::Tensor& map,
                                                  const ForwardContext& context) const override {
    return {classes_->forward(class_tower_->forward(map, context), context),
            boxes_->forward(box_tower_->forward(map, context), context)};
  }

  std::shared_ptr<Tower> class_tower_;
  std::shared_ptr<Tower> box_tower_;
  std::shared_ptr<Conv2d> classes_;
  std::shared_ptr<Conv2d> boxes_;
};

class RpnHead final : public AnchorHead {
 public:
  RpnHead(const Options& options, const Context& context)
      : AnchorHead(options, context,
                   "{scales: [8, 16, 32], ratios: [0.5, 1, 2], strides: [4, 8, 16, 32, 64]}",
                   "{type: Normal, layer: Conv2d, std: 0.01}") {
    const auto [in, hidden, logits, deltas] = channels();
    if (const auto depth = options.get_or<std::int64_t>("num_convs", 1, {1, 64}); depth > 1) {
      tower_ = add<Tower>("rpn_conv", in, hidden, depth, std::nullopt);
    } else {
      conv_ =
          add<Conv2d>("rpn_conv", ConvShape{in, hidden, 3}, ConvStyle{.bias = true, .relu = true});
    }
    classes_ = add<Conv2d>("rpn_cls", ConvShape{hidden, logits, 1}, kBiased);
    boxes_ = add<Conv2d>("rpn_reg", ConvShape{hidden, deltas, 1}, kBiased);
  }

 private:
  std::pair<at::Tensor, at::Tensor> forward_level(const at::Tensor& map,
                                                  const ForwardContext& context) const override {
    const at::Tensor hidden = tower_ ? tower_->forward(map, context) : conv_->forward(map, context);
    return {classes_->forward(hidden, context), boxes_->forward(hidden, context)};
  }

  // One or the other, since upstream names their weights differently.
  std::shared_ptr<Tower> tower_;
  std::shared_ptr<Conv2d> conv_;
  std::shared_ptr<Conv2d> classes_;
  std::shared_ptr<Conv2d> boxes_;
};

}  // namespace

void register_anchor_heads(Registry& registry) {
  registry.add<AnchorHead, RetinaHead>("mmdet.RetinaHead");
  registry.add<AnchorHead, RpnHead>("mmdet.RPNHead");
}

}  // namespace keel::detection
