#include "models/tasks/detection/networks/dense/scaled_towers.h"

namespace keel::detection {

void ScaledTowersHead::add_layers(const Options& options, const Layout& layout) {
  require_overlap_loss(options);
  std::optional<NormConfig> norm = ConvModule::read_norm(options);
  if (!norm && !options.is_set_to_null("norm_cfg")) {
    norm = {.kind = NormConfig::Kind::group, .groups = 32, .where = options.where("feat_channels")};
  }
  const ConvModuleConfig convs{norm, Activation::relu, layout.tower_bias};
  const auto depth = options.get_or<std::int64_t>("stacked_convs", 4, {0, 64});
  const auto [in, hidden, logits, deltas] = channels();
  class_tower_ = add<Tower>("cls_convs", in, hidden, depth, convs);
  box_tower_ = add<Tower>("reg_convs", in, hidden, depth, convs);

  const auto add_output = [&](const char* name, std::int64_t width) {
    return add<Conv2d>(layout.prefix + name,
                       ConvShape{class_tower_->out_channels(), width, layout.kernel_size},
                       ConvStyle{.bias = true});
  };
  classes_ = add_output("cls", logits);
  classes_->class_rows = logit_rows();
  boxes_ = add_output("reg", deltas * layout.outputs_per_side);
  if (layout.centerness_on_boxes) {
    centerness_on_boxes_ = *layout.centerness_on_boxes;
    centerness_ = add_output("centerness", priors().per_cell());
  }
  const auto scales = add<Layer>("scales");
  while (scales_.size() < priors().strides().size()) {
    scales_.push_back(
        scales->add<Scale>(std::to_string(scales_.size()), "scale", at::IntArrayRef(), 1.0));
  }
}

DenseHead::LevelMaps ScaledTowersHead::forward_level(const at::Tensor& map, std::size_t level,
                                                     const ForwardContext& context) const {
  const at::Tensor for_classes = class_tower_->forward(map, context);
  const at::Tensor for_boxes = box_tower_->forward(map, context);
  const at::Tensor& scale = scales_[level]->factor();
  return {classes_->forward(for_classes, context),
          boxes_->forward(for_boxes, context).to(scale.dtype()) * scale,
          centerness_
              ? centerness_->forward(centerness_on_boxes_ ? for_boxes : for_classes, context)
              : at::Tensor()};
}

}  // namespace keel::detection
