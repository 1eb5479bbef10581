// The region proposal network of Ren et al., 2015, "Faster R-CNN: Towards Real-Time Object
// Detection with Region Proposal Networks". It matches MMDetection's RPNHead.
#include "models/tasks/detection/networks/dense/dense_head.h"
#include "models/tasks/detection/networks/detector.h"
#include "models/tasks/detection/networks/tower.h"

namespace keel::detection {
namespace {

class RpnHead final : public DenseHead {
 public:
  RpnHead(const Options& options, const Context& context)
      : DenseHead(options, context, Defaults(kDefaults),
                  "{type: Normal, layer: Conv2d, std: 0.01}") {
    const auto [in, hidden, logits, deltas] = channels();
    if (const auto depth = options.get_or<std::int64_t>("num_convs", 1, {1, 64}); depth > 1) {
      tower_ = add<Tower>("rpn_conv", in, hidden, depth,
                          ConvModuleConfig{std::nullopt, Activation::relu});
    } else {
      conv_ = add<Conv2d>("rpn_conv", ConvShape{in, hidden, 3},
                          ConvStyle{.bias = true, .activation = Activation::relu});
    }
    classes_ = add<Conv2d>("rpn_cls", ConvShape{hidden, logits, 1}, ConvStyle{.bias = true});
    boxes_ = add<Conv2d>("rpn_reg", ConvShape{hidden, deltas, 1}, ConvStyle{.bias = true});
  }

 private:
  // Upstream has no default assigner. This is the one of its recipe for COCO.
  static constexpr const char* kDefaults = R"(
anchor_generator: {scales: [8, 16, 32], ratios: [0.5, 1, 2], strides: [4, 8, 16, 32, 64]}
assigner: {pos_iou_thr: 0.7, neg_iou_thr: 0.3, min_pos_iou: 0.3}
loss_cls: {type: CrossEntropyLoss, use_sigmoid: true}
loss_bbox: {type: SmoothL1Loss, beta: 0.1111111111111111})";

  LevelMaps forward_level(const at::Tensor& map, std::size_t /*level*/,
                          const ForwardContext& context) const override {
    const at::Tensor hidden = tower_ ? tower_->forward(map, context) : conv_->forward(map, context);
    return {classes_->forward(hidden, context), boxes_->forward(hidden, context)};
  }

  // The head has either `tower_` or `conv_`, since upstream names their weights differently.
  std::shared_ptr<Tower> tower_;
  std::shared_ptr<Conv2d> conv_;
  std::shared_ptr<Conv2d> classes_;
  std::shared_ptr<Conv2d> boxes_;
};

}  // namespace

void register_rpn_head(Registry& registry) { registry.add<DenseHead, RpnHead>("mmdet.RPNHead"); }

}  // namespace keel::detection
